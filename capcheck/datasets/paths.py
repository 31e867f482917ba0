"""From what a row says of a file to the file: the folder that its path starts from."""

import posixpath
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any
from urllib.parse import unquote

from capcheck.core.errors import CapcheckError
from capcheck.datasets import storage
from capcheck.datasets.arguments import local_path
from capcheck.datasets.folders import PATHS_TRIED, count_found, find_folder, nearby
from capcheck.datasets.limits import MAX_PATH_CHARACTERS
from capcheck.datasets.names import Root, escape, is_image_name, unnumbered
from capcheck.datasets.source import Unusable

_LABEL_STUDIO_LOCAL = "/data/local-files/?d="

Paths = Callable[[], Iterator[str]]
"""Gives a table's image paths in order."""


def as_path(value: Any) -> str | Unusable:
    if isinstance(value, dict):
        value = value.get("path")
    if not isinstance(value, str) or not (path := value.strip()):
        return (
            value if isinstance(value, Unusable) else Unusable("missing image: the row names none")
        )
    if len(path) > MAX_PATH_CHARACTERS or "\0" in path:
        return Unusable("missing image: the row's value is not a path")
    if path.startswith(_LABEL_STUDIO_LOCAL):
        path = unquote(path.removeprefix(_LABEL_STUDIO_LOCAL)) or "."
    if "://" in path and "://" in (path := local_path(path) or "."):
        return Unusable(f"image is a URL: {escape(path)}")
    return unnumbered(path).replace("\\", "/")


class Locator:
    """Where the paths of one table lead."""

    def __init__(self, table: str, root: Root) -> None:
        self._table = table
        self._root = root
        self._moved_from = ""
        self._adds_extensions = False
        self._stems: dict[str, dict[str, list[str]]] = {}
        self.use(storage.parent(table))

    def use(self, *folders: str) -> None:
        """The folders to look in, in this order."""
        self.folders = list(folders)
        self._prefixes = [self._root.prefix_of(folder) for folder in folders]

    def completed(self, path: str) -> str | Unusable:
        """The path from these folders, where the row's is from elsewhere or lacks its extension."""
        path = path.removeprefix(self._moved_from) or path
        if not self._adds_extensions or is_image_name(path):
            return path
        names = next(filter(None, (self._named_like(at, path) for at in self.folders)), [])
        if len(names) > 1:
            return Unusable(f"ambiguous image: several files are named like {escape(path)}")
        return posixpath.join(posixpath.dirname(path), names[0]) if names else path

    def name_of(self, path: str) -> str:
        """The name in the dataset of the file at a completed path."""
        if storage.is_absolute(path):
            return escape(path)
        for folder, prefix in zip(self.folders[:-1], self._prefixes, strict=False):
            if storage.kind_of(storage.join(folder, path)):
                return prefix + escape(path)
        return self._prefixes[-1] + escape(path)

    def finds(self, paths: Paths) -> bool:
        first = [p for p in map(self.completed, islice(paths(), PATHS_TRIED)) if isinstance(p, str)]
        return any(count_found(folder, first) for folder in self.folders)

    def search(self, paths: Paths, widely: bool) -> str | None:
        """Settle on the folders. Gives the one that was found, if the user did not name it."""
        own, given = storage.parent(self._table), self._root.images
        first = list(islice(paths(), PATHS_TRIED))
        lack_extensions = not any(map(is_image_name, first))
        if given:
            # Trying the table's folder first costs a request a row, on remote storage.
            self.use(*[own] * bool(not storage.is_url(own) or count_found(own, first)), given)
            if not self.finds(paths):
                self._adds_extensions = lack_extensions
                self._moved_from = self._old_folder(given, first)
            return None
        folder = find_folder(self._table, nearby(own, widely), paths())
        if not folder and lack_extensions:
            folder = find_folder(self._table, nearby(own, widely), iter(first), self._count_stems)
            self._adds_extensions = bool(folder)
        if folder in (None, own):
            return None
        self.use(folder or own)
        return folder

    def suggestion(self, paths: Paths) -> str | None:
        """A folder nearby in which the images would be found, if the user named it."""
        first = list(islice(paths(), PATHS_TRIED))

        def count(folder: str, _: list[str]) -> int:
            return bool(self._old_folder(folder, first)) or self._count_stems(folder, first)

        with suppress(CapcheckError):
            for counter in (count_found, count):
                groups = nearby(storage.parent(self._table), widely=True)
                folder = find_folder(self._table, groups, paths(), counter)
                if folder and folder not in self.folders:
                    return folder
        return None

    def _old_folder(self, folder: str, paths: list[str]) -> str:
        """The start of absolute paths from another machine that `folder` now stands for."""
        absolute = list(filter(storage.is_absolute, paths))
        starts = {path[: n + 1] for path in absolute for n, mark in enumerate(path) if mark == "/"}
        for start in sorted(starts, key=lambda start: (len(start), start)):
            tails = [path.removeprefix(start) for path in absolute if path.startswith(start)]
            if count_found(folder, tails) or self._count_stems(folder, tails):
                return start
        return ""

    def _count_stems(self, folder: str, paths: list[str]) -> int:
        return sum(bool(self._named_like(folder, p)) for p in paths if not is_image_name(p))

    def _named_like(self, folder: str, path: str) -> list[str]:
        location = path if storage.is_absolute(path) else storage.join(folder, path)
        if (parent := storage.parent(location)) not in self._stems:
            stems: dict[str, list[str]] = {}
            with suppress(OSError, ValueError):
                for name in filter(is_image_name, storage.list_folder(parent).files):
                    stems.setdefault(name.rpartition(".")[0], []).append(name)
            self._stems[parent] = stems
        return self._stems[parent].get(storage.base_name(location), [])
