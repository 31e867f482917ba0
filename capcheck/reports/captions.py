"""Captions cut into pieces, with the words in question marked.

The cutting is done here because spans count code points, and a browser counts UTF-16 units.
"""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from capcheck.core.types import Span
from capcheck.reports.page import readable

Piece = tuple[str, str, int | None]
"""Some text, with the style and the chance of its mark."""

EXCERPT_CHARACTERS = 170


class Mark(NamedTuple):
    span: Span
    style: str
    """false, uncertain, true, unchecked, or claim: in question, with nothing said of it."""
    chance: int | None = None
    """That it is false, in percent."""


def marked(caption: str, marks: Iterable[Mark], window: Span) -> list[Piece]:
    """The part of the caption within `window`. Where marks overlap, the later wins."""
    first, last = window[0], min(window[1], len(caption))
    looks: list[tuple[str, int | None]] = [("", None)] * (last - first)
    for (start, end), style, chance in marks:
        for index in range(max(start, first), min(end, last)):
            looks[index - first] = style, chance
    pieces: list[Piece] = [("… ", "", None)] if first else []
    for look, indices in groupby(range(first, last), key=lambda index: looks[index - first]):
        pieces.append((readable("".join(caption[index] for index in indices)), *look))
    return [*pieces, ("\u00a0…", "", None)] if caption[last:].strip(" .\n") else pieces


def excerpt(caption: str, claim: Span, sentence: Span) -> Span:
    """The whole caption if it is short, else the claim's sentence, else the words around it."""
    if len(caption) <= EXCERPT_CHARACTERS:
        return 0, len(caption)
    if sentence[1] - sentence[0] <= EXCERPT_CHARACTERS:
        return sentence
    start = max(sentence[0], min(claim[0] - 60, sentence[1] - EXCERPT_CHARACTERS))
    end = start + EXCERPT_CHARACTERS
    if start > sentence[0]:
        start = max(start, caption.find(" ", start, claim[0]) + 1)
    space = caption.rfind(" ", claim[1], end)
    return start, space if space > start and end < sentence[1] else end
