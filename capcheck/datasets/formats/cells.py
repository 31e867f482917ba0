"""Lines of delimited text into cells and back, where quotes may be CSV's or the caption's own."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from capcheck.datasets.errors import Damaged
from capcheck.datasets.formats.text import ending
from capcheck.datasets.limits import MAX_ROW_CHARACTERS
from capcheck.datasets.names import is_image_name
from capcheck.datasets.source import Unusable

Cells = list[str]


class Piece(NamedTuple):
    """One row of the file. A blank one has no cells."""

    line: int
    text: str
    cells: Cells | Unusable
    holds_rows: bool = False
    """Whether a quoted cell took in a line that could have been a row."""


def split(lines: Iterator[str | Unusable], delimiter: str) -> Iterator[Piece]:
    """Each line is in the text of exactly one piece."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    ahead: deque[str | Unusable] = deque()
    blank = f'{delimiter} \t\r\n\xa0\x1a"'
    number = 1
    while line := (ahead.popleft() if ahead else next(lines, "")):
        if isinstance(line, Unusable):
            yield Piece(number, "", line)
        elif '"' not in line:
            is_blank = line.strip(blank) in ("", "```")
            yield Piece(number, line, [] if is_blank else line.rstrip("\r\n").split(delimiter))
        else:
            cells, taken, holds_rows = _quoted(line, lines, ahead, delimiter)
            text = "".join(taken)
            yield Piece(number, text, cells if text.strip(blank) else [], holds_rows)
            number += len(taken) - 1
        number += 1


def _quoted(
    first: str, lines: Iterator[str | Unusable], ahead: deque[str | Unusable], delimiter: str
) -> tuple[Cells, list[str], bool]:
    """Read a row by CSV's rules. If it breaks them, its quotes are just part of the text."""
    taken = [first]
    at_end = False

    def feed() -> Iterator[str]:
        nonlocal at_end
        yield first
        size = 0
        while line := (ahead.popleft() if ahead else next(lines, "")):
            if isinstance(line, Unusable) or (size := size + len(line)) > MAX_ROW_CHARACTERS:
                ahead.appendleft(line)
                return
            taken.append(line)
            yield line
        at_end = True

    try:
        cells = _parse(feed(), delimiter)
    except csv.Error:
        is_cut = at_end and (delimiter in ",;" or not ending(taken[-1]))
        if is_cut and not _count_rows(taken, delimiter):
            raise Damaged("is cut short inside a quoted cell") from None
    else:
        rows = _count_rows(taken, delimiter)
        if not rows or not _is_stray(taken, rows, delimiter):
            return cells, taken, bool(rows)
    ahead.extendleft(reversed(taken[1:]))
    return _one_line(first, delimiter), [first], False


def _count_rows(taken: list[str], delimiter: str) -> int:
    """How many of the lines after the first are laid out like it."""
    if len(taken) == 1:
        return 0
    first, *rest = (line.split(delimiter) for line in taken)
    images = [[n for n, cell in enumerate(cells) if _names_image(cell)] for cells in (first, *rest)]
    if any(images):
        return sum(
            len(cells) > 1 and bool(set(found) & set(images[0]))
            for cells, found in zip(rest, images[1:], strict=True)
        )
    return sum(len(cells) == len(first) > 1 for cells in rest) if delimiter == "\t" else 0


def _names_image(cell: str) -> bool:
    return is_image_name(cell.partition("#")[0])


def _is_stray(taken: list[str], rows: int, delimiter: str) -> bool:
    """Whether quotes that CSV's rules pair up are rather two captions' own.

    Files with tabs or bars are seldom quoted at all. In the others the rules hold, unless most of
    several lines are rows, or the closing quote stands for inches.
    """
    if delimiter not in ",;":
        return True
    if '""' in "".join(taken):
        return False
    return 2 * rows > len(taken) - 1 and (rows > 1 or bool(re.search(r'\d"', taken[-1])))


def _one_line(line: str, delimiter: str) -> Cells:
    with suppress(csv.Error):
        return _parse(iter([re.sub(rf'" +(?={re.escape(delimiter)}|\s*$)', '"', line)]), delimiter)
    return line.rstrip("\r\n").split(delimiter)


def _parse(lines: Iterator[str], delimiter: str) -> Cells:
    return next(csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True))


def with_cells(text: str, delimiter: str, new: dict[int, str]) -> str:
    """A row's text with new values in some cells. The others keep their quotes and spaces."""
    mark = re.escape(delimiter)
    cell = rf' *"(?:[^"]|"")*+" *|(?! *")[^{mark}]*+'
    follows_rules = bool(re.fullmatch(rf"(?:{cell})(?:{mark}(?:{cell}))*+", text))
    if follows_rules:
        spelt = re.findall(rf"({cell}){mark}", text + delimiter)
    else:
        spelt = text.split(delimiter)
    spelt += [""] * (max(new) + 1 - len(spelt))
    # Whatever reads a file of tabs may know nothing of quoting, so it is used only where needed.
    special = rf'[{mark}\r\n]|^\s*"' + '|"' * (delimiter in ",;")
    if not follows_rules and any(re.search(special, value) for value in new.values()):
        spelt = [_quote(old) if '"' in old else old for old in spelt]
        follows_rules = True
    for index, value in new.items():
        old = spelt[index].lstrip(" ")
        is_quoted = re.search(special, value) or (follows_rules and old.startswith('"'))
        spelt[index] = spelt[index].removesuffix(old) + (_quote(value) if is_quoted else value)
    return delimiter.join(spelt)


def _quote(value: str) -> str:
    return '"' + value.replace('"', '""') + '"'
