"""Figures for each group of rows, the patterns that belong to one, and the columns' ranking."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from capcheck.auditor.evidence.false_share import FalseShares, Shifts, false_claim_share
from capcheck.auditor.scan.scores import Scores
from capcheck.core.findings import Home, Pattern
from capcheck.core.groups import CAPTION_COLUMN, Group
from capcheck.profiles.fusion import LOG_ODDS, sigmoid
from capcheck.runs.groups import memberships
from capcheck.runs.ranking import distinct_claims, rank_columns
from capcheck.runs.record import RunRecord
from capcheck.stats.intervals import wilson

# A pattern belongs to a group that holds this share of its false claims.
NEARLY_ALL = 0.8
# Every pattern is tried against every column, so chance must be ruled out more firmly than once.
Z_OF_BELONGING = 3.0
# Stored probabilities have four decimals.
_SUREST = 5e-5
_KEY = ("column", "value")


def describe_groups(
    record: RunRecord, results: Scores, shares: FalseShares | None, caption_columns: Sequence[str]
) -> None:
    """Fill in the record. `shares` is None where no claim got a probability."""
    columns = ["id", "status", "image_key", "defects", "patterns", "groups"]
    rows = memberships(results.samples.select(columns))
    if rows.is_empty():
        return
    claims = results.claims
    if shares is None:
        claims = claims.with_columns(p_false=pl.lit(None, pl.Float64))
    shifts, own_prior = (shares.shifts, shares.own_prior) if shares else ((0, 0, 0), 0)
    p = pl.col("p_false").clip(_SUREST, 1 - _SUREST)
    checked = distinct_claims(claims).with_columns(
        ((p / (1 - p)).log() + own_prior).alias(LOG_ODDS)
    )
    checked = checked.with_columns(p_false=sigmoid(pl.col(LOG_ODDS) + shifts[1]))
    live = [pattern for pattern in record.patterns if pattern.status != "dismissed"]
    record.groups = _groups(rows, checked, shifts, {pattern.id for pattern in live})
    for pattern in live:
        pattern.belongs_to = _homes(pattern, rows, claims)
    if caption_columns[1:] and len(checked):
        record.ranking = rank_columns([(results.samples, checked)], caption_columns)


def _groups(
    rows: pl.DataFrame, claims: pl.DataFrame, shifts: Shifts, live: set[str]
) -> list[Group]:
    said = claims.join(rows.select(*_KEY, sample_id="id"), on="sample_id", maintain_order="left")
    said = said.group_by(_KEY).agg(LOG_ODDS, true=(1 - pl.col("p_false")).sum())
    counts = rows.group_by(_KEY, maintain_order=True).agg(
        rows=pl.len(),
        flagged=(pl.col("status") == "flagged").sum(),
        unscored=(pl.col("status") == "unscored").sum(),
    )
    defects, patterns = _tally(rows, "defects"), _tally(rows, "patterns")
    groups: dict[str, list[Group]] = defaultdict(list)
    table = counts.join(said, on=_KEY, how="left", nulls_equal=True, maintain_order="left")
    for one in table.iter_rows(named=True):
        key, checked = (one["column"], one["value"]), one["rows"] - one["unscored"]
        group = Group(
            **{name: one[name] for name in counts.columns},
            flagged_share=round(one["flagged"] / checked, 4) if checked else None,
            false_claim_share=false_claim_share(np.array(one[LOG_ODDS] or []), shifts),
            true_claims=round((one["true"] or 0) / checked, 4) if checked else None,
            defects=dict(defects[key].most_common()),
            patterns={name: size for name, size in patterns[key].most_common() if name in live},
        )
        groups[group.column].append(group)
    return [group for own in groups.values() for group in sorted(own, key=_worst_first)]


def _worst_first(group: Group) -> tuple[float, str]:
    """By the share that surely does not pass, so that a group of one bad row does not lead.

    A caption column's unscored rows are mostly its empty cells, which are no fault of its captions.
    """
    aside = group.unscored if group.column == CAPTION_COLUMN else 0
    bad = wilson(group.flagged + group.unscored - aside, group.rows - aside)
    return -bad.low, group.value or ""


def _tally(rows: pl.DataFrame, lists: str) -> dict[Any, Counter[str]]:
    counts: dict[Any, Counter[str]] = defaultdict(Counter)
    items = rows.select(*_KEY, lists).filter(pl.col(lists).list.len() > 0).explode(lists)
    for column, value, name, size in items.group_by(*_KEY, lists).len().sort(lists).iter_rows():
        counts[column, value][name] = size
    return counts


def _homes(pattern: Pattern, rows: pl.DataFrame, claims: pl.DataFrame) -> list[Home]:
    """A group that holds most of the data holds most of any pattern, which says nothing."""
    own = distinct_claims(claims.filter(pl.col("patterns").list.contains(pl.lit(pattern.id))))
    false = own.group_by(id="sample_id").agg(pl.col("p_false").max())
    total, checked = float(false["p_false"].sum()), rows.filter(pl.col("status") != "unscored")
    parts = (
        checked.join(false, on="id", how="left", maintain_order="left")
        .group_by(_KEY, maintain_order=True)
        .agg(pl.col("p_false").sum(), size=pl.len())
        .with_columns(pl.col("size") / pl.col("size").sum().over("column"))
        .filter(pl.col("p_false") >= NEARLY_ALL * total)
    )
    return [
        Home(column=column, value=value, share=round(min(held / total, 1), 4))
        for column, value, held, size in parts.iter_rows()
        if total and size < 1 and wilson(min(held, total), total, Z_OF_BELONGING).low > size
    ]
