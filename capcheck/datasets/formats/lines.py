"""What the formats with one row on each line share."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import IO, Any

from capcheck.datasets.errors import until_damage
from capcheck.datasets.formats.base import Edit, Format, Row
from capcheck.datasets.formats.text import encode, ending


class LineFormat(Format):
    """In a copy, a row that is not edited keeps its line as it was written."""

    @abstractmethod
    def _lines(self) -> Iterator[tuple[Row, str]]:
        """Each row, with the line that holds it."""

    @abstractmethod
    def _line_for(self, row: Any) -> str:
        """The line for an edited row, without an ending."""

    def rows(self, columns: list[str] | None = None) -> Iterator[Row]:
        return (row for row, _ in self._lines())

    def rewrite(self, target: IO[bytes], edit: Edit, columns: list[str] | None = None) -> None:
        for number, (row, line) in enumerate(until_damage(self._lines()), 1):
            for new in edit(number, row):
                text = line.rstrip("\r\n") if new is row else self._line_for(new)
                target.write(encode(text + (ending(line) or "\n")))
