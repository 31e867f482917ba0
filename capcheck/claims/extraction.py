"""What the auditor asks of whatever turns captions into claims."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from capcheck.claims.defects import inspect
from capcheck.claims.parsing import parse_caption
from capcheck.claims.sentences import trimmed
from capcheck.core.types import ParsedCaption


class Extractor(Protocol):
    @property
    def batch_size(self) -> int:
        """How many captions it takes for one call to be efficient."""

    def extract(self, captions: Sequence[str]) -> Sequence[ParsedCaption]: ...


@dataclass(frozen=True)
class RuleExtractor:
    """Word lists and rules, with no model."""

    ignore: tuple[str, ...] = ()
    """Terms that are never a claim."""
    batch_size = 1

    def extract(self, captions: Sequence[str]) -> list[ParsedCaption]:
        ignore = frozenset(term.lower() for term in self.ignore)
        return [parse_caption(caption, ignore) for caption in captions]


@dataclass(frozen=True, slots=True)
class Reading:
    """The real caption inside a stored one, which is all that a detector is shown."""

    defects: tuple[str, ...]
    text: str
    """Without wrappers, a format's markers and the like. Empty if nothing else is there."""
    offset: int
    """Where `text` starts in the stored caption. The spans of `parsed` count from here."""
    parsed: ParsedCaption


def read_captions(captions: Sequence[str], extractor: Extractor) -> list[Reading]:
    found = [inspect(caption) for caption in captions]
    spans = [
        (0, len(caption))
        if one.masked == caption and one.mended
        else trimmed(one.masked, 0, len(caption))
        for caption, one in zip(captions, found, strict=True)
    ]
    texts = [one.masked[start:end] for one, (start, end) in zip(found, spans, strict=True)]
    real = [index for index, text in enumerate(texts) if text]
    parsed = dict(zip(real, extractor.extract([texts[index] for index in real]), strict=True))
    return [
        Reading(one.defects, text, span[0], parsed.get(index, ParsedCaption("prose", (), ())))
        for index, (one, text, span) in enumerate(zip(found, texts, spans, strict=True))
    ]
