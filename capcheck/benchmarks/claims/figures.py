"""How well the probabilities, the verdicts and a repair do on labelled mentions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from capcheck.benchmarks.claims.rows import Row, list_mentions
from capcheck.benchmarks.labels import Labels
from capcheck.benchmarks.measures import bootstrap, separation, share
from capcheck.decisions.export.row_actions import RowActions
from capcheck.runs.folder import Run
from capcheck.runs.review import findings_of

BINS = 10
# A thing's share of its image.
SIZES = {"Under 1%": (0, 0.01), "1% to 10%": (0.01, 0.1), "10% or more": (0.1, np.inf)}
MARKED = pl.col("verdict") == "unsupported"


def outcomes(rows: Sequence[Row], labels: Labels, run: Run) -> pl.DataFrame:
    """Each mention with its claim, its row's status, and whether a default repair `kept` it."""
    cut = run.record.cuts.repair if run.record.cuts else None
    entries = RowActions(findings_of(run), repair=True, cut_above=cut).entries()
    left = {
        (int(entry.id), name)
        for entry in entries
        if entry.action != "dropped"
        for name, _ in labels.mentions(entry.repaired_caption or entry.caption or "")
    }
    mentions = list_mentions(rows, labels, run.claims)
    places = mentions.select("row", "name").rows()
    return mentions.with_columns(
        kept=pl.Series([place in left for place in places], dtype=pl.Boolean),
        size=pl.Series(
            [labels.size(rows[row].photo, name) for row, name in places], dtype=pl.Float64
        ),
    ).join(run.claims, on="claim_id", how="left", maintain_order="left")


def auroc_of(table: pl.DataFrame, by: str | pl.Expr) -> str | None:
    """`by` should be higher for true mentions."""
    parts = table.select("row", by, "true").drop_nulls().partition_by("row", include_key=False)
    return bootstrap([part.to_numpy().astype(float) for part in parts], separation)


def probabilities(mentions: pl.DataFrame) -> list[Any]:
    known = mentions.drop_nulls("p_false")
    p, false = known["p_false"].to_numpy(), ~known["true"].to_numpy()
    gaps = np.bincount(np.minimum(p * BINS, BINS - 1).astype(int), p - false)
    error = float(np.abs(gaps).sum() / len(p))
    return [auroc_of(known, -pl.col("p_false")), error, f"{p.mean():.1%}", f"{false.mean():.1%}"]


def verdicts(mentions: pl.DataFrame) -> list[Any]:
    """A mention that made no claim counts as not marked."""
    table = mentions.with_columns(
        marked=MARKED.fill_null(False),
        uncertain=pl.col("verdict").fill_null("unchecked") == "unchecked",
    )
    return [
        share(table.filter(true=False)["marked"].to_list()),
        share(table.filter(true=True)["marked"].to_list()),
        share((~table.filter("marked")["true"]).to_list()),
        share(table["uncertain"].to_list()),
        share((~table.filter(verdict="supported")["true"]).to_list()),
    ]


def after_repair(mentions: pl.DataFrame) -> list[Any]:
    return [share(mentions.filter(true=true)["kept"].to_list()) for true in (False, True)]


def by_size(mentions: pl.DataFrame) -> list[list[Any]]:
    """An absent thing has no size, so each size's true mentions are set against all false ones."""
    lines = []
    for title, (low, high) in SIZES.items():
        own = pl.col("size").is_between(low, high, closed="left")
        if (part := mentions.filter(own | ~pl.col("true")))["true"].any():
            auroc, error, *_ = probabilities(part)
            _, marked, precision, *_ = verdicts(part)
            lines.append([title, auroc, error, marked, precision, after_repair(part)[1]])
    return lines
