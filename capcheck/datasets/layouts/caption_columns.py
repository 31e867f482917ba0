"""Several columns of captions for each image, as when captioners are compared."""

from collections.abc import Sequence
from typing import NamedTuple

from capcheck.datasets.copying import Copy
from capcheck.datasets.formats.base import Record, Row
from capcheck.datasets.layouts.captions import Caption, Captions
from capcheck.datasets.places import Changes, Column


class Cell(NamedTuple):
    name: str
    captions: Captions
    row: Row

    def row_id(self, row_id: str) -> str:
        return f"{row_id}/{self.name}"

    def each(self, row_id: str) -> list[Caption]:
        found = self.captions.each(self.row_id(row_id), self.row)
        return [caption._replace(column=self.name) for caption in found]


def edited_cells(copy: Copy, row_id: str, cells: Sequence[Cell]) -> list[Changes] | None:
    """The changes to each cell, or None if no caption is kept. The others are emptied."""
    kept = [one for cell in cells for one in cell.each(row_id) if copy.takes(one.id)]
    if not kept:
        return None
    first, text = cells[0], copy.keep[kept[0].id] or kept[0].value
    if copy.gathers and isinstance(first.row, dict) and isinstance(text, str):
        best = first.captions.holding(first.row, text)
        return [best, *(cell.captions.emptied(cell.row) for cell in cells[1:])]
    edits = ((cell, cell.captions.edited(copy, cell.row_id(row_id), cell.row)) for cell in cells)
    return [cell.captions.emptied(cell.row) if own is None else own for cell, own in edits]


class CaptionColumns(Captions):
    def __init__(self, columns: dict[str, Captions]) -> None:
        super().__init__(next(iter(columns.values())).column)
        self._columns = columns

    @property
    def columns(self) -> list[Column]:
        return [captions.column for captions in self._columns.values()]

    def each(self, row_id: str, row: Row) -> list[Caption]:
        return [caption for cell in self._cells(row) for caption in cell.each(row_id)]

    def is_about_one_image(self, record: Record) -> bool:
        return any(captions.is_about_one_image(record) for captions in self._columns.values())

    def edited(self, copy: Copy, row_id: str, row: Row) -> Changes | None:
        edits = edited_cells(copy, row_id, self._cells(row))
        return None if edits is None else {at: new for own in edits for at, new in own.items()}

    def _cells(self, row: Row) -> list[Cell]:
        return [Cell(name, captions, row) for name, captions in self._columns.items()]
