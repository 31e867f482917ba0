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
    spared: Sequence[Picture] = ()
    """Images whose captions could have had the error, and do not make the claim."""


@dataclass(frozen=True, slots=True)
class Summary:
    sentence: str | None = None
    """Takes the place of capcheck's own sentence, unless it holds a digit."""
    trigger_names: Sequence[str] = ()
    """Names for what the pictures share. Each is tested on images that were not shown."""
    explanation: str | None = None
    """Why a captioner might err so. It is shown as the summarizer's words, as is the next."""
    prompt_line: str | None = None
    """A line to add to the captioning prompt."""


class Summarizer(Protocol):
    """Looks at a confirmed pattern. It may also have `info` (`ModelInfo`) and `most_examples`."""

    def summarize(self, evidence: Evidence) -> Summary: ...
