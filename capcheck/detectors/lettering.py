"""Quoted words, sought among the lines of text that can be read in the picture."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence

from rapidfuzz import fuzz

from capcheck.claims.kinds.texts import Text
from capcheck.core.errors import BadImage
from capcheck.detectors.protocols import Item
from capcheck.detectors.source import Cost, Observation, Source, Toolkit
from capcheck.models import ocr

LEAST_MATCH = "least matched word"
# The reader is this sure of a line only where its letters are large and sharp.
LEGIBLE = 0.9


class LetteringSource(Source):
    """It says nothing of a picture with no legible line, or of a script that it cannot read."""

    name = "lettering"
    cost = Cost.PASSES
    features = (LEAST_MATCH, "mean matched word", "all words found", "letters", "illegible lines")
    batch_size = 4

    def __init__(self, tools: Toolkit) -> None:
        self.kinds = {Text.name} if ocr.is_installed() else set()
        self._reader = ocr.TextReader(tools.encoder.cache)

    def observe(self, items: Sequence[Item]) -> Iterator[Observation]:
        for index, item in enumerate(items):
            quotes = {
                number: words
                for number, claim in enumerate(item.parsed.claims)
                if claim.kind in self.kinds and (words := _words(claim.value or ""))
                if all(map(str.isascii, words))
            }
            try:
                lines = self._reader.read(item.picture) if quotes else []
            except BadImage:
                continue
            if any(line.confidence >= LEGIBLE and len(line.text) > 1 for line in lines):
                for number, words in quotes.items():
                    for feature, value in zip(self.features, _measure(words, lines), strict=True):
                        yield Observation(index, number, feature, round(value, 4))


def _measure(words: Sequence[str], lines: Sequence[ocr.Line]) -> tuple[float, ...]:
    read = ["".join(_words(line.text)) for line in lines]
    matches = [max(_match(word, line) for line in read) for word in words]
    least, word = min(zip(matches, words, strict=True))
    illegible = sum(line.confidence < LEGIBLE for line in lines) / len(lines)
    return least, sum(matches) / len(words), float(least == 1), math.log(len(word)), illegible


def _match(word: str, line: str) -> float:
    """From 0 to 1. The word may be a part of the line, and not the line a part of the word."""
    return (fuzz.partial_ratio if len(line) >= len(word) else fuzz.ratio)(word, line) / 100


def _words(text: str) -> list[str]:
    """In lower case, without accents or punctuation."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return re.sub(r"[^\w\s]|_", "", letters).split()
