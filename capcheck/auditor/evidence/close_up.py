"""The part of an image where the encoder thinks a thing likeliest, for the judge's second look."""

import math
from collections.abc import Sequence
from functools import partial

from PIL.Image import Image

from capcheck.auditor.images import Images
from capcheck.core.text import digest
from capcheck.core.types import Picture

# A close-up's share of the image's width and height.
SIDE = 0.5


def close_ups(images: Images, positions: Sequence[int], concepts: Sequence[str]) -> list[Picture]:
    """For each image, a close-up of its concept. The encoder must have a square grid of regions."""
    salience, pictures = images.salience, images.pictures(positions)
    regions = salience.standardize(salience.encoder.embed_images(pictures).views)[:, 1:]
    texts, grid = salience.embed(concepts) - salience.centre, math.isqrt(regions.shape[1])
    found = []
    for picture, cells, text in zip(pictures, regions, texts, strict=True):
        row, column = divmod(int((cells @ text).argmax()), grid)
        left, top = (min(max((at + 0.5) / grid - SIDE / 2, 0), 1 - SIDE) for at in (column, row))
        key = digest(picture.key, *map(str, (left, top, SIDE)))
        found.append(Picture(key, partial(_crop, picture, left, top)))
    return found


def _crop(picture: Picture, left: float, top: float) -> Image:
    image = picture.load()
    x, y = int(left * image.width), int(top * image.height)
    return image.crop((x, y, x + math.ceil(SIDE * image.width), y + math.ceil(SIDE * image.height)))
