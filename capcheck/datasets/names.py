"""Names of files as a run records them: relative to the dataset, and valid UTF-8."""

import posixpath
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from capcheck.core.errors import BadImage
from capcheck.datasets import storage
from capcheck.datasets.images import check_bytes

IMAGE_EXTENSIONS = frozenset({
    "avif", "bmp", "dcm", "dicom", "gif", "heic", "heif", "jfif", "jp2", "jpe", "jpeg", "jpg",
    "jxl", "pbm", "pgm", "png", "ppm", "tif", "tiff", "webp",
})  # fmt: skip
NAMES_LISTED = 12
_ESCAPED_BYTE = re.compile(r"\\u(dc[89a-f][0-9a-f])")


def extension(name: str) -> str:
    stem, _, last = name.rpartition(".")
    return last.lower() if stem else ""


def is_image_name(value: object) -> bool:
    return isinstance(value, str) and extension(value.strip()) in IMAGE_EXTENSIONS


def unnumbered(path: str) -> str:
    """Without the number of its caption, which Flickr's files add: a.jpg#0."""
    name, mark, number = path.rpartition("#")
    return name if mark and number.strip().isdigit() and is_image_name(name) else path


def escape(name: str) -> str:
    """Spell out the bytes of a file name that are not UTF-8."""
    return name if name.isascii() else name.encode(errors="backslashreplace").decode()


def unescape(name: str) -> str:
    return _ESCAPED_BYTE.sub(lambda match: chr(int(match[1], 16)), name) if "\\" in name else name


def listed(names: list[str], most: int = NAMES_LISTED, total: int = 0) -> str:
    """Names for a message. They may be only the first of `total`."""
    total = max(total, len(names))
    more = f" and {total - most:,} more" if total > most else ""
    return escape(", ".join(name[:120] for name in names[:most])) + more


@dataclass(frozen=True, slots=True)
class Root:
    """The folder that holds all of the data on one disk, bucket or server."""

    location: str
    label: str = ""
    """Starts every name, when the data lies on more than one."""
    images: str | None = None

    def name_of(self, location: str) -> str:
        host, path = storage.split_host(location)
        own_host, own_path = storage.split_host(self.location)
        relative = posixpath.relpath(path, own_path)
        if host != own_host or (location == self.images and relative.startswith("..")):
            return escape(location)
        return self.label + ("" if relative == "." else escape(relative))

    def prefix_of(self, folder: str) -> str:
        name = self.name_of(folder)
        return name if not name or name.endswith("/") else name + "/"

    def locate(self, name: str) -> str:
        name = unescape(name)
        if not storage.is_url(name):
            is_absolute = storage.is_absolute(name)
            return name if is_absolute else storage.join(self.location, name[len(self.label) :])
        if self.images and name.startswith(self.images + "/"):
            return storage.join(self.images, name[len(self.images) :])
        raise BadImage("image is a URL: URLs in data are never fetched")

    def find(self, name: str) -> tuple[str, int]:
        """The location and size of the image file with this name."""
        location = self.locate(name)
        if not location.isascii():  # macOS spells accents in file names otherwise than tables do.
            forms = (location, *(unicodedata.normalize(form, location) for form in ("NFC", "NFD")))
            location = next(filter(storage.kind_of, forms), location)
        with _as_bad_image(name):
            kind, size, _ = storage.details(location)
        if kind != "file":
            raise BadImage(f"missing image: {name} is not a file")
        if not size:
            raise BadImage("empty image")
        check_bytes(size)
        return location, size

    def read(self, name: str) -> bytes:
        with _as_bad_image(name):
            return storage.read_bytes(*self.find(name))


def root_of(name: str, roots: list[Root]) -> Root:
    return next((root for root in roots if name.startswith(root.label)), roots[0])


@contextmanager
def _as_bad_image(name: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, NotADirectoryError):
        raise BadImage(f"missing image: {name}") from None
    except OSError as error:
        raise BadImage(f"unreadable image: {escape(str(error.strerror or error))}") from error
