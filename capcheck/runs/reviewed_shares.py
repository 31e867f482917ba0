"""The false shares that a person's decisions on the run's random sample give."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import polars as pl

from capcheck.core.findings import Interval
from capcheck.runs.folder import Run
from capcheck.runs.parts import parts
from capcheck.runs.ranking import distinct_claims
from capcheck.runs.review import BROKEN, Review, among
from capcheck.runs.spill import compact
from capcheck.stats.prediction_powered import prediction_powered

# Fewer decisions give an interval too wide to be of use.
FEWEST_DECISIONS = 20


@dataclass(frozen=True)
class Share:
    interval: Interval | None
    decisions: int = 0
    """How many decisions it rests on. With none, it is the run's own estimate."""


def with_checked_claim(samples: pl.DataFrame, claims: pl.DataFrame) -> pl.DataFrame:
    """The captions that `false_share` is a share of.

    Any other has a probability only if it misfits its image, so those would all count as false.
    """
    checked = claims.drop_nulls("p_false").select(id="sample_id")
    return samples.join(checked, on="id", how="semi", maintain_order="left")


def false_share(run: Run, review: Review | None = None) -> Share:
    drawn = run.record.review_sample.samples
    if review is None or not drawn:
        return Share(run.false_share)
    own = parts(run, ["status", "defects", "p_false"], ["p_false"])
    captions = (with_checked_claim(*part) for part in own)
    return _reviewed(captions, "sample", "id", drawn, review) or Share(run.false_share)


def false_claim_share(run: Run, review: Review | None = None) -> Share:
    drawn = run.record.review_sample.claims
    if review is None or not drawn:
        return Share(run.false_claim_share)
    own = parts(run, ["id"], ["concept", "kind", "p_false", "claim_id", "verdict"])
    distinct = (distinct_claims(part.claims, "claim_id", "verdict") for part in own)
    return _reviewed(distinct, "claim", "claim_id", drawn, review) or Share(run.false_claim_share)


def _reviewed(
    tables: Iterable[pl.DataFrame],
    target: Literal["sample", "claim"],
    column: str,
    drawn: list[str],
    review: Review,
) -> Share | None:
    """Only the decisions before the first gap count: people skip the hard ones, which err most."""
    if len(review.ids(target)) < FEWEST_DECISIONS:
        return None
    found, total, size = [], 0.0, 0
    for table in tables:
        found.append(compact(table.filter(among(column, drawn))))
        total, size = total + float(table["p_false"].sum()), size + table["p_false"].count()
    # A verdict on a flag for a defect says nothing of whether the caption is true.
    spoken = among(column, [*review.ids(target, "true"), *review.ids(target, "false")])
    mute = BROKEN & ~spoken if target == "sample" else pl.lit(False)
    false = (
        pl.when(mute)
        .then(None)
        .when(review.says(target, True))
        .then(1)
        .when(review.says(target, False))
        .then(0)
    )
    order = pl.DataFrame({column: drawn}, {column: pl.String})
    sample = order.join(pl.concat(found), on=column, maintain_order="left")
    sample = sample.select("p_false", false=false)
    decided = sample.filter(pl.col("false").is_null().cum_sum() == 0)
    if len(decided) < FEWEST_DECISIONS:
        return None
    labels, predicted = decided["false"].to_numpy(), decided["p_false"].to_numpy()
    return Share(prediction_powered(labels, predicted, total / size), len(decided))
