"""What the formats share that lay their rows out in lines."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import IO

from capcheck.datasets.errors import until_damage
from capcheck.datasets.formats.base import Edit, Entry, Format, Record
from capcheck.datasets.formats.text import TextFile, encode, ending
from capcheck.datasets.ledger import HEADER, Ignored
from capcheck.datasets.places import Changes
from capcheck.datasets.source import Unusable


class LineFormat(Format):
    """A copy keeps the header, and every character of a row that no change touches."""

    def __init__(self, text: TextFile) -> None:
        super().__init__(text.location)
        self.text = text

    @abstractmethod
    def _lines(self) -> Iterator[tuple[Entry, str]]:
        """Each entry with its text. Every line of the file is in the text of one."""

    @abstractmethod
    def _edited(self, line: str, row: Record, changes: Changes) -> str:
        """The line with the changes made. Neither has an ending."""

    def entries(self, columns: list[str] | None = None) -> Iterator[Entry]:
        for entry, line in self._lines():
            yield (self.text.fault_in(line) or entry) if isinstance(entry, dict) else entry

    def rewrite(self, target: IO[bytes], edit: Edit, columns: list[str] | None = None) -> None:
        number = 0
        for entry, line in until_damage(self._lines()):
            if isinstance(entry, Ignored) and entry.reason == HEADER:
                target.write(encode(line))
            elif isinstance(entry, dict | Unusable):
                row = self.text.fault_in(line) or entry
                for changes in edit(number := number + 1, row):
                    text = line.rstrip("\r\n")
                    if changes and isinstance(row, dict):
                        text = self._edited(text, row, changes)
                    target.write(encode(text + (ending(line) or "\n")))
