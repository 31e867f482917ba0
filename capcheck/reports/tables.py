"""Results in a form that prints on a terminal and on a page alike."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING

from capcheck.core.text import printable_line

if TYPE_CHECKING:
    from PIL.Image import Image

NO_VALUE = "-"
# A log or a pipe has no width of its own, and a wrapped table is hard to read or to search.
UNWRAPPED = 10_000


@dataclass(frozen=True)
class Table:
    """A cell is text, a whole number, a float (shown to three decimals) or None."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    note: str = ""

    def cells(self) -> list[list[str]]:
        return [[_cell(value) for value in row] for row in self.rows]

    def holds_figures(self, column: int) -> bool:
        """Whether to align the column to the right."""
        cells = [_cell(row[column]) for row in self.rows if column < len(row)]
        figures = [cell for cell in cells if cell.lstrip("+-<>")[:1].isdigit()]
        return column > 0 and len(figures) * 2 > len(cells) - cells.count(NO_VALUE)


@dataclass(frozen=True)
class Failure:
    """One case that a model got wrong: its pictures, and (label, text) lines."""

    title: str
    images: Sequence[Image]
    lines: Sequence[tuple[str, str]]


def print_tables(tables: Iterable[Table]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table as Grid
    from rich.text import Text

    console = Console(width=None if sys.stdout.isatty() else UNWRAPPED, highlight=False)
    for table in tables:
        grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for index, name in enumerate(table.columns):
            grid.add_column(
                Text(printable_line(name)),
                justify="right" if table.holds_figures(index) else "left",
                overflow="fold",
            )
        for row in table.cells():
            grid.add_row(*(Text(printable_line(cell)) for cell in row))
        console.print(Text(printable_line(table.title), style="bold"))
        console.print(grid)
        if table.note:
            console.print(Text(printable_line(table.note)))
        console.print()


def _cell(value: object) -> str:
    if value is None:
        return NO_VALUE
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if isinstance(value, Real):
        return NO_VALUE if math.isnan(value) else f"{float(value):,.3f}"
    return str(value)
