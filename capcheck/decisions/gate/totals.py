"""The sums that the gate's shares are made of, gathered part by part."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import polars as pl

from capcheck.runs.ranking import distinct_claims
from capcheck.runs.review import FLAGGED, Findings
from capcheck.runs.unchecked import text_lengths

UNSCORED = pl.col("status") == "unscored"
CLAIMLESS = (pl.col("status") == "passed") & pl.col("p_false").is_null()
KEY = ("column", "value")
GroupKey = tuple[str | None, str | None]


@dataclass
class Totals:
    """Of a run's rows, or of any group of them."""

    sums: Counter[str] = field(default_factory=Counter)
    causes: Counter[str] = field(default_factory=Counter)
    """Of the unscored rows."""
    defects: Counter[str] = field(default_factory=Counter)
    """A row that a review passed has none."""


def add_rows(totals: defaultdict[GroupKey, Totals], rows: pl.DataFrame, **more: pl.Expr) -> None:
    """`rows` are samples with the `column` and `value` of a group. `more` are summed as well."""
    summed = {"unscored": UNSCORED, "flagged": FLAGGED, **more}
    rows = rows.with_columns(**summed)
    sums = rows.group_by(KEY).agg(pl.col(*summed).sum(), rows=pl.len())
    for one in sums.iter_rows(named=True):
        totals[one.pop("column"), one.pop("value")].sums.update(one)
    cause = pl.col("reason").str.split(":").list.first()
    causes = rows.filter(UNSCORED).drop_nulls("reason").group_by(*KEY, cause).len()
    for column, value, name, size in causes.iter_rows():
        totals[column, value].causes[name] += size
    broken = rows.filter(pl.col("status") != "passed", pl.col("defects").list.len() > 0)
    defects = broken.select(*KEY, "defects").explode("defects").group_by(*KEY, "defects").len()
    for column, value, name, size in defects.iter_rows():
        totals[column, value].defects[name] += size


def unchecked_sums(found: Findings) -> dict[str, float]:
    """Each scored row counts for the share of its sentences' text that has no checked claim."""
    start, end = pl.col("sentence_start"), pl.col("sentence_end")
    claims = found.claims.drop_nulls("p_false").select(start, end, id="sample_id")
    sentences = claims.unique(["id", "sentence_start"]).collect()
    checked = found.samples.filter(~UNSCORED).select("id", "unchecked")
    partly = checked.filter(pl.col("unchecked").list.len() > 0)
    spans = partly.explode("unchecked").unnest("unchecked")
    inside = spans.join(sentences, on="id").filter(pl.col("start").is_between(start, end, "left"))
    whole = spans.join(inside, on=spans.columns, how="anti")
    seen = sentences.group_by("id").agg(seen=(end - start).sum())
    unseen = whole.group_by("id").agg(unseen=(pl.col("end") - pl.col("start")).sum())
    share = (pl.col("unseen") / (pl.col("unseen") + pl.col("seen"))).fill_null(0)
    rows = (
        checked.join(seen, on="id", how="left")
        .join(unseen, on="id", how="left")
        .select(share=pl.when(pl.col("seen").is_null()).then(1.0).otherwise(share))
    )["share"]
    left_out, characters = text_lengths(found.samples)
    return {
        "unchecked": float(rows.sum()),
        "wholly unchecked": int((rows == 1).sum()),
        "unchecked characters": left_out,
        "characters": characters,
    }


def probabilities(found: Findings) -> pl.Series:
    """Of each distinct claim that was checked."""
    return distinct_claims(found.claims)["p_false"]
