"""A tagged sentence with the things that it claims, which the finder of each kind reads."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from capcheck.claims.english.phrases import Phrase
from capcheck.claims.english.tokens import Token


class Thing(NamedTuple):
    concept: str
    phrase: Phrase
    """For "he" or "she", the pronoun alone."""
    noun: Token


class Found(NamedTuple):
    """A claim as token positions and parts."""

    first: int
    last: int
    subject: str | None
    value: str
    other: str = ""
    """The second thing of a relation."""


class Wording(NamedTuple):
    """A pattern's match on whole tokens. `end` is the position after them."""

    first: int
    end: int
    match: re.Match[str]
    offsets: list[int]

    def token(self, offset: int) -> int:
        """The position of the token that holds a character of the match."""
        return bisect_right(self.offsets, offset) - 1


@dataclass(slots=True)
class Statement:
    caption: str
    tokens: list[Token]
    hidden: set[int]
    """The positions of the tokens that no claim may rest on."""
    words: set[str]
    """All of its words, so that a finder can pass over it at once."""
    things: dict[int, Thing] = field(default_factory=dict)
    """By the position of the last word of their phrase."""


def pattern(text: str) -> re.Pattern[str]:
    """For `wordings`. A line's break and indentation mean nothing."""
    return re.compile(r"(?<= )(?:" + re.sub(r"\n *", "", text) + r")(?= )")


def wordings(wanted: re.Pattern[str], tokens: list[Token]) -> Iterator[Wording]:
    """Matches on the words with one space between them. A quotation or an ignored word is "_"."""
    words = [token.word or ("^" if token.tag == "edge" else "_") for token in tokens]
    offsets = list(accumulate((len(word) + 1 for word in words), initial=0))
    for match in wanted.finditer(" ".join(words)):
        first, end = (bisect_right(offsets, at) - 1 for at in (match.start(), match.end() + 1))
        if (offsets[first], offsets[end]) == (match.start(), match.end() + 1):
            yield Wording(first, end, match, offsets)
