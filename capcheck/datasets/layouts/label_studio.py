"""Label Studio's full export: `data{image}` and `annotations[{result[{value{text[]}}]}]`."""

from typing import Any

from capcheck.datasets.columns import Columns, dotted
from capcheck.datasets.formats.base import Format, Record
from capcheck.datasets.layouts.captions import Captions
from capcheck.datasets.layouts.table import Table
from capcheck.datasets.names import Root, is_image_name
from capcheck.datasets.options import ReadOptions
from capcheck.datasets.places import Column, Place, find, get, leaves
from capcheck.datasets.source import Unusable

_TEXT = ("result", "value", "text")


def is_task(record: Record) -> bool:
    lists = (record.get(key) for key in ("annotations", "predictions"))
    return isinstance(record.get("data"), dict) and any(isinstance(item, list) for item in lists)


class _TextAreas(Captions):
    absent = Unusable("missing caption: the task has no text for the whole image")

    def _find(self, record: Record) -> list[tuple[Place, Any]]:
        return [
            (place, text)
            for place, text in super()._find(record)
            if not get(record, (*place[:2], "was_cancelled"))
            and not any(find(record, (*place[:5], corner)) for corner in ("x", "points"))
        ]


class LabelStudio(Table):
    names_its_folder = False
    gives_way = True

    def __init__(self, table: Format, root: Root, columns: Columns, options: ReadOptions) -> None:
        super().__init__(table, root, columns, options)
        self.layout = "Label Studio export"

    def choose_image(self, columns: Columns) -> Column:
        data = leaves({"data": columns.values("data")})
        found = list(dict.fromkeys(column for column, value in data if is_image_name(value)))
        if len(found) > 1:
            raise columns.ambiguous(list(map(dotted, found)), "image")
        return found[0] if found else super().choose_image(columns)

    def choose_captions(self, columns: Columns, options: ReadOptions) -> Captions:
        usual = [(key, *_TEXT) for key in ("annotations", "predictions")]
        found = [column for column in usual if find(columns.records, column)]
        if options.caption_column or not found:
            return super().choose_captions(columns, options)
        rest = f" Another candidate for --caption-column: {dotted(found[1])}." if found[1:] else ""
        self.notes.append(f"Captions are read from the column '{dotted(found[0])}'.{rest}")
        return _TextAreas(found[0])
