"""What the auditor asks of a summarizer. Users may bring their own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from capcheck.core.findings import Pattern
from capcheck.core.types import Picture


@dataclass(frozen=True, slots=True)
class Example:
    picture: Picture
    sentence: str
    """The sentence of the caption that makes the claim."""


@dataclass(frozen=True, slots=True)
class Evidence:
    pattern: Pattern
    examples: Sequence[Example]
    """Rows in which the claim is false."""
    counter_examples: Sequence[Example]
    """Rows in which the same claim is true."""


@dataclass(frozen=True, slots=True)
class Summary:
    sentence: str | None = None
    """The error in plain words, with no numbers."""
    trigger_names: Sequence[str] = ()
    """Names for what the pictures share. The encoder re-scores each before it is used."""


class Summarizer(Protocol):
    """Puts a pattern into words. It may also have `info` (`ModelInfo`)."""

    def summarize(self, evidence: Evidence) -> Summary: ...
