"""Numbered boxes drawn on a question's images, for the SoM and MM-CoT modes."""

from collections.abc import Sequence
from functools import partial

from PIL import Image, ImageDraw, ImageFont

from capcheck.benchmarks.crosscheck.questions import Box, Question, Region
from capcheck.benchmarks.runner.extraction import mentions
from capcheck.core.text import digest
from capcheck.core.types import Picture

MARK = "#e600c8"
QUARTERS: dict[str, Box] = {
    "top left": (0, 0, 0.5, 0.5),
    "top right": (0.5, 0, 1, 0.5),
    "bottom left": (0, 0.5, 0.5, 1),
    "bottom right": (0.5, 0.5, 1, 1),
}


def regions_of(question: Question) -> Sequence[Region]:
    """A question that gives no regions gets the quarters of its images."""
    return question.regions or [
        Region(image, box, [name])
        for image in range(len(question.photos))
        for name, box in QUARTERS.items()
    ]


def mentioned(regions: Sequence[Region], rationale: str) -> list[Region]:
    return [r for r in regions if any(mentions(rationale, name) for name in r.names)]


def marked(question: Question, regions: Sequence[Region]) -> tuple[Picture, ...]:
    """The question's pictures with these regions boxed. The numbers start afresh in each."""
    pictures = []
    for index, photo in enumerate(question.photos):
        picture = photo.picture
        if boxes := [region.box for region in regions if region.image == index]:
            key = digest("marked", MARK, picture.key, repr(boxes))
            picture = Picture(key, partial(_draw, picture, boxes))
        pictures.append(picture)
    return tuple(pictures)


def _draw(picture: Picture, boxes: Sequence[Box]) -> Image.Image:
    image = picture.load().copy()
    draw, unit = ImageDraw.Draw(image), max(max(image.size) // 170, 2)
    font = ImageFont.load_default(7 * unit)
    for number, box in enumerate(boxes, 1):
        left, top, right, bottom = (
            edge * side for edge, side in zip(box, image.size * 2, strict=True)
        )
        draw.rectangle((left, top, right, bottom), outline=MARK, width=unit)
        width = font.getlength(str(number)) + 3 * unit
        draw.rectangle((left, top, left + width, top + 9 * unit), fill=MARK)
        draw.text((left + width / 2, top + 4.5 * unit), str(number), "white", font, "mm")
    return image
