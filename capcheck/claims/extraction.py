"""What the auditor asks of whatever turns captions into claims."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from capcheck.claims.parsing import parse_caption
from capcheck.core.types import ParsedCaption


class Extractor(Protocol):
    def extract(self, captions: Sequence[str]) -> Sequence[ParsedCaption]: ...


@dataclass(frozen=True)
class RuleExtractor:
    """Word lists and rules, with no model."""

    ignore: tuple[str, ...] = ()
    """Terms that are never a claim."""

    def extract(self, captions: Sequence[str]) -> list[ParsedCaption]:
        ignore = frozenset(term.lower() for term in self.ignore)
        return [parse_caption(caption, ignore) for caption in captions]
