"""CSV and its kin, as people save them."""

import ast
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import IO, Any

from capcheck.datasets import storage
from capcheck.datasets.errors import Damaged, until_damage
from capcheck.datasets.formats.base import Edit, Entry, Record
from capcheck.datasets.formats.cells import Cells, split, with_cells
from capcheck.datasets.formats.jsontext import dump
from capcheck.datasets.formats.lines import LineFormat
from capcheck.datasets.formats.text import TextFile, encode, ending
from capcheck.datasets.ledger import BLANK, HEADER, Ignored, Remark
from capcheck.datasets.limits import MAX_CAPTION_CHARACTERS
from capcheck.datasets.names import is_image_name
from capcheck.datasets.places import Changes, by_key, changed
from capcheck.datasets.source import Unusable

DELIMITERS = {",": "csv", "\t": "tsv", ";": "csv", "|": "csv"}
# Titles and remarks above the header are looked past for this many rows.
ROWS_SNIFFED = 40
_LIST_CELL = re.compile(r"""\[\s*(["'].*["']\s*)?\]""", re.DOTALL)
_GAP = re.compile(r"""(?<=['"])\s+(?=['"])""")
_HOLDS_ROWS = "A quoted cell takes in a line that looks like a row"


class Delimited(LineFormat):
    def __init__(self, text: TextFile, delimiter: str, header: Cells, skip: int | None) -> None:
        """`skip` counts the rows above the header. None means that the file has no header."""
        super().__init__(text)
        self.name = DELIMITERS[delimiter]
        self.delimiter = delimiter
        self.header = header
        self.skip = skip
        self.columns = _distinct(header)

    def rewrite(self, target: IO[bytes], edit: Edit, columns: list[str] | None = None) -> None:
        """The copy is UTF-8, and has no title rows, so that any library can read it."""
        if self.text.encoding.startswith(("utf-8-sig", "utf-16", "utf-32")):
            target.write(encode("\ufeff"))
        super().rewrite(target, edit, columns)

    def _edited(self, line: str, row: Record, changes: Changes) -> str:
        cells = {}
        for name, own in by_key(changes).items():
            value = changed(row.get(str(name)), own)
            cells[self.columns.index(str(name))] = value if isinstance(value, str) else dump(value)
        return with_cells(line, self.delimiter, cells)

    def _lines(self) -> Iterator[tuple[Entry, str]]:
        width, ragged = len(self.columns), False
        above = 0 if self.skip is None else self.skip + 1
        for number, text, cells, holds_rows in split(self.text.lines(), self.delimiter):
            if not cells:
                yield Ignored(f"line {number:,}", BLANK), text
                continue
            if above:
                above -= 1
                yield Ignored(f"line {number:,}", "above the header" if above else HEADER), text
                continue
            if isinstance(cells, Unusable):
                yield cells, text
                continue
            values = [cell.strip() for cell in cells]
            if self.skip is not None and values == self.header:  # Joined files repeat it.
                yield Ignored(f"line {number:,}", "a repeat of the header"), text
                continue
            if len(values) < width:
                if not ragged and not ending(text) and any(self.header[len(values) :]):
                    raise Damaged("is cut short in its last row")
                ragged = True
            if holds_rows:
                yield Remark(f"line {number:,}", _HOLDS_ROWS), ""
            if any(values[width:]):
                cause = f"{len(values)} cells under {width} columns, so a cell may lack its quotes"
                yield Unusable(f"malformed row: {cause}"), text
            elif "[" in text or "\r" in text[:-2]:
                yield dict(zip(self.columns, map(_value, values), strict=False)), text
            else:
                yield dict(zip(self.columns, values, strict=False)), text


def sniff(text: TextFile, roles_named: Callable[[Cells], int]) -> Delimited | None:
    """Find the delimiter and the header. `roles_named` counts the known kinds of column in it."""
    readings = [_reading(text, delimiter, roles_named) for delimiter in DELIMITERS]
    found = [reading for reading in readings if reading]
    return max(found, key=lambda reading: reading[0])[1] if found else None


def _reading(
    text: TextFile, delimiter: str, roles_named: Callable[[Cells], int]
) -> tuple[tuple[int, ...], Delimited] | None:
    """The table that this delimiter gives, after a rank of how much sense it makes."""
    filled = (piece.cells for piece in split(text.lines(), delimiter) if piece.cells)
    head = islice(until_damage(filled), ROWS_SNIFFED)
    rows = [[] if isinstance(cells, Unusable) else [c.strip() for c in cells] for cells in head]
    wide = [index for index, cells in enumerate(rows) if len(cells) > 1]
    if not wide:
        return None
    data = [index for index in wide if any(map(_is_address, rows[index]))]
    first = data[0] if data else len(rows)
    above = [index for index in wide if index < first]
    # A title row can hold an address too.
    above += [index for index in wide if roles_named(rows[index]) == 2 and index not in data]
    width, agreeing = Counter(len(rows[index]) for index in data or wide).most_common(1)[0]
    if not above:
        header = [str(number) for number in range(1, width + 1)]
        return (0, len(data), agreeing), Delimited(text, delimiter, header, None)
    skip = max(above, key=lambda i: (roles_named(rows[i]), min(sum(map(bool, rows[i])), width), -i))
    rank = roles_named(rows[skip]), len(data), agreeing
    return rank, Delimited(text, delimiter, rows[skip], skip)


def _is_address(cell: str) -> bool:
    if re.search(r"[\t;|]", cell):  # More likely two cells, split by the wrong delimiter.
        return False
    return is_image_name(cell.partition("#")[0]) or storage.is_web(cell)


def _distinct(header: Cells) -> Cells:
    seen: Counter[str] = Counter()
    names = []
    for name in header:
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


def _value(cell: str) -> Any:
    """A cell, or the list that pandas or a JSON encoder has written into it."""
    if len(cell) < 10 * MAX_CAPTION_CHARACTERS and _LIST_CELL.fullmatch(cell):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
        # NumPy prints no commas between items, and Python would join those into one.
        text = cell if re.search(r"['\"], *['\"]", cell) else _GAP.sub(",", cell)
        with suppress(ValueError, SyntaxError, RecursionError, MemoryError, TypeError):
            return ast.literal_eval(text)
    return cell.replace("\r\n", "\n").replace("\r", "\n")
