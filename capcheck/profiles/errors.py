"""How often a detector and a witness err, by how doubtful the claim is, and measuring that."""

from functools import lru_cache
from typing import Annotated, Self

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from capcheck.profiles.part import Part
from capcheck.stats.false_rates import Model
from capcheck.stats.outcomes import Counts, Outcomes, fit_outcomes

# Where measured rates divide the claims by `p_false`, and the answers by their probability.
DOUBTS = (0.2, 0.35, 0.5, 0.7)
ANSWERS = (0.8, 0.5, 0.2, 0.05, 0.01, 0.003)
# The same for calibrated probabilities, which are never so sure.
CALIBRATED_ANSWERS = (0.8, 0.65, 0.5, 0.35, 0.25, 0.15)
# Measuring takes this many answers on true claims, and as many on false ones.
FEWEST_MEASURED = 30
# A witness must deny this share more of the false claims than of the true ones.
LEAST_TELLING = 0.1
# Even the tersest captions are taken to name this share of the hidden things.
TERSEST = 0.2

Shares = tuple[Annotated[float, Field(gt=0, le=1)], ...]
Spread = Annotated[float, Field(ge=0)]


class Behaviour(Part):
    """What the models make of a typical thing's true claims, or of its false ones."""

    doubted: float = Field(gt=0, lt=1)
    """The share of the claims whose `p_false` lies past the first band."""
    answers: tuple[Shares, ...]
    """For each band, the shares of the witness's answers, from its surest yes to its surest no."""
    spreads: tuple[Spread, Spread]
    """How the log odds of these two differ from thing to thing, as standard deviations."""
    correlation: float = Field(gt=-1, lt=1)
    """How far a thing that is hard for the detector is hard for the witness too."""

    @classmethod
    def of(cls, outcomes: Outcomes) -> "Behaviour":
        return cls(
            doubted=round(outcomes.doubted, 4),
            answers=outcomes.answers.round(4).clip(1e-4).tolist(),
            spreads=np.round(outcomes.spreads, 2).tolist(),
            correlation=round(float(outcomes.correlation), 2),
        )

    @property
    def outcomes(self) -> Outcomes:
        return Outcomes(self.doubted, np.array(self.answers), self.spreads, self.correlation)


class Hidden(Part):
    """The mean share of images that hold a given thing, so small that both models miss it."""

    anywhere: float = Field(gt=0)
    with_trigger: float = Field(gt=0)
    """Among images of the scene where that is commonest, such as cups at a table."""
    likeness: tuple[float, float] = (0, 1)
    """How alike the images are in these two cases, as their mean cosine."""
    per_believed: float = Field(default=0, ge=0)
    """The more often a thing is plainly there, the more often it is hidden too."""

    doubted: float | None = Field(default=None, gt=0)
    """How many things were in doubt for each image, in the captions that named them all."""

    def thoroughness(self, doubted: float) -> float:
        """Captions that name fewer doubtful things than those also name fewer hidden ones."""
        return float(np.clip(doubted / self.doubted, TERSEST, 1)) if self.doubted else 1

    def expected(self, images: int, likeness: float, counts: Counts) -> float:
        """A dataset of one scene hides as much as a trigger's images do."""
        share = np.interp(likeness, self.likeness, (self.anywhere, self.with_trigger))
        return float(share * max(images, 1) + self.per_believed * counts.claims[0])


