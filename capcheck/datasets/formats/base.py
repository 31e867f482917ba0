"""What every format offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import IO, Any

from capcheck.datasets.ledger import Ignored, Remark
from capcheck.datasets.places import Changes, Column
from capcheck.datasets.source import Unusable

Record = dict[str, Any]
Row = Record | Unusable
Entry = Row | Ignored | Remark
Edit = Callable[[int, Row], list[Changes]]
"""From a row and its number, counted from 1, to the changes that make each row in its place.

So `[]` drops the row, and `[{}]` keeps it as it is.
"""


class Format(ABC):
    name: str
    size: int | None = None

    def __init__(self, location: str) -> None:
        self.location = location

    @abstractmethod
    def entries(self, columns: list[str] | None = None) -> Iterator[Entry]:
        """Each row, with at least `columns`, and whatever else the file holds."""

    @abstractmethod
    def rewrite(self, target: IO[bytes], edit: Edit, columns: list[str] | None = None) -> None:
        """Copy as much as can be read. `edit` looks at and changes only `columns`."""

    def shown(self, column: Column, value: Any) -> Any:
        """A record's value as its user knows it."""
        return value

    def rows(self, columns: list[str] | None = None) -> Iterator[Row]:
        return (entry for entry in self.entries(columns) if isinstance(entry, dict | Unusable))
