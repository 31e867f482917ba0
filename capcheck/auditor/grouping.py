"""Figures for each group of rows, the patterns that belong to one, and the columns' ranking."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import polars as pl

from capcheck.auditor.evidence.false_share import Misfit, share_of, share_sums
from capcheck.auditor.scan.scores import Scores
from capcheck.auditor.totals import Totals
from capcheck.core.findings import Home, Pattern
from capcheck.core.groups import CAPTION_COLUMN, Group, Ranking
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
_NO_MISFIT = Misfit((0, 0, 0), pl.lit(0.0))


def group_totals(results: Scores, misfit: Misfit | None) -> Totals:
    """`misfit` is None where no claim got a probability."""
    rows = memberships(results.samples.select("id", "status", "defects", "patterns", "groups"))
    if rows.is_empty():
        return Totals({})
    checked, shifts = _checked(results, misfit), (misfit or _NO_MISFIT).shifts
    said = checked.join(rows.select(*_KEY, sample_id="id"), on="sample_id", maintain_order="left")
    said = said.group_by(_KEY).agg(share_sums([sigmoid(pl.col(LOG_ODDS) + one) for one in shifts]))
    counts = rows.group_by(_KEY, maintain_order=True).agg(
        rows=pl.len(),
        flagged=(pl.col("status") == "flagged").sum(),
        unscored=(pl.col("status") == "unscored").sum(),
    )
    table = counts.join(said, on=_KEY, how="left", nulls_equal=True, maintain_order="left")
    tables = {"groups": table.fill_null(0)}
    for lists in ("defects", "patterns"):
        items = rows.select(*_KEY, lists).filter(pl.col(lists).list.len() > 0).explode(lists)
        tables[f"groups' {lists}"] = items.group_by(*_KEY, lists).len()
    return Totals(tables | (_false_rows(results.claims, rows) if misfit else {}))


def describe_groups(record: RunRecord, totals: Totals) -> None:
    """Fill in the record."""
    if "groups" in totals.tables:
        live = [pattern for pattern in record.patterns if pattern.status != "dismissed"]
        record.groups = _groups(totals, {pattern.id for pattern in live})
        for pattern in live:
            pattern.belongs_to = _homes(pattern, totals)


def ranking_of(results: Scores, misfit: Misfit | None, columns: Sequence[str]) -> Ranking | None:
    if not columns[1:] or (checked := _checked(results, misfit)).is_empty():
        return None
    return rank_columns([(results.samples, checked)], columns)


def _checked(results: Scores, misfit: Misfit | None) -> pl.DataFrame:
    claims, p = results.claims, pl.col("p_false").clip(_SUREST, 1 - _SUREST)
    if misfit is None:
        claims, misfit = claims.with_columns(p_false=pl.lit(None, pl.Float64)), _NO_MISFIT
    log_odds = ((p / (1 - p)).log() + misfit.own_prior).alias(LOG_ODDS)
    checked = distinct_claims(claims).with_columns(log_odds)
    return checked.with_columns(p_false=sigmoid(pl.col(LOG_ODDS) + misfit.shifts[1]))


def _false_rows(claims: pl.DataFrame, rows: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """How many of each pattern's rows are expected to be false: in all, and in each group."""
    members = claims.filter(pl.col("patterns").list.len() > 0).explode("patterns")
    false = members.group_by("patterns", id="sample_id", maintain_order=True).agg(
        pl.col("p_false").max()
    )
    checked = rows.filter(pl.col("status") != "unscored").select("id", *_KEY)
    placed = checked.join(false, on="id", maintain_order="left")
    return {
        "false rows": false.group_by("patterns").agg(pl.col("p_false").sum()),
        "groups' false rows": placed.group_by("patterns", *_KEY).agg(pl.col("p_false").sum()),
    }


def _groups(totals: Totals, live: set[str]) -> list[Group]:
    defects, patterns = _tally(totals["groups' defects"]), _tally(totals["groups' patterns"])
    groups: dict[str, list[Group]] = defaultdict(list)
    for one in totals["groups"].iter_rows(named=True):
        key, checked = (one["column"], one["value"]), one["rows"] - one["unscored"]
        group = Group(
            **{name: one[name] for name in (*_KEY, "rows", "flagged", "unscored")},
            flagged_share=round(one["flagged"] / checked, 4) if checked else None,
            false_claim_share=share_of(one),
            true_claims=round((one["count"] - one["likely"]) / checked, 4) if checked else None,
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


def _tally(items: pl.DataFrame) -> dict[Any, Counter[str]]:
    counts: dict[Any, Counter[str]] = defaultdict(Counter)
    for column, value, name, size in items.sort(pl.nth(len(_KEY))).iter_rows():
        counts[column, value][name] = size
    return counts


def _homes(pattern: Pattern, totals: Totals) -> list[Home]:
    """A group that holds most of the data holds most of any pattern, which says nothing."""
    total = float(totals["false rows"].filter(patterns=pattern.id)["p_false"].sum())
    own, checked = totals["groups' false rows"], pl.col("rows") - pl.col("unscored")
    parts = (
        totals["groups"]
        .select(*_KEY, size=checked / checked.sum().over("column"))
        .join(own.filter(patterns=pattern.id), on=_KEY, nulls_equal=True, maintain_order="left")
        .filter(pl.col("p_false") >= NEARLY_ALL * total)
    )
    return [
        Home(column=column, value=value, share=round(min(held / total, 1), 4))
        for column, value, held, size in parts.select(*_KEY, "p_false", "size").iter_rows()
        if total and size < 1 and wilson(min(held, total), total, Z_OF_BELONGING).low > size
    ]
