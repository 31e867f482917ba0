"""The part of an image where the encoder thinks a thing likeliest, for the judge's second look."""

import math
from collections.abc import Sequence

from capcheck.auditor.images import Images
from capcheck.core.types import Picture
from capcheck.detectors.crops import crop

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
        found.append(crop(picture, left, top, SIDE))
    return found
