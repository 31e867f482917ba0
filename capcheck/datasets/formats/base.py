"""What every format offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import IO, Any

from capcheck.datasets.source import Unusable

Record = dict[str, Any]
Row = Record | Unusable
Edit = Callable[[int, Row], list[Row]]
"""From a row and its number, counted from 1, to what replaces it. Itself means unchanged."""


class Format(ABC):
    name: str
    size: int | None = None

    def __init__(self, location: str) -> None:
        self.location = location
        self.notes: list[str] = []

    @abstractmethod
    def rows(self, columns: list[str] | None = None) -> Iterator[Row]:
        """Each row, with at least `columns`."""

    @abstractmethod
    def rewrite(self, target: IO[bytes], edit: Edit, columns: list[str] | None = None) -> None:
        """Copy as much as can be read. `edit` looks at and changes only `columns`."""
