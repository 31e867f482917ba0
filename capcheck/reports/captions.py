"""Captions cut into pieces, with the words in question marked.

The cutting is done here because spans count code points, and a browser counts UTF-16 units.
"""

from collections.abc import Iterable
from itertools import groupby

from capcheck.core.types import Span
from capcheck.reports.page import readable

Piece = tuple[str, str]
"""Some text and its mark: "false", "claim" (in question, but not found false) or none."""

EXCERPT_CHARACTERS = 170


def marked(
    caption: str, false: Iterable[Span], claimed: Iterable[Span], window: Span
) -> list[Piece]:
    """The part of the caption within `window`. Where spans overlap, "false" wins."""
    first, last = window[0], min(window[1], len(caption))
    marks = [""] * (last - first)
    for mark, spans in (("claim", claimed), ("false", false)):
        for start, end in spans:
            for index in range(max(start, first), min(end, last)):
                marks[index - first] = mark
    pieces = [("… ", "")] if first else []
    for mark, indices in groupby(range(first, last), key=lambda index: marks[index - first]):
        pieces.append((readable("".join(caption[index] for index in indices)), mark))
    return [*pieces, ("\u00a0…", "")] if caption[last:].strip(" .\n") else pieces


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
