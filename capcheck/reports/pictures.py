"""Pictures small enough to live inside a page."""

import base64
import io
import math
from collections.abc import Iterable, Mapping

from PIL import Image

# Leaves 3.3 MB for text in a page of 15 MB, which mail and chat tools still accept.
PAGE_BYTES = 11_700_000
# Enough to check a caption by eye.
LARGEST_SIDE = 448
LARGEST_BYTES = 24_000
SMALLEST_SIDE = 32
QUALITY = 60
# What a typical photo takes at that quality, for each pixel of the square around it.
BYTES_PER_PIXEL = 0.11


def side_for(most_bytes: int) -> int:
    return max(SMALLEST_SIDE, min(LARGEST_SIDE, int(math.sqrt(most_bytes / BYTES_PER_PIXEL))))


def encode(image: Image.Image, most_bytes: int = LARGEST_BYTES) -> bytes:
    """A WebP copy without the original's metadata, shrunk until it fits."""
    image = image.convert("RGB")
    image.info.clear()
    side = side_for(most_bytes)
    while True:
        image.thumbnail((side, side))
        file = io.BytesIO()
        image.save(file, "WEBP", quality=QUALITY, method=2)
        if file.tell() <= most_bytes or side <= SMALLEST_SIDE:
            return file.getvalue()
        side = max(SMALLEST_SIDE, int(max(image.size) * 0.95 * math.sqrt(most_bytes / file.tell())))


def data_uri(webp: bytes) -> str:
    return "data:image/webp;base64," + base64.b64encode(webp).decode()


class Album:
    """Hands out a page's pictures, first come first served, until their room is spent."""

    def __init__(self, thumbnails: Mapping[str, bytes]) -> None:
        self._thumbnails = thumbnails
        self._room = PAGE_BYTES
        self.taken: set[str] = set()

    def take(self, key: str | None) -> str | None:
        if key is None or key not in self._thumbnails:
            return None
        uri = data_uri(self._thumbnails[key])
        if len(uri) > self._room:
            return None
        self._room -= len(uri)
        self.taken.add(key)
        return uri

    def take_rest(self, keys: Iterable[str | None]) -> dict[str, str]:
        """Those that are not on the page yet, by key."""
        return {
            key: uri for key in keys if key and key not in self.taken and (uri := self.take(key))
        }
