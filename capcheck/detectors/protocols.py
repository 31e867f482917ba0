"""What the auditor asks of a detector and of a judge. Users may bring their own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from capcheck.core.types import Claim, ParsedCaption, Picture


@dataclass(frozen=True, slots=True)
class Item:
    """One readable pair, with its claims."""

    picture: Picture
    caption: str
    parsed: ParsedCaption
    reference: str | None = None

    @classmethod
    def about(cls, picture: Picture, claims: Sequence[Claim]) -> "Item":
        """For a source that looks at claims and never reads their caption."""
        return cls(picture, "", ParsedCaption("prose", (), tuple(claims)))


@dataclass(frozen=True, slots=True)
class Assessment:
    """A detector's scores for one item. Higher means better supported; None means unchecked."""

    score: float | None
    claim_scores: Sequence[float | None] = ()
    """One for each of the item's claims."""
    reason: str | None = None
    """Why `score` is None, or why it is low."""
    claim_reasons: Sequence[str | None] = ()
    """If given, one for each claim: why it is false."""
    hints: Sequence[str] = ()
    """Visible features that may have prompted an error. They are tested as triggers."""


class Detector(Protocol):
    """Scores every row in stage one.

    A detector may also have `thresholds` (`Thresholds`), without which it is calibrated;
    `info` (`ModelInfo`), which the run records; and `kinds`, the kinds of claim that it is given.
    """

    def assess(self, items: Sequence[Item]) -> Sequence[Assessment]: ...


@dataclass(frozen=True, slots=True)
class Question:
    """Does the picture show this? An absence is asked as the presence of the thing denied."""

    picture: Picture
    concept: str
    kind: str = "object"
    subject: str | None = None
    value: str | None = None

    @classmethod
    def about(cls, picture: Picture, claim: Claim) -> "Question":
        return cls(picture, claim.concept, claim.kind, claim.subject, claim.value)


@dataclass(frozen=True, slots=True)
class Answer:
    probability: float | None
    """That the picture shows it: 0 or 1 from a judge that has only yes and no. None if unknown."""
    reason: str | None = None


class Judge(Protocol):
    """Gives a second opinion on chosen claims.

    It may also have `info` and `kinds`, and `firm_below`: the probability under which its no
    counts towards confirming a pattern, 0.5 by default.
    """

    def answer(self, questions: Sequence[Question]) -> Sequence[Answer]: ...
