"""A part of a picture, as a picture of its own."""

import math
from functools import partial

from PIL.Image import Image

from capcheck.core.text import digest
from capcheck.core.types import Picture


def crop(picture: Picture, left: float, top: float, side: float) -> Picture:
    """All three are shares of the picture's width or height."""
    key = digest(picture.key, *map(str, (left, top, side)))
    return Picture(key, partial(_load, picture, left, top, side))


def _load(picture: Picture, left: float, top: float, side: float) -> Image:
    image = picture.load()
    x, y = int(left * image.width), int(top * image.height)
    return image.crop((x, y, x + math.ceil(side * image.width), y + math.ceil(side * image.height)))
