"""The Karpathy split files: `images[{filename, filepath?, sentences[{raw}]}]`."""

import re
from typing import Any

from capcheck.datasets.columns import Columns
from capcheck.datasets.copying import Copy
from capcheck.datasets.formats.base import Format, Record
from capcheck.datasets.layouts.captions import Captions
from capcheck.datasets.layouts.rows import RowSource, View
from capcheck.datasets.names import Root
from capcheck.datasets.options import ReadOptions
from capcheck.datasets.places import DROP, Changes, Place, get


def is_karpathy(record: Record) -> bool:
    sentences = record.get("sentences")
    if "filename" not in record or not isinstance(sentences, list):
        return False
    return any(isinstance(sentence, dict) and "raw" in sentence for sentence in sentences)


class _Sentences(Captions):
    def _find(self, record: Record) -> list[tuple[Place, Any]]:
        return [
            ((*place, "raw"), item.get("raw")) if isinstance(item, dict) else (place, item)
            for place, item in super()._find(record)
            if place[1:]
        ]

    def _is_in_list(self, place: Place) -> bool:
        return True

    def _dropped(self, record: Record, places: list[Place], kept: list[Place]) -> Changes:
        ids = record.get("sentids")
        is_in_step = isinstance(ids, list) and len(ids) == len(record["sentences"])
        keys = ("sentences", "sentids") if is_in_step else ("sentences",)
        return {(key, place[1]): DROP for key in keys for place in places}

    def _reworded(self, record: Record, place: Place, text: str) -> Changes:
        changes = super()._reworded(record, place, text)
        # Training code reads the tokens, so a false word must leave them too.
        if place[2:] and "tokens" in get(record, place[:2]):
            changes[*place[:2], "tokens"] = re.findall(r"\w+", text.lower())
        return changes


class Karpathy(RowSource):
    layout = "Karpathy split"
    names_its_folder = False
    keeps_images_apart = True

    def __init__(self, table: Format, root: Root, columns: Columns, options: ReadOptions) -> None:
        super().__init__(table, root)
        self.image_columns = [("filename",), ("filepath",)]
        self.captions = _Sentences(("sentences",))
        self.size_hint = None
        self._uses_filepath = True
        self.finish(columns, options)

    def find_images(self) -> None:
        super().find_images()
        if self.root.images and not self.locator.finds(self.paths):  # It can name val2014 itself.
            self._uses_filepath = False
            self._uses_filepath = not self.locator.finds(self.paths)

    def columns(self) -> None:
        return None

    def images_of(self, record: Record) -> list[tuple[Place, Any]]:
        folder, name = record.get("filepath"), record.get("filename")
        path = f"{folder}/{name}" if folder and name and self._uses_filepath else name
        return [(("filename",), path)]

    def copy_image(self, copy: Copy, record: Record, view: View) -> Changes:
        new = self.copied(copy, view.value)
        if not record.get("filepath"):
            return {} if new is None else {("filename",): new}
        if new is None and (self._uses_filepath or not isinstance(view.value, str)):
            return {}
        folder, _, name = (new or view.value).rpartition("/")
        return {("filepath",): folder or ".", ("filename",): name}
