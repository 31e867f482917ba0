"""A copy of part of a dataset while it is written. Nothing lands outside it or replaces a file."""

import gzip
import posixpath
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import IO, cast

from capcheck.core.errors import BadImage, CapcheckError
from capcheck.core.files import atomic_path
from capcheck.datasets import storage
from capcheck.datasets.disk_map import DiskMap
from capcheck.datasets.images import has_image_header
from capcheck.datasets.ledger import Ignored
from capcheck.datasets.names import Root, unescape


class Copy:
    def __init__(
        self, out: Path, keep: Mapping[str, str | None], reserved: list[str], gathers: bool = False
    ) -> None:
        self.out = out
        self.keep = keep
        self.gathers = gathers
        """Whether a row keeps one caption, which moves to the first of several columns."""
        self.texts_only = False
        """Whether a folder of sidecar files gives only those that change."""
        self.taken = DiskMap()
        self.last_taken: str | None = None
        self.left_out: list[Ignored] = []
        """Files of kept rows that the copy lacks."""
        self._created: set[str] = set()
        self._file_at = DiskMap()
        for name in reserved:
            self._file_at[name] = ""

    def takes(self, sample_id: str) -> bool:
        if sample_id in self.keep:
            self.taken[sample_id], self.last_taken = None, sample_id
        return sample_id in self.keep

    def holds(self, name: str) -> bool:
        return (self.out / unescape(name)).is_file()

    @contextmanager
    def create(self, name: str) -> Iterator[IO[bytes]]:
        """A new file, gzipped if its name says so."""
        with atomic_path(self._free_path(name)) as scratch, scratch.open("wb") as file:
            self._created.add(name)
            if not name.lower().endswith((".gz", ".tgz")):
                yield file
                return
            with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as zipped:
                yield cast(IO[bytes], zipped)

    def discard(self, name: str) -> None:
        """Remove the file that `create` made under this name, if it did."""
        if name in self._created:
            (self.out / unescape(name)).unlink()

    def add(self, name: str, data: bytes) -> None:
        """Write one of very many small files, which is too slow with a sync for each."""
        path = self.out / unescape(name)
        if path.is_file() and path.read_bytes() == data:
            return
        self._free_path(name).parent.mkdir(parents=True, exist_ok=True)
        try:
            path.write_bytes(data)
        except BaseException:
            path.unlink(missing_ok=True)
            raise

    def add_image(self, root: Root, image: str, home: str, path: str) -> str:
        """Copy the image that a row calls `path`, and give its path from the folder `home`."""
        wanted = posixpath.normpath(posixpath.join(home, path))
        if storage.is_absolute(path) or _leads_out(wanted):
            tail = re.sub(r"^(\.\./?|/|[A-Za-z]:)+", "", posixpath.normpath(path))
            tail = "images/" + posixpath.basename(tail) if storage.is_absolute(path) else tail
            wanted, path = posixpath.normpath(posixpath.join(home, tail or "image")), ""
        image = image if "://" in image else posixpath.normpath(image)
        stem, suffix = posixpath.splitext(wanted)
        names = (wanted if number == 1 else f"{stem}-{number}{suffix}" for number in count(1))
        name = next(name for name in names if self._file_at.get(name, image) == image)
        if name not in self._file_at:
            self._file_at[name] = image
            # A table can name any file on the disk, and a copy is made to be passed on.
            with suppress(BadImage):
                if has_image_header(data := root.read(image)):
                    self.add(name, data)
                else:
                    self.left_out.append(Ignored(image, "not an image"))
        if path and name == wanted and ".." not in path.lstrip("./"):
            return path
        return posixpath.relpath("/" + name, "/" + home)

    def add_named_file(self, root: Root, file: str, home: str, path: str) -> None:
        """Copy another file that a row calls `path`, if it is plainly part of the dataset."""
        name, location = posixpath.normpath(posixpath.join(home, path)), root.locate(file)
        if name in self._file_at or storage.kind_of(location) != "file":
            return
        self._file_at[name] = file
        parts = posixpath.normpath(path).split("/")
        start = location.removesuffix(path)
        is_inside = not storage.is_absolute(path) and ".." not in parts and not _leads_out(name)
        if is_inside and storage.is_on_disk(location):
            is_inside = Path(location).resolve().is_relative_to(Path(start).resolve())
        if is_inside and not any(map(storage.is_hidden, parts)):
            self.add_file(name, location)
        else:
            self.left_out.append(Ignored(file, "named by a row, but hidden or outside its folder"))

    def add_file(self, name: str, location: str) -> None:
        """Copy a file of any size as it is."""
        path = self._free_path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        with storage.open_file(location) as source, path.open("xb") as target:
            shutil.copyfileobj(source, target)

    def _free_path(self, name: str) -> Path:
        path = self.out / unescape(name)
        if path.exists() or path.is_symlink():
            raise CapcheckError(f"{path} already exists. Write the copy to a new or empty folder.")
        return path


def _leads_out(name: str) -> bool:
    """On Windows a name such as C:a.jpg does too."""
    return name == "." or bool(re.match(r"/|\.\.(/|$)|[A-Za-z]:", name))
