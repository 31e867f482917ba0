"""True and false claims of every kind, to fit and test the reading of a claim's words on."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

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
    others: dict[str, list[Case]] = defaultdict(list)
    for claim, own in zip(truth.claims, examples, strict=True):
        if kind_of(claim.kind).is_thing:
            found[claim.kind] += _moved(claim, own, rng)
        else:
            others[claim.kind] += [Case(int(at), claim, True) for at in own.images[own.shown]]
    for kind, true in others.items():
        found[kind] = list(islice(_swapped(true, rng), 2 * MOST_RIVALS))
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


def _swapped(true: list[Case], rng: np.random.Generator) -> Iterator[Case]:
    """Pairs of claims trade values. Each value is then as often false as true, so a model gains
    nothing by knowing that most slices are axial."""
    waiting: dict[str | None, list[tuple[Case, dict[str | None, Claim]]]] = defaultdict(list)
    for one in (true[at] for at in rng.permutation(len(true))):
        value = one.claim.value
        rivals = {rival.value: rival for rival in kind_of(one.claim.kind).rivals(one.claim)}
        queues = [waiting[other] for other in rivals]
        if mutual := [queue for queue in queues if queue and value in queue[-1][1]]:
            partner, theirs = max(mutual, key=len).pop()
            yield from (one, Case(one.image, rivals[partner.claim.value], False))
            yield from (partner, Case(partner.image, theirs[value], False))
        else:
            waiting[value].append((one, rivals))
