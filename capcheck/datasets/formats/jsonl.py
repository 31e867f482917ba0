"""JSON Lines."""

from collections.abc import Iterator

from capcheck.datasets.errors import Damaged
from capcheck.datasets.formats.base import Entry, Record, Row
from capcheck.datasets.formats.jsontext import parse_row, patched
from capcheck.datasets.formats.lines import LineFormat
from capcheck.datasets.formats.text import ending
from capcheck.datasets.ledger import BLANK, Ignored
from capcheck.datasets.places import Changes
from capcheck.datasets.source import Unusable

_REMARKS = ("#", "//", "```")


class JsonLines(LineFormat):
    name = "jsonl"

    def _edited(self, line: str, row: Record, changes: Changes) -> str:
        return patched(line, changes)

    def _lines(self) -> Iterator[tuple[Entry, str]]:
        last: Row = {}
        final = ""
        for number, line in enumerate(self.text.lines(), 1):
            if isinstance(line, Unusable):
                yield line, "null\n"
            elif not (text := line.strip().strip("\x1a")) or text.startswith(_REMARKS):
                yield Ignored(f"line {number:,}", "a comment" if text else BLANK), line
            else:
                last, final = parse_row(text), text
                if _is_cut(last, text) and not ending(line):
                    raise Damaged(f"is cut short in line {number:,}")
                yield last, line
        if _is_cut(last, final) and not final.endswith("}"):
            raise Damaged("is cut short in its last line")


def _is_cut(row: Row, text: str) -> bool:
    return isinstance(row, Unusable) and row.reason.startswith("malformed") and text[0] in "{\0"
