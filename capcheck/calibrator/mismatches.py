"""True and false claims of every kind, to fit and test the reading of a claim's words on."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from capcheck.calibrator.seeing import Scored
from capcheck.calibrator.truth import MIN_UNITS, Examples, Truth
from capcheck.claims.kinds import kind_of
from capcheck.core.types import Claim

# For each true claim of a thing: images drawn where it is plausible, and drawn anywhere.
DRAWS = 2
# A rival costs the encoder a new text, and a fit of a few weights needs no more than this.
MOST_RIVALS = 400


@dataclass(frozen=True)
class Case:
    image: int
    claim: Claim
    shown: bool
    anywhere: bool = True
    plausible: bool = True
    """Which of the two tests a false claim is part of."""


def cases_by_kind(
    truth: Truth, examples: list[Examples], rng: np.random.Generator
) -> dict[str, list[Case]]:
    """A thing is moved to an image that lacks it. Any other claim gives way to a rival."""
    found: dict[str, list[Case]] = defaultdict(list)
    for claim, own in zip(truth.claims, examples, strict=True):
        cases = found[claim.kind]
        if kind_of(claim.kind).is_thing:
            cases += _moved(claim, own, rng)
        elif len(cases) < 2 * MOST_RIVALS and (rivals := kind_of(claim.kind).rivals(claim)):
            for image in own.images[own.shown].tolist():
                rival = rivals[int(rng.integers(len(rivals)))]
                cases += [Case(image, claim, True), Case(image, rival, False)]
    return {
        kind: cases
        for kind, cases in found.items()
        if truth.count(np.array([one.image for one in cases if one.shown], int)) >= 2 * MIN_UNITS
    }


def scored(cases: list[Case], scores: np.ndarray, units: np.ndarray) -> Scored:
    def column(name: str) -> np.ndarray:
        return np.array([getattr(one, name) for one in cases])

    weights = column("anywhere").astype(float), column("plausible").astype(float)
    return Scored(scores, column("shown"), units[column("image")], *weights)


def _moved(claim: Claim, own: Examples, rng: np.random.Generator) -> list[Case]:
    true, others, chances = own.images[own.shown], own.images[~own.shown], own.plausible[~own.shown]
    if not (len(true) and len(others)):
        return []
    alike = rng.choice(others, DRAWS * len(true), p=chances / chances.sum())
    return [
        *(Case(int(image), claim, True) for image in true),
        *(Case(int(image), claim, False, anywhere=False) for image in alike),
        *(
            Case(int(image), claim, False, plausible=False)
            for image in rng.choice(others, len(true))
        ),
    ]
