"""What the layouts share whose rows name image files."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import IO, Any

from capcheck.core.errors import CapcheckError
from capcheck.core.types import Sample
from capcheck.datasets import storage
from capcheck.datasets.columns import Column, get, replaced
from capcheck.datasets.copying import Copy
from capcheck.datasets.errors import until_damage
from capcheck.datasets.folders import PATHS_TRIED, count_found, find_folder, nearby
from capcheck.datasets.formats.base import Format, Record, Row
from capcheck.datasets.limits import MAX_PATH_CHARACTERS
from capcheck.datasets.names import Root, escape
from capcheck.datasets.source import (
    Source,
    Unusable,
    kept_captions,
    make_sample,
    numbered,
    unusable_sample,
)


def as_path(value: Any) -> str | Unusable:
    if isinstance(value, dict):
        value = value.get("path")
    if not isinstance(value, str) or not (path := value.strip()):
        return (
            value if isinstance(value, Unusable) else Unusable("missing image: the row names none")
        )
    if len(path) > MAX_PATH_CHARACTERS or "\0" in path:
        return Unusable("missing image: the row's value is not a path")
    if "://" in path:
        return Unusable(f"image is a URL: {escape(path)}")
    return path.replace("\\", "/")


class RowSource(Source):
    image_column: Column
    caption_column: Column
    reference_column: Column | None = None
    names_its_folder = True
    """False where the layout leaves the images in some folder nearby."""
    keeps_images_apart = False
    """Whether a copy gives images from outside the dataset a folder of their own."""

    def __init__(self, table: Format, root: Root) -> None:
        super().__init__(table.location, root)
        self.table = table
        self.size_hint = table.size
        self.notes += table.notes
        self.use_folders(storage.parent(self.location))

    def image_of(self, record: Record) -> Any:
        """A path, or a list of paths."""
        return get(record, self.image_column)

    def with_image(self, record: Record, path: Any) -> Record:
        return replaced(record, self.image_column, path)

    def caption_of(self, record: Record) -> Any:
        """A caption, or a list of captions."""
        return get(record, self.caption_column)

    def with_caption(self, record: Record, caption: Any, row_id: str, copy: Copy) -> Record:
        return replaced(record, self.caption_column, caption)

    def columns(self) -> list[str] | None:
        """The columns to read, if not all."""
        return None

    def row_id(self, number: int) -> str:
        return f"{self.name}:{number}"

    def samples(self) -> Iterator[Sample]:
        read = self.root.read
        for number, row in enumerate(self.table.rows(self.columns()), 1):
            if isinstance(row, Unusable):
                yield unusable_sample(self.row_id(number), row.reason)
                continue
            captions, reference = self.caption_of(row), get(row, self.reference_column)
            for view_id, value in _views(self.row_id(number), self.image_of(row)):
                path = as_path(value)
                for key, caption in numbered(view_id, captions):
                    if isinstance(path, Unusable):
                        yield unusable_sample(key, path.reason, caption, "", reference)
                    else:
                        image = self.image_name(path)
                        yield make_sample(key, image, caption, partial(read, image), reference)

    def use_folders(self, *folders: str) -> None:
        self._folders = [(folder, self.root.prefix_of(folder)) for folder in folders]

    def image_name(self, path: str) -> str:
        if path[0] == "/":
            return escape(path)
        for folder, prefix in self._folders[:-1]:
            if storage.kind_of(storage.join(folder, path)):
                return prefix + escape(path)
        return self._folders[-1][1] + escape(path)

    def paths(self) -> Iterator[str]:
        """The image paths in order, without those that repeat the one before."""
        last = None
        for row in until_damage(self.table.rows(self.columns())):
            for _, value in [] if isinstance(row, Unusable) else _views("", self.image_of(row)):
                if isinstance(path := as_path(value), str) and path != last:
                    yield (last := path)

    def find_images(self) -> None:
        own = storage.parent(self.location)
        if self.root.images:
            # Trying the table's folder first costs a request a row, on remote storage.
            tried = not storage.is_url(own) or count_found(own, islice(self.paths(), PATHS_TRIED))
            self.use_folders(*[own] * bool(tried), self.root.images)
            return
        folder = find_folder(self.location, nearby(own, not self.names_its_folder), self.paths())
        if folder and folder != own:
            self.use_folders(folder)
            self.notes.append(f"The images of {self.name} are in {self.root.prefix_of(folder)}.")

    def finds_images(self) -> bool:
        paths = list(islice(self.paths(), PATHS_TRIED))
        return any(count_found(folder, paths) for folder, _ in self._folders)

    def images_hint(self) -> str:
        folder = None
        with suppress(CapcheckError):
            folders = nearby(storage.parent(self.location), widely=True)
            folder = find_folder(self.location, folders, self.paths())
        if folder and folder not in dict(self._folders):
            return f"The images seem to be in {folder}. If so, add --images {folder}"
        return "Give the folder of the images with --images, or their column with --image-column."

    def write(self, copy: Copy) -> None:
        with copy.create(self.name) as target:
            self.rewrite(target, copy)

    def rewrite(self, target: IO[bytes], copy: Copy) -> None:
        self.table.rewrite(target, partial(self.edit, copy), self.columns())

    def edit(self, copy: Copy, number: int, row: Row) -> list[Row]:
        row_id = self.row_id(number)
        if isinstance(row, Unusable):
            return [row] * copy.takes(row_id)
        images = self.image_of(row)
        # Views of one report stay in one row, unless their captions now differ.
        groups: dict[str, tuple[Record, list[Any]]] = {}
        for view_id, value in _views(row_id, images):
            for caption in kept_captions(copy, view_id, self.caption_of(row)):
                record = self.with_caption(row, caption, view_id, copy)
                groups.setdefault(repr(caption), (record, []))[1].append(self.copied(copy, value))
        is_list = isinstance(images, list) and images
        return [
            record
            if (new := paths if is_list else paths[0]) == images
            else self.with_image(record, new)
            for record, paths in groups.values()
        ]

    def copied(self, copy: Copy, value: Any) -> Any:
        """Copy an image, and give what the row should now call it."""
        path = as_path(value)
        if isinstance(path, Unusable):
            return value
        folder, home = self._folders[-1]
        if folder == self.root.images or home.removeprefix(self.root.label).startswith("../"):
            name = escape(storage.base_name(folder)).lstrip(".") or "images"
            home = posixpath.join(posixpath.dirname(self.name), name * self.keeps_images_apart)
        new = copy.add_image(self.root, self.image_name(path), home, path)
        return {**value, "path": new} if isinstance(value, dict) else new


def _views(row_id: str, images: Any) -> list[tuple[str, Any]]:
    if not isinstance(images, list):
        return [(row_id, images)]
    if len(images) <= 1:
        return [(row_id, images[0] if images else None)]
    return [(f"{row_id}@{number}", image) for number, image in enumerate(images, 1)]
