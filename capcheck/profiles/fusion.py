"""The fitted model that turns a claim's observations into the log odds that it is false.

It is a chain of logistic regressions, one for each source. Each later step reads the log odds so
far, so a claim has a probability whichever sources have looked at it. A step's weights name the
columns of a table that has a row for each claim.
"""

import math
from functools import reduce
from operator import mul
from typing import Self

import polars as pl
from pydantic import Field, model_validator

from capcheck.profiles.part import Part

LOG_ODDS = "log odds"
EARLIER = "log odds or prior"
"""For a step that also serves the claims which no cheaper source could judge."""
FIRST, LAST = "encoder", "caption"
TIMES = " x "
"""Joins two features' names into that of their product."""

# A captioner's details are taken to be false this often. That is above the cut for `supported`, so
# evidence that says nothing leaves a claim uncertain.
PRIOR_LOG_ODDS = math.log(0.25 / 0.75)
# A short caption says little of its writer, so its other claims are joined by so many imagined
# ones, at this probability.
_COMPANY_CLAIMS, _COMPANY_PRIOR = 1.0, 0.1


class Step(Part):
    bias: float
    weights: dict[str, float]

    @property
    def columns(self) -> set[str]:
        return {root for name in self.weights for root in term(name).meta.root_names()}

    @property
    def log_odds(self) -> pl.Expr:
        """Null for a claim that lacks any of the features."""
        terms = (weight * term(name) for name, weight in self.weights.items())
        return sum(terms, pl.lit(self.bias))


class Photos(Part):
    """The mean of the profile's photos, as standardized vectors.

    Some words are somewhat like every photo. Measuring that here, and not on the audited images,
    keeps a pair's probability the same in any dataset.
    """

    whole: tuple[float, ...]
    region: tuple[float, ...]

    @model_validator(mode="after")
    def _check_widths(self) -> Self:
        if len(self.whole) != len(self.region):
            raise ValueError("whole and region must be equally long")
        return self


class KindFit(Part):
    """What the models can tell of one kind of claim. With no steps, they cannot judge it."""

    steps: dict[str, Step]
    """By source, the cheapest first."""
    auroc: float
    """Cross-validated, between true claims and their rivals."""
    claims: int


class Fusion(Part):
    photos: Photos
    steps: dict[str, Step]
    """By source, and `caption` for what the caption's other claims say of its writer."""
    misfit: float = Field(gt=0)
    """How far the log odds were out for a captioner that the fit had not seen, as an RMS."""
    mentions: int
    """How many labelled claims it was fitted on."""
    kinds: dict[str, KindFit] = Field(default_factory=dict)
    """The kinds that are not things. `steps` serves the things."""

    @model_validator(mode="after")
    def _check_first_step(self) -> Self:
        if FIRST in self.steps and LOG_ODDS in self.steps[FIRST].columns:
            raise ValueError(f"the {FIRST} step comes first, so it cannot read the {LOG_ODDS}")
        return self


def term(name: str) -> pl.Expr:
    if name == EARLIER:
        return pl.col(LOG_ODDS).fill_null(PRIOR_LOG_ODDS).alias(name)
    return reduce(mul, map(pl.col, name.split(TIMES))).alias(name)


def sigmoid(log_odds: pl.Expr) -> pl.Expr:
    return 1 / (1 + (-log_odds).exp())


def logit(probability: pl.Expr) -> pl.Expr:
    bounded = probability.clip(1e-4, 1 - 1e-4)
    return (bounded / (1 - bounded)).log()


def with_company(claims: pl.DataFrame) -> pl.DataFrame:
    """Add the features of the `caption` step. Needs `sample_id`, `first` and the log odds.

    Among twenty true claims one will look weak by chance. So a claim is likelier false among other
    doubtful ones, and less so the more sound ones stand beside it.
    """
    own = sigmoid(pl.col(LOG_ODDS))
    counted = pl.when("first").then(own)
    others = counted.count().over("sample_id") - 1
    doubts = counted.sum().over("sample_id") - own
    share = (doubts + _COMPANY_CLAIMS * _COMPANY_PRIOR) / (others + _COMPANY_CLAIMS)
    return claims.with_columns(company=logit(share), claims=others.cast(pl.Float64).log1p())
