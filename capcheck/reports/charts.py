"""The figures behind the page's charts. Each is taken over all of the run's rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from capcheck.claims.kinds.columns import label
from capcheck.reports.selection import ranked_causes
from capcheck.runs.folder import Run

STATUSES = ("flagged", "passed", "unscored")
BINS = 36
MOST_CLAIMS = 10
MOST_CAUSES = 8


@dataclass(frozen=True)
class Histogram:
    edges: list[float]
    bins: list[dict[str, int]]
    """Rows by status."""
    tallest: int
    threshold: float | None

    def place(self, score: float) -> float:
        """In percent of the width."""
        return round(100 * (score - self.edges[0]) / (self.edges[-1] - self.edges[0]), 2)


def histogram(run: Run) -> Histogram | None:
    scored = run.samples.select("score", "status").filter(pl.col("score").is_finite())
    if scored.is_empty():
        return None
    threshold = run.record.calibration.caption if run.record.calibration else None
    if threshold is not None and not np.isfinite(threshold):
        threshold = None
    edges = _edges(scored["score"].to_numpy(), threshold)
    counts = [np.histogram(scored.filter(status=each)["score"], edges)[0] for each in STATUSES]
    bins = [dict(zip(STATUSES, map(int, rows), strict=True)) for rows in zip(*counts, strict=True)]
    return Histogram(edges.tolist(), bins, max(sum(rows.values()) for rows in bins), threshold)


def _edges(scores: np.ndarray, threshold: float | None) -> np.ndarray:
    """One edge lies on the threshold, so that no bar straddles it."""
    anchor = scores.min() if threshold is None else threshold
    low, high = min(scores.min(), anchor), max(scores.max(), anchor)
    width = (high - low) / BINS or 1 / BINS
    first, last = np.floor((low - anchor) / width) - 1, np.ceil((high - anchor) / width) + 1
    return anchor + width * np.arange(first, last + 1)


def commonest_claims(run: Run) -> list[dict[str, Any]]:
    """Each `name` with the number of captions in which it is `flagged`, and is `made`."""
    claims = run.claims.lazy().with_columns(name=label())
    top = (
        claims.filter(verdict="unsupported")
        .group_by("name")
        .agg(flagged=pl.col("sample_id").n_unique())
        .sort("flagged", "name", descending=[True, False])
        .head(MOST_CLAIMS)
        .collect()
    )
    made = (
        claims.filter(pl.col("name").is_in(top["name"].implode()))
        .group_by("name")
        .agg(made=pl.col("sample_id").n_unique())
        .collect()
    )
    return top.join(made, on="name", maintain_order="left").to_dicts()


def unscored_causes(run: Run) -> list[tuple[str, int]]:
    causes = ranked_causes(run)
    rest = sum(rows for _, rows in causes[MOST_CAUSES:])
    return causes[:MOST_CAUSES] + ([("other causes", rest)] if rest else [])
