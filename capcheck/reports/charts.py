"""The figures behind the page's charts. Each is taken over all of the run's rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from capcheck.claims.defects import NAMES
from capcheck.claims.kinds.columns import label
from capcheck.reports.findings import VERDICT
from capcheck.reports.selection import PARTLY_CHECKED, ranked_causes
from capcheck.runs.folder import Run, count_defects
from capcheck.runs.unchecked import unchecked_text_share

STATUSES = ("flagged", "passed", "unscored")
VERDICTS = ("unsupported", "uncertain", "supported")
BINS = 36
CHANCE_BINS = 20
MOST_CLAIMS = 10
MOST_CAUSES = 8


@dataclass(frozen=True)
class Histogram:
    edges: list[float]
    bins: list[dict[str, int]]
    """Rows by status, or claims by verdict."""
    threshold: float | None = None

    @property
    def tallest(self) -> int:
        return max(sum(counts.values()) for counts in self.bins)

    def total(self, *groups: str) -> int:
        """Of these groups, or of all."""
        return sum(counts[group] for counts in self.bins for group in groups or counts)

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
    return Histogram(edges.tolist(), _bins(scored, STATUSES, edges), threshold)


def chances(run: Run) -> Histogram | None:
    """The claims' probabilities of being false. A thing that a caption names twice is one."""
    checked = run.claims.lazy().filter(pl.col("p_false").is_finite())
    claims = checked.unique(["sample_id", "concept", "kind"]).select("p_false", VERDICT).collect()
    edges = np.arange(CHANCE_BINS + 1) / CHANCE_BINS
    return Histogram(edges.tolist(), _bins(claims, VERDICTS, edges)) if len(claims) else None


def _bins(table: pl.DataFrame, groups: tuple[str, ...], edges: np.ndarray) -> list[dict[str, int]]:
    """`table` has two columns: the values, and the group of each."""
    values, group = table.get_columns()
    counts = [np.histogram(values.filter(group == each), edges)[0] for each in groups]
    return [dict(zip(groups, map(int, rows), strict=True)) for rows in zip(*counts, strict=True)]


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


def defects(run: Run) -> list[dict[str, Any]]:
    """Each defect's `name`, its `words` and its number of `rows`, the commonest first."""
    counts = count_defects(run.samples).items()
    return [{"name": name, "words": NAMES.get(name, name), "rows": n} for name, n in counts]


def unchecked_text(run: Run) -> dict[str, float]:
    """How many `rows` were checked only in part, and the `share` of checked rows' text left out."""
    rows = len(run.samples.filter(PARTLY_CHECKED))
    return {"rows": rows, "share": unchecked_text_share(run.samples) or 0.0}


def unscored_causes(run: Run) -> list[tuple[str, int]]:
    causes = ranked_causes(run)
    rest = sum(rows for _, rows in causes[MOST_CAUSES:])
    return causes[:MOST_CAUSES] + ([("other causes", rest)] if rest else [])
