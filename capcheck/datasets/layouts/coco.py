"""COCO captions, and model results: a bare list of `image_id` and `caption`."""

import re
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import islice
from typing import IO, Any

from capcheck.datasets import storage
from capcheck.datasets.columns import Columns
from capcheck.datasets.copying import Copy
from capcheck.datasets.errors import until_damage
from capcheck.datasets.folders import best_folder, nearby
from capcheck.datasets.formats.base import Entry, Format, Record, Row
from capcheck.datasets.formats.jsondoc import JsonArray, rewrite_arrays
from capcheck.datasets.layouts.captions import Captions
from capcheck.datasets.layouts.rows import RowSource, View
from capcheck.datasets.ledger import Ignored
from capcheck.datasets.names import Root, escape, is_image_name
from capcheck.datasets.options import ReadOptions
from capcheck.datasets.places import Changes, Place
from capcheck.datasets.source import Content, Unusable

IDS_TRIED = 2000
# COCO_val2014_000000000139.jpg and 000000000139.jpg are both image 139.
_NUMBERED = re.compile(r"(?:COCO_[a-z]+\d{4}_)?0*(\d+)")


class _ByImageId(RowSource):
    names_its_folder = False
    keeps_images_apart = True
    file_names: dict[str, Any]
    unknown_id: str

    def __init__(self, table: Format, root: Root, columns: Columns, options: ReadOptions) -> None:
        super().__init__(table, root)
        self.image_columns = [("image_id",)]
        self.captions = Captions(columns.caption(options, self.image_columns))
        self.finish(columns, options)

    def images_of(self, record: Record) -> list[tuple[Place, Any]]:
        key = _key(record.get("image_id"))
        unknown = Unusable(f"missing image: {self.unknown_id} {escape(key[:80])}")
        return [(("image_id",), self.file_names.get(key, unknown))]

    def copy_image(self, copy: Copy, record: Record, view: View) -> Changes:
        self.copied(copy, view.value)
        return {}


class Coco(_ByImageId):
    layout = "COCO captions"
    unknown_id = "no entry in 'images' has the id"
    table: JsonArray

    @cached_property
    def file_names(self) -> dict[str, Any]:  # type: ignore[override]
        names: dict[str, Any] = {}
        for image in until_damage(JsonArray(self.table.text, "images").rows()):
            if isinstance(image, dict):
                key, name = _key(image.get("id")), image.get("file_name")
                clash = names.get(key, name) != name
                names[key] = Unusable(f"ambiguous image: two have the id {key}") if clash else name
        return names

    def contents(self) -> Iterator[Content]:
        uncaptioned = dict(self.file_names)

        def entries() -> Iterator[Entry]:
            for entry in self.table.entries():
                if isinstance(entry, dict):
                    uncaptioned.pop(_key(entry.get("image_id")), None)
                yield entry
            for key in uncaptioned:
                yield Ignored(f"image {escape(key)}", "an image that no annotation is about")

        return self.contents_of(entries())

    def rewrite(self, target: IO[bytes], copy: Copy) -> None:
        used = {
            _key(row.get("image_id"))
            for number, row in enumerate(until_damage(self.table.rows()), 1)
            if isinstance(row, dict)
            and self.captions.edited(copy, self.row_id(number), row) is not None
        }

        def edit_image(number: int, image: Row) -> list[Changes]:
            if isinstance(image, Unusable) or _key(image.get("id")) not in used:
                return []
            name = self.copied(copy, image.get("file_name"))
            return [{} if name is None else {("file_name",): name}]

        edits: dict[str | None, Any] = {
            "images": edit_image,
            "annotations": partial(self.edit, copy),
        }
        rewrite_arrays(self.table.text, target, edits)


class CocoResults(_ByImageId):
    layout = "COCO results"
    unknown_id = "no file is named for the id"

    def find_images(self) -> None:
        self.file_names = {}
        ids = set(islice(self._ids(), IDS_TRIED))
        images = self.root.images
        for group in [[images]] if images else nearby(storage.parent(self.location), widely=True):
            found = {folder: _files_by_id(folder) for folder in group}
            counts = {folder: len(ids & names.keys()) for folder, names in found.items()}
            if folder := best_folder(self.location, counts):
                self.file_names = found[folder]
                self.locator.use(folder)
                place = self.root.prefix_of(folder) or "its own folder"
                self.notes.append(f"The images of {self.name} are found by their ids in {place}.")
                return

    def images_hint(self) -> str:
        folder = self.root.images or storage.parent(self.location)
        return (
            f"Files such as 000000000139.jpg for the id 139 were sought in {folder}. "
            "Give their folder with --images."
        )

    def _ids(self) -> Iterator[str]:
        rows = until_damage(self.table.rows(self.columns()))
        return (_key(row.get("image_id")) for row in rows if isinstance(row, dict))


def _key(image_id: Any) -> str:
    """The same for 139, 139.0 and "000139"."""
    text = str(image_id).strip().removesuffix(".0")
    return (text.lstrip("0") or "0") if text.isdigit() else text


def _files_by_id(folder: str) -> dict[str, Any]:
    try:
        names = filter(is_image_name, storage.list_folder(folder).files)
    except OSError:
        return {}
    found: dict[str, Any] = {}
    for name in names:
        stem = name.rpartition(".")[0]
        match = _NUMBERED.fullmatch(stem)
        for key in {stem, match[1] if match else stem}:
            found[key] = (
                Unusable(f"ambiguous image: two files fit the id {key}") if key in found else name
            )
    return found
