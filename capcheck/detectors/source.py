"""A source looks at pictures and reports observations. All of an audit's evidence comes so."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from capcheck.claims.kinds import FIRST_KINDS
from capcheck.core.types import ModelInfo, Thresholds
from capcheck.detectors.protocols import Assessment, Item, Judge
from capcheck.models.encoder import Encoder
from capcheck.profiles.profile import Profile

SCORE = "score"
"""A detector's measure of a caption or a claim. Higher means better supported."""
SHOWN = "shown"
"""A judge's measure: the probability that the picture shows the claim's concept."""
HINT = "hint"
"""Has no value. Its `reason` names a visible feature that may have prompted an error."""


class Cost(IntEnum):
    LOOKUP = 0
    """Arithmetic on vectors that the scan has cached anyway."""
    PASSES = 1
    """Further passes of a local model over each image."""
    QUESTIONS = 2
    """Each claim takes a large model's time, or money."""


class Observation(NamedTuple):
    item: int
    claim: int | None
    """An index into the item's claims. None for the caption as a whole."""
    measure: str
    value: float | None
    """None where the source looked and could not tell."""
    reason: str | None = None


class Source(ABC):
    name: str
    cost: Cost
    kinds: Collection[str] = FIRST_KINDS
    """It makes no observation of any other kind of claim."""
    features: tuple[str, ...] = ()
    """The measures that only a fitted step can read. `SCORE` and `SHOWN` need none."""
    batch_size: int | None = 32
    """How many items it likes at a time. None for as many as there are."""
    info: ModelInfo | None = None
    encodes_images = False
    """Whether it puts each picture through the audit's encoder, and reports the bad ones."""

    @abstractmethod
    def observe(self, items: Sequence[Item]) -> Iterable[Observation]: ...

    @property
    def thresholds(self) -> Thresholds | None:
        """For its scores, if it has any. Without them it is calibrated."""
        return None

    @property
    def identity(self) -> str:
        """Changes with any model or setting that could change an observation."""
        return repr((type(self).__name__, self.thresholds))


@dataclass(frozen=True)
class Toolkit:
    """What a source may be built from."""

    profile: Profile
    encoder: Encoder
    judge: Judge | None = None


def assessments(items: Sequence[Item], observations: Iterable[Observation]) -> list[Assessment]:
    """Each item's scores, reasons and hints."""
    found: dict[tuple[int, int | None], Observation] = {}
    hints: list[list[str]] = [[] for _ in items]
    for one in observations:
        if one.measure == SCORE:
            found[one.item, one.claim] = one
        elif one.measure == HINT and one.reason:
            hints[one.item].append(one.reason)
    nothing, results = Observation(0, None, SCORE, None), []
    for index, item in enumerate(items):
        whole = found.get((index, None), nothing)
        claims = [found.get((index, number), nothing) for number in range(len(item.parsed.claims))]
        if whole.value is None:
            results.append(Assessment(None, reason=whole.reason or "the detector gave no score"))
        else:
            scores, reasons = [one.value for one in claims], [one.reason for one in claims]
            results.append(Assessment(whole.value, scores, whole.reason, reasons, hints[index]))
    return results
