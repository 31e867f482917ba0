"""The account of what a dataset holds besides its rows, so that nothing vanishes without a word.

A reader yields an entry for each line, member or file that it meets: a sample, a companion of
one, or something ignored for a reason. A file of a folder that no reader speaks for is a stray.
"""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

from capcheck.datasets import storage
from capcheck.datasets.names import listed

NAMES_SHOWN = 3
# These hold no data, so a note of them would only bury the others.
BLANK = "blank"
HEADER = "the header"
LITTER = "left by a file manager"
NO_ROW = "part of no row"
HIDDEN = "hidden"
ABOUT_THE_DATASET = re.compile(r"readme|licen[cs]e|copying|notice|requirements|credits", re.I)


class Companion(NamedTuple):
    """A file that belongs to a row: its caption, its mask, its latents."""

    name: str


class Ignored(NamedTuple):
    name: str
    reason: str


class Remark(NamedTuple):
    """Something that was read, in a way that the user should know of."""

    name: str
    text: str


class Tally:
    """Ignored things and remarks, counted by their kind."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._names: dict[str, list[str]] = defaultdict(list)

    def add(self, entry: Ignored | Remark) -> None:
        if is_worth_telling(entry):
            kind = entry.text if isinstance(entry, Remark) else f"Passed over as {entry.reason}"
            self._counts[kind] += 1
            self._names[kind] += [entry.name] * (self._counts[kind] <= NAMES_SHOWN)

    def merge(self, other: "Tally") -> None:
        self._counts += other._counts
        for kind, names in other._names.items():
            self._names[kind] = (self._names[kind] + names)[:NAMES_SHOWN]

    def notes(self) -> list[str]:
        return [
            f"{kind}: {listed(self._names[kind], NAMES_SHOWN, count)}."
            for kind, count in self._counts.items()
        ]


def is_worth_telling(entry: Ignored | Remark) -> bool:
    return isinstance(entry, Remark) or entry.reason not in (BLANK, HEADER, LITTER)


def why_hidden(path: str) -> str:
    """The reason for a file that is hidden, or lies in a hidden folder."""
    return LITTER if any(map(storage.is_litter, path.split("/"))) else HIDDEN
