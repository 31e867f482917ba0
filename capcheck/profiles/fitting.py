"""Fitting the fusion's steps to labelled claims."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from capcheck.core.errors import CapcheckError
from capcheck.profiles.fusion import FIRST, LAST, LOG_ODDS, Step, sigmoid, term, with_company
from capcheck.stats.shift import matching_shift

# A step needs this many false claims, and as many true ones, for each of its weights.
CLAIMS_PER_WEIGHT = 5
JUDGE = "judge"

# Labelling by the judge and fitting again has settled after this many rounds.
ROUNDS = 2


def fit_steps(claims: pl.DataFrame, features: Mapping[str, Sequence[str]]) -> dict[str, Step]:
    """`features` are by source, the cheapest first. `false` is null for an unlabelled claim.

    A later source that saw too few labelled claims gets no step.
    """
    steps = {FIRST: _first_step(claims, features)}
    claims = after(claims, steps[FIRST])
    for source, names in list({**features, LAST: ("company", "claims")}.items())[1:]:
        claims = with_company(claims) if source == LAST else claims
        if step := fit_step(claims, [LOG_ODDS, *names]):
            steps[source], claims = step, after(claims, step)
    return steps


def _first_step(claims: pl.DataFrame, features: Mapping[str, Sequence[str]]) -> Step:
    """Labels cover few kinds of thing. For the others, the judge's view stands in.

    That view is a probability, on the scale that the labelled claims give it.
    """
    names = features[FIRST]
    if (step := fit_step(claims, names)) is None:
        raise CapcheckError(
            f"A fit needs {CLAIMS_PER_WEIGHT * len(names)} false mentions and as many true ones, "
            "scored by an encoder with regions. Give more captions."
        )
    for _ in range(ROUNDS if JUDGE in features else 0):
        claims = after(claims, step)
        if teacher := fit_step(claims, [LOG_ODDS, *features[JUDGE]]):
            guess = pl.when("first").then(sigmoid(teacher.log_odds))
            labelled = claims.with_columns(pl.col("false").cast(pl.Float64).fill_null(guess))
            step = fit_step(labelled, names) or step
    return step


def predict(claims: pl.DataFrame, steps: Mapping[str, Step]) -> pl.Series:
    for source, step in steps.items():
        claims = after(with_company(claims) if source == LAST else claims, step)
    return claims[LOG_ODDS]


def misfit(claims: pl.DataFrame, features: Mapping[str, Sequence[str]]) -> float | None:
    """Leave out each `captioner` in turn, and see how far its log odds must move to be right.

    Only the captions `as written` can tell that, and not those that were made for the fit.
    """
    shifts = []
    for name in claims["captioner"].unique(maintain_order=True):
        own, rest = claims.filter(captioner=name), claims.filter(pl.col("captioner") != name)
        if own["false"].any() and rest["false"].any():
            own = (
                own.with_columns(predict(own, fit_steps(rest, features)))
                .filter("as written")
                .drop_nulls("false")
            )
            share = float(own["false"].to_numpy().mean())
            shifts.append(matching_shift(own[LOG_ODDS].to_numpy(), share))
    return round(float(np.sqrt(np.mean(np.square(shifts)))), 3) if shifts else None


def after(claims: pl.DataFrame, step: Step) -> pl.DataFrame:
    earlier = [LOG_ODDS] if LOG_ODDS in step.columns else []
    return claims.with_columns(pl.coalesce(step.log_odds, *earlier).alias(LOG_ODDS))


def fit_step(claims: pl.DataFrame, names: Sequence[str]) -> Step | None:
    from sklearn.linear_model import LogisticRegression

    if not Step(bias=0, weights=dict.fromkeys(names, 0)).columns <= set(claims.columns):
        return None
    known = claims.select(*map(term, names), pl.col("false").cast(pl.Float64)).drop_nulls()
    values, false = known.select(names).to_numpy(), known["false"].to_numpy()
    if min(false.sum(), (1 - false).sum()) < CLAIMS_PER_WEIGHT * len(names):
        return None
    centre, spread = values.mean(axis=0), values.std(axis=0) + 1e-9
    # Each claim counts as false and as true, by its label's share of each.
    twice, ends = np.tile((values - centre) / spread, (2, 1)), np.repeat([1, 0], len(false))
    model = LogisticRegression().fit(twice, ends, sample_weight=np.concatenate([false, 1 - false]))
    weights = model.coef_[0] / spread
    return Step(
        bias=round(float(model.intercept_[0] - weights @ centre), 4),
        weights=dict(zip(names, weights.round(4).tolist(), strict=True)),
    )


def fit_step_at(claims: pl.DataFrame, names: Sequence[str], prior: float) -> Step | None:
    """For claims that are false at the log odds `prior`, whatever the share among these."""
    if (step := fit_step(claims, names)) is None:
        return None
    share = float(claims.filter(step.log_odds.is_not_null())["false"].to_numpy().mean())
    shift = prior - math.log(share / (1 - share))
    return step.model_copy(update={"bias": round(step.bias + shift, 4)})
