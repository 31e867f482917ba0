"""The captions in a record: where they are, their ids, and what a copy changes in them."""

import re
from typing import Any, NamedTuple

from capcheck.datasets.copying import Copy
from capcheck.datasets.formats.base import Record, Row
from capcheck.datasets.places import DROP, Changes, Column, Place, find, without
from capcheck.datasets.source import Unusable

_DATA_JUICER = r"<__dj__\w+>|<\|__dj__eoc\|>"
MARKERS = re.compile(rf"((?:(?<!\s)\s+)?(?:{_DATA_JUICER})\s*)")
# Beside a list of images this marks where one goes. Anywhere else it is text.
LIST_MARKERS = re.compile(rf"((?:(?<!\s)\s+)?(?:{_DATA_JUICER}|<image>)\s*)")


class Caption(NamedTuple):
    id: str
    place: Place
    """Empty if the record has none."""
    value: Any
    column: str | None = None
    """Its name, where several are read."""


class Captions:
    """Those of one column. A trainer's markers are no part of them, and stay in a copy."""

    absent: Unusable | None = None

    def __init__(
        self, column: Column, markers: re.Pattern[str] = MARKERS, of_lists: bool = False
    ) -> None:
        self.column = column
        self._markers = markers
        self._of_lists = of_lists

    @property
    def columns(self) -> list[Column]:
        return [self.column]

    def beside(self, column: Column, of_lists: bool) -> "Captions":
        """Those of another column of the same table."""
        return Captions(column, self._markers, of_lists)

    def each(self, row_id: str, row: Row) -> list[Caption]:
        """At least one, so that every row is accounted for."""
        if isinstance(row, Unusable):
            return [Caption(row_id, (), row)]
        found = self._find(row)
        if not found:
            return [Caption(row_id, (), self.absent)]
        if len(found) == 1 and not self._is_in_list(found[0][0]):
            return [Caption(row_id, found[0][0], self._bare(found[0][1]))]
        return [
            Caption(f"{row_id}#{number}", place, self._bare(value))
            for number, (place, value) in enumerate(found, 1)
        ]

    def is_about_one_image(self, record: Record) -> bool:
        """If not, a row with several images is checked against each, as the views of a report."""
        return any(self._bare(value) is not value for _, value in self._find(record))

    def edited(self, copy: Copy, row_id: str, row: Row) -> Changes | None:
        """What the copy changes in a row, or None if it keeps none of its captions."""
        captions = self.each(row_id, row)
        kept = [caption for caption in captions if copy.takes(caption.id)]
        if not kept or isinstance(row, Unusable):
            return {} if kept else None
        dropped = [caption.place for caption in captions if caption.id not in copy.keep]
        changes = (
            self._dropped(row, dropped, [caption.place for caption in kept]) if dropped else {}
        )
        for caption in kept:
            new = copy.keep[caption.id]
            if new is not None and new != caption.value and caption.place:
                changes |= self._reworded(row, caption.place, new)
        return changes

    def emptied(self, row: Row) -> Changes:
        """For a row that stays for the sake of another column."""
        found = [] if isinstance(row, Unusable) else self._find(row)
        return {
            place: DROP if self._is_in_list(place) else ""
            for place, value in found
            if value and isinstance(value, str | bytes)
        }

    def holding(self, record: Record, text: str) -> Changes:
        """Make `text` the column's only caption."""
        found = [place for place, value in self._find(record) if value is not None]
        if not found:
            return {self.column: [text] if self._of_lists else text}
        return self.emptied(record) | self._reworded(record, found[0], text)

    def _find(self, record: Record) -> list[tuple[Place, Any]]:
        return find(record, self.column)

    def _is_in_list(self, place: Place) -> bool:
        """A column of lists numbers its captions even where a list holds only one."""
        return place[:-1] == self.column

    def _dropped(self, record: Record, places: list[Place], kept: list[Place]) -> Changes:
        return {gone: new for place in places for gone, new in without(place).items()}

    def _reworded(self, record: Record, place: Place, text: str) -> Changes:
        """Markers before the caption stay there, and the others follow it."""
        old = dict(self._find(record))[place]
        if self._bare(old) is old:
            return {place: text}
        parts = self._markers.split(old)
        first = next((n for n in range(0, len(parts), 2) if parts[n]), len(parts))
        return {place: "".join([*parts[:first], self._bare(text), *parts[first + 1 :: 2]])}

    def _bare(self, value: Any) -> Any:
        if not isinstance(value, str) or "<" not in value or not self._markers.search(value):
            return value
        return without_markers(value, self._markers)


def without_markers(text: str, markers: re.Pattern[str]) -> str:
    return " ".join(filter(None, markers.split(text)[::2]))
