"""Peels a caption's defects off one by one, and remembers where the rest came from."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from capcheck.claims.defects import (
    encoding,
    languages,
    loops,
    stand_ins,
    stumps,
    talk,
    templates,
    wrappers,
)
from capcheck.claims.defects.names import NAMES
from capcheck.claims.defects.text import Cut, Text
from capcheck.claims.sentences import trimmed
from capcheck.core.types import Span

# From the outside in. Each check may assume that those before it find nothing.
CHECKS = (
    wrappers.serialised,
    encoding.garbled,
    templates.thoughts,
    templates.turns,
    templates.tokens,
    stand_ins.stand_in,
    wrappers.enclosed,
    wrappers.labelled,
    talk.talk,
    loops.loops,
    languages.switches,
    stumps.stump,
)
# Real captions have a few layers at most. The limit keeps the time linear for any other text.
MOST_LAYERS = 12

_MARKER = re.compile(
    r"(<(?:image|video|audio)(?:[ _-]?\d{1,3})?>|<\|image(?:_\d{1,3})?\|>|<\|endofchunk\|>"
    r"|<\|?__dj__\w{1,20}\|?>)\s*"
)
_IN_WORD = re.compile(r"[\w'\u2019]{2}")


@dataclass(frozen=True)
class Inspection:
    defects: tuple[str, ...]
    """In the order of `NAMES`."""
    masked: str
    """The real caption at its place in the original, and blanks for the rest. Parse this."""
    mended: str | None
    """The real caption with its format's markers, or None if there is none."""
    _places: Sequence[int] = field(repr=False)
    """For each character of `mended`, its place in the original."""

    def carry(self, span: Span) -> Span | None:
        """Where a span of the original lies in `mended`, or None if nothing of it is left."""
        start, end = (bisect_left(self._places, place) for place in span)
        return (start, end) if start < end else None


def inspect(caption: str) -> Inspection:
    """Name a caption's defects. One that has none is its own `mended`."""
    markers = find_markers(caption)
    raw, places = _apply(caption, range(len(caption)), [Cut("", *span) for span in markers])
    found: set[str] = set()
    for _ in range(MOST_LAYERS):
        if not raw or not (cuts := _outermost(Text(raw))):
            break
        found.update(cut.defect for cut in cuts)
        raw, places = _apply(raw, places, cuts)
    defects = tuple(name for name in NAMES if name in found)
    if not raw or (found and not any(map(str.isalnum, raw))):
        return Inspection(defects, " " * len(caption), None, ())
    if not found:
        masked = _masked(len(caption), raw, places) if markers else caption
        return Inspection((), masked, caption, range(len(caption)))
    places = _words_together(raw, places)
    kept = [(place, caption[place]) for span in markers for place in range(*span)]
    whole = sorted([*zip(places, raw, strict=True), *kept])
    mended = "".join(character for _, character in whole)
    return Inspection(defects, _masked(len(caption), raw, places), mended, [p for p, _ in whole])


def find_markers(caption: str) -> list[Span]:
    """Each with the space after it. Those that end the caption take the space before them too."""
    spans = [marker.span() for marker in _MARKER.finditer(caption)]
    end = len(caption)
    for index in reversed(range(len(spans))):
        if spans[index][1] != end:
            break
        end = spans[index][0]
        if not index or spans[index - 1][1] != end:
            spans[index] = len(caption[:end].rstrip()), spans[index][1]
    return spans


def _outermost(text: Text) -> list[Cut]:
    for check in CHECKS:
        if cuts := list(check(text)):
            return cuts
    return []


def _apply(raw: str, places: Sequence[int], cuts: Iterable[Cut]) -> tuple[str, Sequence[int]]:
    parts: list[str] = []
    kept: list[int] = []
    done = 0
    for cut in sorted(cuts, key=lambda cut: cut.start):
        start = max(cut.start, done)
        if start >= cut.end:
            continue
        new = cut.new[: cut.end - start]
        # What replaces a cut stays next to the word that it belongs to.
        leads = not start or raw[start - 1].isspace() or new.isspace()
        at = cut.end - len(new) if leads else start
        parts += raw[done:start], new
        kept += [*places[done:start], *places[at : at + len(new)]]
        done = cut.end
    if done:
        raw, places = "".join(parts) + raw[done:], [*kept, *places[done:]]
    start, end = trimmed(raw, 0, len(raw))
    return raw[start:end], places[start:end]


def _words_together(raw: str, places: Sequence[int]) -> list[int]:
    """Closes the gap that a decoded escape leaves inside a word."""
    closed = list(places)
    for index in range(1, len(raw)):
        if closed[index] > closed[index - 1] + 1 and _IN_WORD.match(raw, index - 1):
            closed[index] = closed[index - 1] + 1
    return closed


def _masked(length: int, raw: str, places: Sequence[int]) -> str:
    characters = [" "] * length
    if places[0]:
        characters[places[0] - 1] = "\n"  # A list item or a heading must start its line.
    for place, character in zip(places, raw, strict=True):
        characters[place] = character
    return "".join(characters)
