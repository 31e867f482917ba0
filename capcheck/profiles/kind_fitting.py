"""Fitting the steps for one kind of claim, and finding out whether the models can judge it."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from capcheck.profiles.fitting import after, fit_step_at
from capcheck.profiles.fusion import EARLIER, LOG_ODDS, PRIOR_LOG_ODDS, KindFit, Step
from capcheck.stats.metrics import auroc

FOLDS = 5
# Below this, nearly every claim would be left uncertain, and the few marks would mostly be wrong.
LEAST_AUROC = 0.75
# A dearer source is asked only if it adds this much.
LEAST_GAIN = 0.02


def fit_kind(claims: pl.DataFrame, features: Mapping[str, Sequence[str]]) -> KindFit:
    """`claims` have `false` and `photo`. `features` are by source, the cheapest first."""
    fold = pl.col("photo").rank("dense") % FOLDS
    claims = claims.with_columns(pl.lit(None, pl.Float64).alias(LOG_ODDS), fold=fold)
    steps: dict[str, Step] = {}
    best = 0.5
    for source, own in features.items():
        names = [EARLIER] * bool(steps) + [name for name in own if _varies(claims, name)]
        if names in ([], [EARLIER]) or (step := _fit(claims, names)) is None:
            continue
        folds = [
            after(claims.filter(fold=n), _fit(claims.filter(fold != n), names) or step)
            for n in range(FOLDS)
        ]
        tried = pl.concat(folds)
        seen = step.log_odds.is_not_null()
        separation = _auroc(tried.filter(seen))
        if separation >= max(LEAST_AUROC, _auroc(claims.filter(seen)) + LEAST_GAIN):
            steps[source], claims, best = step, tried, separation
        elif not steps:
            best = max(best, separation)
    return KindFit(steps=steps, auroc=round(best, 3), claims=len(claims))


def _varies(claims: pl.DataFrame, name: str) -> bool:
    return name in claims and claims[name].drop_nulls().n_unique() > 1


def _fit(claims: pl.DataFrame, names: Sequence[str]) -> Step | None:
    return fit_step_at(claims, names, PRIOR_LOG_ODDS)


def _auroc(claims: pl.DataFrame) -> float:
    known = claims.with_columns(pl.col(LOG_ODDS).fill_null(PRIOR_LOG_ODDS))
    false, true = (np.array(known.filter(false=one)[LOG_ODDS]) for one in (True, False))
    return auroc(false, true) if len(false) and len(true) else 0.5
