"""A copy of part of a dataset while it is written. Nothing lands outside it or replaces a file."""

import gzip
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import IO, Any, cast

from capcheck.core.errors import BadImage, CapcheckError
from capcheck.core.files import atomic_path
from capcheck.datasets.images import has_image_header
from capcheck.datasets.names import Root, unescape


class Copy:
    def __init__(self, out: Path, keep: Mapping[str, str | None], reserved: list[str]) -> None:
        self.out = out
        self.keep = keep
        self.taken: set[str] = set()
        self._created: set[str] = set()
        self._image_at = dict.fromkeys(reserved, "")

    def takes(self, sample_id: str) -> bool:
        if sample_id in self.keep:
            self.taken.add(sample_id)
        return sample_id in self.keep

    def caption(self, sample_id: str, old: Any) -> Any:
        new = self.keep[sample_id]
        return old if new is None else new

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
        if wanted.startswith(("/", "../")) or wanted in (".", ".."):
            tail = re.sub(r"^(\.\./?|/)+", "", posixpath.normpath(path))
            tail = "images/" + posixpath.basename(tail) if path.startswith("/") else tail
            wanted, path = posixpath.normpath(posixpath.join(home, tail or "image")), ""
        image = image if "://" in image else posixpath.normpath(image)
        stem, suffix = posixpath.splitext(wanted)
        names = (wanted if number == 1 else f"{stem}-{number}{suffix}" for number in count(1))
        name = next(name for name in names if self._image_at.get(name, image) == image)
        if name not in self._image_at:
            self._image_at[name] = image
            # A table can name any file on the disk, and a copy is made to be passed on.
            with suppress(BadImage):
                if has_image_header(data := root.read(image)):
                    self.add(name, data)
        if path and name == wanted and ".." not in path.lstrip("./"):
            return path
        return posixpath.relpath("/" + name, "/" + home)

    def _free_path(self, name: str) -> Path:
        path = self.out / unescape(name)
        if path.exists() or path.is_symlink():
            raise CapcheckError(f"{path} already exists. Write the copy to a new or empty folder.")
        return path
