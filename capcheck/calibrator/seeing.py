"""The rule for what a model can see."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from capcheck.claims.radiology.terms import ANATOMY, FINDINGS, members, read_terms
from capcheck.core.findings import Interval
from capcheck.core.types import Claim
from capcheck.profiles.sight import Measure, Verdict, family
from capcheck.stats.separation import auroc_interval

SEES = 0.75
"""The AUROC that the lower end of the 95% interval must reach."""
BEYOND_CONTEXT = 0.6
"""The same among look-alikes, of which many show the thing unnamed. Guessing gives 0.5."""
PROMISING = 0.85
"""Where a model sees things as a rule, a concept needs only this estimate."""
MOST_UNSEEN = 0.2
"""It does so only if no more than this share of the measured concepts speak against it."""


@dataclass(frozen=True)
class Scored:
    """A model's scores for one concept or kind, on images that it was not fitted to."""

    scores: np.ndarray
    shown: np.ndarray
    units: np.ndarray
    anywhere: np.ndarray
    plausible: np.ndarray
    """The weights of the images that lack it, as any image and as a look-alike."""

    def weights(self, of_lacking: np.ndarray) -> np.ndarray:
        """A unit's images that show it weigh as one."""
        repeats = np.bincount(self.units, self.shown)[self.units]
        return np.where(self.shown, 1 / np.maximum(repeats, 1), of_lacking)

    def auroc(self, of_lacking: np.ndarray) -> Interval:
        return auroc_interval(self.scores, self.shown, self.weights(of_lacking), self.units)


@dataclass(frozen=True)
class Trial:
    shown: int
    lacking: int
    auroc: Interval
    among_alike: Interval
    needed: float
    """What `among_alike` must reach."""

    @classmethod
    def of(cls, scored: Scored, needed: float) -> "Trial":
        shown, lacking = (len(set(scored.units[side])) for side in (scored.shown, ~scored.shown))
        areas = scored.auroc(scored.anywhere), scored.auroc(scored.plausible)
        return cls(shown, lacking, *areas, needed)

    @property
    def is_proved(self) -> bool:
        return self.auroc.low >= SEES and self.among_alike.low >= self.needed

    @property
    def is_promising(self) -> bool:
        return self.auroc.estimate >= PROMISING and self.among_alike.estimate >= self.needed

    def measure(self, seen: bool) -> Measure:
        verdict: Verdict = "seen" if seen else "too few"
        if not seen and self.auroc.estimate < SEES:
            verdict = "blind"
        elif not seen and self.among_alike.estimate < self.needed:
            verdict = "confounded"
        figures = {
            name: getattr(self, name) for name in ("shown", "lacking", "auroc", "among_alike")
        }
        return Measure(**figures, verdict=verdict)


def needed_among_alike(claim: Claim, is_exact: bool, reports: bool) -> float:
    """An effusion goes with a chest, so a model that knows chests seems to know effusions.

    Labels and reports list what is there, so their look-alikes are a fair test, and get the full
    bar. Anatomy gets none: it is the surroundings, and a slice that looks like the liver's has one.
    """
    if reports and claim.concept in _anatomy():
        return 0
    is_listed = family(claim.kind) == "object" and (is_exact or reports)
    return SEES if is_listed else BEYOND_CONTEXT


def decide(
    concepts: Mapping[Claim, Trial], kinds: Mapping[str, Trial], reports: bool
) -> tuple[dict[Claim, Measure], dict[str, Measure]]:
    """A kind is seen as a rule if it is so as a whole, and few of its own concepts fail.

    One finding or sequence says nothing of another, so in radiology each must be measured.
    """
    usual = {}
    for kind, trial in kinds.items():
        own = [one.is_promising or one.is_proved for c, one in concepts.items() if c.kind == kind]
        is_even = own.count(False) <= MOST_UNSEEN * len(own)
        usual[kind] = (
            trial.is_proved and is_even and not (reports and kind in ("object", "setting"))
        )
    return (
        {
            claim: one.measure(one.is_proved or (one.is_promising and usual.get(claim.kind, False)))
            for claim, one in concepts.items()
        },
        {kind: trial.measure(usual[kind]) for kind, trial in kinds.items()},
    )


def keeps_probe(claim: Claim, measure: Measure) -> bool:
    """One that is not proved may still find a trigger, but a report never hints at a finding."""
    is_finding = any(
        term.has(*FINDINGS) for term in read_terms(claim.concept, 0, len(claim.concept))
    )
    return measure.verdict == "seen" or (measure.verdict == "too few" and not is_finding)


@cache
def _anatomy() -> frozenset[str]:
    return frozenset(name for role in ANATOMY for name in members(role))
