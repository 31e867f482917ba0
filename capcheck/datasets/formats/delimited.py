"""CSV and its kin, as people save them."""

import ast
import csv
import io
import json
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import IO, Any

from capcheck.datasets import storage
from capcheck.datasets.errors import Damaged, until_damage
from capcheck.datasets.formats.base import Edit, Format, Row
from capcheck.datasets.formats.jsonl import dump
from capcheck.datasets.formats.text import encode, encoding_of, ending, read_head, read_lines
from capcheck.datasets.limits import MAX_CAPTION_CHARACTERS, MAX_ROW_CHARACTERS
from capcheck.datasets.names import is_image_name
from capcheck.datasets.source import Unusable

DELIMITERS = {",": "csv", "\t": "tsv", ";": "csv", "|": "csv"}
# Titles and remarks above the header are looked past for this many rows.
ROWS_SNIFFED = 40
_LIST_CELL = re.compile(r"""\[\s*(["'].*["']\s*)?\]""", re.DOTALL)
_GAP = re.compile(r"""(?<=['"])\s+(?=['"])""")

Cells = list[str]


class Delimited(Format):
    def __init__(self, location: str, delimiter: str, header: Cells, skip: int | None) -> None:
        """`skip` counts the rows above the header. None means that the file has no header."""
        super().__init__(location)
        self.name = DELIMITERS[delimiter]
        self.delimiter = delimiter
        self.header = header
        self.skip = skip
        self.columns = _distinct(header)

    def rows(self, columns: list[str] | None = None) -> Iterator[Row]:
        return (row for row, _, _ in self._body())

    def rewrite(self, target: IO[bytes], edit: Edit, columns: list[str] | None = None) -> None:
        """The copy is UTF-8, and has no title rows, so that any library can read it."""
        if encoding_of(read_head(self.location))[0] != "utf-8":
            target.write(encode("\ufeff"))
        if self.skip is not None:
            _, text = next(islice(_split(self.location, self.delimiter), self.skip, None))
            target.write(encode(text))
        for number, (row, cells, text) in enumerate(until_damage(self._body()), 1):
            for new in edit(number, row):
                line = text.rstrip("\r\n") if new is row else self._line(cells, row, new)
                target.write(encode(line + (ending(text) or "\n")))

    def _line(self, cells: Cells, old: Any, new: Any) -> str:
        cells = cells + [""] * (len(self.columns) - len(cells))
        for index, name in enumerate(self.columns):
            if new.get(name) != old.get(name):
                cells[index] = dump(new[name]) if isinstance(new[name], list) else new[name]
        line = io.StringIO()
        csv.writer(line, delimiter=self.delimiter).writerow(cells)
        return line.getvalue().removesuffix("\r\n")

    def _body(self) -> Iterator[tuple[Row, Cells, str]]:
        width, ragged = len(self.columns), False
        start = 0 if self.skip is None else self.skip + 1
        for cells, text in islice(_split(self.location, self.delimiter), start, None):
            if isinstance(cells, Unusable):
                yield cells, [], text
                continue
            values = [cell.strip() for cell in cells]
            if start and values == self.header:  # Joined files repeat it.
                continue
            if len(values) < width:
                if not ragged and not ending(text) and any(self.header[len(values) :]):
                    raise Damaged("is cut short in its last row")
                ragged = True
            if any(values[width:]):
                cause = f"{len(values)} cells under {width} columns, so a cell may lack its quotes"
                yield Unusable(f"malformed row: {cause}"), cells, text
            elif "[" in text or "\r" in text[:-2]:
                yield dict(zip(self.columns, map(_value, values), strict=False)), cells, text
            else:
                yield dict(zip(self.columns, values, strict=False)), cells, text


def sniff(location: str, roles_named: Callable[[Cells], int]) -> Delimited | None:
    """Find the delimiter and the header. `roles_named` counts the known kinds of column in it."""
    readings = [_reading(location, delimiter, roles_named) for delimiter in DELIMITERS]
    found = [reading for reading in readings if reading]
    return max(found, key=lambda reading: reading[0])[1] if found else None


def _reading(
    location: str, delimiter: str, roles_named: Callable[[Cells], int]
) -> tuple[tuple[int, ...], Delimited] | None:
    """The table that this delimiter gives, after a rank of how much sense it makes."""
    head = islice(until_damage(_split(location, delimiter)), ROWS_SNIFFED)
    rows = [[] if isinstance(cells, Unusable) else [c.strip() for c in cells] for cells, _ in head]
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
        return (0, len(data), agreeing), Delimited(location, delimiter, header, None)
    skip = max(above, key=lambda i: (roles_named(rows[i]), min(sum(map(bool, rows[i])), width), -i))
    rank = roles_named(rows[skip]), len(data), agreeing
    return rank, Delimited(location, delimiter, rows[skip], skip)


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


def _split(location: str, delimiter: str) -> Iterator[tuple[Cells | Unusable, str]]:
    """The cells and the text of each row that is not blank."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    lines = read_lines(location)
    ahead: deque[str | Unusable] = deque()
    blank = f'{delimiter} \t\r\n\xa0\x1a"'
    while line := (ahead.popleft() if ahead else next(lines, "")):
        if isinstance(line, Unusable):
            yield line, ""
        elif '"' in line:
            cells, text = _quoted(line, lines, ahead, delimiter)
            if text.strip(blank):
                yield cells, text
        elif line.strip(blank) not in ("", "```"):
            yield line.rstrip("\r\n").split(delimiter), line


def _quoted(
    first: str, lines: Iterator[str | Unusable], ahead: deque[str | Unusable], delimiter: str
) -> tuple[Cells, str]:
    """Read a row by CSV's rules. If it breaks them, its quotes are just part of the text."""
    taken: list[Any] = [first]
    at_end = False

    def feed() -> Iterator[str]:
        nonlocal at_end
        yield first
        size = 0
        while line := (ahead.popleft() if ahead else next(lines, "")):
            taken.append(line)
            size += len(line)
            if isinstance(line, Unusable) or size > MAX_ROW_CHARACTERS or _is_row(line, delimiter):
                return
            yield line
        at_end = True

    with suppress(csv.Error):
        return _parse(feed(), delimiter), "".join(taken)
    if at_end and (delimiter in ",;" or not ending(taken[-1])):
        raise Damaged("is cut short inside a quoted cell")
    ahead.extendleft(reversed(taken[1:]))
    with suppress(csv.Error):
        unpadded = re.sub(rf'" +(?={re.escape(delimiter)}|\s*$)', '"', first)
        return _parse(iter([unpadded]), delimiter), first
    return first.rstrip("\r\n").split(delimiter), first


def _parse(lines: Iterator[str], delimiter: str) -> Cells:
    return next(csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True))


def _is_row(line: str, delimiter: str) -> bool:
    """Whether a line names its own image, so that a stray quote above must not swallow it."""
    cells = [cell.strip() for cell in line.partition('"')[0].split(delimiter)]
    return len(cells) > 1 and any(
        " " not in c and is_image_name(c.partition("#")[0]) for c in cells
    )
