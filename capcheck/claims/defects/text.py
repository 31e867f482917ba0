"""What a check reads, and what it gives back."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from capcheck.claims.lexicon import singular, things
from capcheck.claims.sentences import QUOTED, split_sentences
from capcheck.core.types import Span

WORD = re.compile(r"[^\W\d_]+")
_QUOTED = re.compile(
    rf"{QUOTED}|\u300c[^\u300c\u300d\n]{{1,80}}\u300d|\xab[^\xab\xbb\n]{{1,200}}\xbb"
)
_QUOTE_MARK = re.compile(r"[\"'\u2018\u201c\u300c\xab]")


@dataclass(frozen=True)
class Cut:
    """A stretch that is not caption. What replaces it is never longer."""

    defect: str
    start: int
    end: int
    new: str = ""


class Text:
    """A caption at one stage of its mending, with no space around it."""

    def __init__(self, raw: str) -> None:
        self.raw = raw

    @cached_property
    def unquoted(self) -> str:
        """Of the same length, with quotations struck out, since a sign may say anything."""
        if not _QUOTE_MARK.search(self.raw):
            return self.raw
        return _QUOTED.sub(lambda quote: '"' + "_" * (len(quote[0]) - 2) + '"', self.raw)

    @cached_property
    def sentences(self) -> tuple[Span, ...]:
        return split_sentences(self.raw)

    @cached_property
    def words(self) -> list[str]:
        """Roughly split, for quick tests."""
        lower = self.unquoted.lower().replace("\u2019", "'")
        return lower.replace(",", " ").replace(".", " ").split()

    def all_of(self, defect: str) -> Cut:
        return Cut(defect, 0, len(self.raw))

    def around(self, defect: str, start: int, end: int) -> Iterator[Cut]:
        """Cuts that leave only this stretch."""
        if start:
            yield Cut(defect, 0, start)
        if end < len(self.raw):
            yield Cut(defect, end, len(self.raw))

    def without(self, defect: str, start: int, end: int) -> Cut:
        """A cut that takes the space on one side along, and keeps a break between lines."""
        before, after = start, end
        while before and self.raw[before - 1].isspace():
            before -= 1
        while self.raw[after : after + 1].isspace():
            after += 1
        if after == end:
            return Cut(defect, start if self.raw[end : end + 1].isalnum() else before, end)
        if before == start or "\n" in self.raw[end:after]:
            return Cut(defect, before, end)
        return Cut(defect, start, after)


def names_a_thing(text: str) -> bool:
    return any(word != "can" and singular(word) in things() for word in WORD.findall(text.lower()))