class ErrorRates(Part):
    doubts: tuple[float, ...]
    """The values of `p_false`, before any answer, at which each further band starts."""
    answers: tuple[float, ...]
    """The probabilities that the claim is true, falling, under which each further level lies."""
    true: Behaviour
    false: Behaviour
    hidden: Hidden = Hidden(anywhere=0.02, with_trigger=0.07, per_believed=0.05)
    measured: tuple[int, int] = (0, 0)
    """How many answers on true claims, and on false ones, the rates rest on."""

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        bands, levels = len(self.doubts) + 1, len(self.answers) + 1
        for own in (self.true, self.false):
            if list(map(len, own.answers)) != [levels] * bands:
                raise ValueError("error rates need a share for each band and each level")
        return self

    @property
    def model(self) -> Model:
        return _model(self)

    def count(self, doubts: np.ndarray, truths: np.ndarray) -> Counts:
        """From claims' `p_false`, and their answers, which are NaN where there is none."""
        return _count(doubts, truths, self.doubts, self.answers)

    @property
    def first_no(self) -> int:
        """The first level that is a no."""
        return max(sum(cut >= 0.5 for cut in self.answers), 1)

    @property
    def is_blind(self) -> bool:
        """Whether the witness denies doubted claims about as often when they are true."""
        true, false = (
            np.array(own.answers)[1:, self.first_no :].sum(axis=1).mean()
            for own in (self.true, self.false)
        )
        return bool(false - true < LEAST_TELLING)

    def with_any_detector(self) -> "ErrorRates":
        """The witness's yes and no, beside a detector whose bands they were not measured in."""

        def pooled(own: Behaviour, assumed: Behaviour) -> Behaviour:
            believed, *doubted = (sum(shares[self.first_no :]) for shares in own.answers)
            answers = tuple((1 - no, no) for no in (believed, sum(doubted) / len(doubted)))
            spreads = assumed.spreads[0], max(own.spreads[1], assumed.spreads[1])
            return assumed.model_copy(update={"answers": answers, "spreads": spreads})

        true, false = pooled(self.true, ASSUMED.true), pooled(self.false, ASSUMED.false)
        return ASSUMED.model_copy(update={"true": true, "false": false, "hidden": self.hidden})

    def with_blind_detector(self) -> "ErrorRates":
        """For claims that look the same to the detector whether they are true or false."""
        true, false = (
            own.model_copy(update={"doubted": 0.5, "spreads": (0, own.spreads[1])})
            for own in (self.true, self.false)
        )
        return self.model_copy(update={"true": true, "false": false})


ASSUMED = ErrorRates(
    doubts=(0.2,),
    answers=(0.5,),
    true=Behaviour(
        doubted=0.15, answers=((0.95, 0.05), (0.8, 0.2)), spreads=(2, 1), correlation=0.25
    ),
    false=Behaviour(
        doubted=0.9, answers=((0.3, 0.7), (0.05, 0.95)), spreads=(1.5, 1), correlation=0.5
    ),
)
"""For models that nobody has measured. It is what capcheck asks of them, and no model's figures."""
MISREAD = Hidden(anywhere=0.1, with_trigger=0.1, per_believed=0.25)
"""The same for a colour, a side or a number, which both models may get wrong in plain sight."""


def measure_errors(claims: pl.DataFrame, answers: tuple[float, ...] = ANSWERS) -> ErrorRates | None:
    """None if there are too few answers.

    Each row is a claim, with its `concept`, its `p_false` before any answer, whether it is `false`,
    and the witness's `answer`: the probability that it is true, or null if it was not asked. Rows
    of one concept are taken to be equally hard. Which rows are asked may depend on `p_false` alone.
    """
    known = claims.drop_nulls(["p_false", "false"])
    sides = [known.filter(pl.col("false").cast(pl.Boolean) == false) for false in (False, True)]
    answered = sides[0]["answer"].count(), sides[1]["answer"].count()
    if min(answered) < FEWEST_MEASURED:
        return None
    true, false = (_measure(own, answers) for own in sides)
    return ErrorRates(doubts=DOUBTS, answers=answers, true=true, false=false, measured=answered)


def _measure(claims: pl.DataFrame, answers: tuple[float, ...]) -> Behaviour:
    groups = claims.sort("concept").select("concept", "p_false", pl.col("answer").cast(pl.Float64))
    counts = [
        _count(own["p_false"].to_numpy(), own["answer"].to_numpy(), DOUBTS, answers)
        for own in groups.partition_by("concept")
    ]
    return Behaviour.of(fit_outcomes(counts, ASSUMED.true.spreads[1]))


def _count(
    doubts: np.ndarray, truths: np.ndarray, cuts: tuple[float, ...], answers: tuple[float, ...]
) -> Counts:
    bands, asked = np.searchsorted(cuts, doubts, "right"), ~np.isnan(truths)
    levels = np.zeros((len(cuts) + 1, len(answers) + 1))
    np.add.at(levels, (bands[asked], (truths[asked, None] < answers).sum(axis=1)), 1)
    return Counts(np.bincount(bands, minlength=len(levels)), levels)


@lru_cache(maxsize=16)
def _model(rates: ErrorRates) -> Model:
    return Model(rates.true.outcomes, rates.false.outcomes, rates.first_no, any(rates.measured))
