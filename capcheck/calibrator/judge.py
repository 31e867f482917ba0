"""Measuring a judge: on each common concept, and on a sample of all claims."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from capcheck.calibrator.mismatches import Case
from capcheck.calibrator.truth import Examples
from capcheck.claims.kinds.objects import Object
from capcheck.core.progress import track
from capcheck.core.types import Claim, Picture
from capcheck.detectors.adapters import JudgeSource
from capcheck.detectors.protocols import Item
from capcheck.profiles import fusion
from capcheck.profiles.errors import ErrorRates, measure_errors
from capcheck.profiles.profile import Trust

# A concept is asked on so many images that show it, that lack it, and that lack it but look alike.
# A judge that gets them all right then just shows that it sees.
EACH = 12
CONCEPTS_SHARE = 0.6
"""Of the budget, the most that goes to single concepts."""
SUREST_ANSWER = 1e-4


@dataclass(frozen=True)
class Plan:
    concepts: dict[Claim, list[Case]]
    kinds: dict[str, list[Case]]

    @property
    def cases(self) -> list[Case]:
        return [one for own in (*self.concepts.values(), *self.kinds.values()) for one in own]


def plan_questions(
    concepts: Mapping[Claim, Examples],
    kinds: Mapping[str, list[Case]],
    units: np.ndarray,
    budget: int,
    rng: np.random.Generator,
) -> Plan:
    """A new image costs a judge more than a new question, so all draws favour the same images."""
    lots = rng.exponential(size=len(units))

    def first(own: Examples, among: np.ndarray, weights: np.ndarray | float = 1) -> list[int]:
        images = own.images[among][np.argsort((lots[own.images] / weights)[among])]
        return images[np.sort(np.unique(units[images], return_index=True)[1])][:EACH].tolist()

    asked = {}
    for claim, own in list(concepts.items())[: int(CONCEPTS_SHARE * budget) // (3 * EACH)]:
        alike = first(own, ~own.shown, own.plausible)
        asked[claim] = [
            *(Case(image, claim, True) for image in first(own, own.shown)),
            *(Case(image, claim, False, plausible=False) for image in first(own, ~own.shown)),
            *(Case(image, claim, False, anywhere=False) for image in alike),
        ]
    left = budget - sum(map(len, asked.values()))
    # An interval narrows with images and not with questions, so each has one of each sort.
    sorts = {
        (one.image, kind, one.shown, one.anywhere, one.plausible): one
        for kind, own in kinds.items()
        for one in (own[at] for at in rng.permutation(len(own)))
    }
    rest = sorted(sorts.values(), key=lambda one: lots[one.image])
    return Plan(
        asked, {kind: [one for one in rest[:left] if one.claim.kind == kind] for kind in kinds}
    )


def ask(
    judge: JudgeSource, cases: Sequence[Case], pictures: Sequence[Picture]
) -> dict[tuple[int, Claim], float]:
    """The probability that each image shows each concept, where the judge gave one."""
    questions = sorted(dict.fromkeys((one.image, one.claim) for one in cases), key=lambda q: q[0])
    answers: dict[tuple[int, Claim], float] = {}
    step = judge.batch_size or max(len(questions), 1)
    with track("Measuring the judge", len(questions)) as advance:
        for start in range(0, len(questions), step):
            batch = questions[start : start + step]
            items = [Item.about(pictures[image], [claim]) for image, claim in batch]
            seen = judge.observe(items)
            answers |= {batch[one.item]: one.value for one in seen if one.value is not None}
            advance(len(batch))
    return answers


def fit_trust(before: np.ndarray, answers: np.ndarray, shown: np.ndarray, unfitted: Trust) -> Trust:
    """What an answer adds to the encoder's evidence, `before`, which may know as much already."""
    from scipy.optimize import minimize
    from scipy.special import log_expit, logit

    said = logit(answers.clip(SUREST_ANSWER, 1 - SUREST_ANSWER))
    weights = min(shown.sum(), (~shown).sum()) / np.where(shown, shown.sum(), (~shown).sum())

    def loss(point: np.ndarray) -> float:
        after = before + point[0] * said + point[1]
        return float(point @ point / 2 - weights @ log_expit(np.where(shown, after, -after)))

    weight, bias = minimize(loss, [1, 0], bounds=[(0.01, None), (None, None)]).x
    return unfitted.model_copy(
        update={"weight": round(weight, 4), "offset": round(bias / weight, 4)}
    )


def measure_on_things(
    rows: Sequence[tuple[str, bool, float, float]], offset: float
) -> dict[str, ErrorRates]:
    """In a row: a concept, whether it is false, the encoder's log odds of that, the answer."""
    schema = {"concept": pl.String, "false": pl.Boolean, "odds": pl.Float64, "said": pl.Float64}
    claims = pl.DataFrame(rows, schema, orient="row").with_columns(
        p_false=fusion.sigmoid(pl.col("odds")),
        answer=fusion.sigmoid(fusion.logit(pl.col("said")) + offset),
    )
    rates = measure_errors(claims)
    return {Object.name: rates} if rates else {}
