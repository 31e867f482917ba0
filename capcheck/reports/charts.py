"""The figures behind the page's charts. Each is taken over all of the run's rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from capcheck.core.findings import Pattern
from capcheck.reports.page import readable
from capcheck.reports.selection import ranked_causes, shown_points
from capcheck.reports.words import shorten
from capcheck.runs.folder import Run

STATUSES = ("flagged", "passed", "unscored")
BINS = 36
MOST_CLAIMS = 10
MOST_CAUSES = 8
# More shapes and colours than this cannot be told apart.
MOST_SERIES = 5
# Fewer images form no groups, and leave a large empty chart.
FEWEST_POINTS = 20
MAP_WIDTH, MAP_HEIGHT, MAP_MARGIN = 1000, 520, 16
TIP_BYTES = 100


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
    """Each with the number of captions in which it is `flagged`, and in which it is `made`."""
    claims = run.claims.lazy().with_columns(
        kind=pl.when(kind="absence").then("kind").otherwise(pl.lit("object"))
    )
    top = (
        claims.filter(verdict="unsupported")
        .group_by("concept", "kind")
        .agg(flagged=pl.col("sample_id").n_unique())
        .sort("flagged", "concept", "kind", descending=[True, False, False])
        .head(MOST_CLAIMS)
        .collect()
    )
    made = (
        claims.filter(pl.col("concept").is_in(top["concept"].implode()))
        .group_by("concept", "kind")
        .agg(made=pl.col("sample_id").n_unique())
        .collect()
    )
    return top.join(made, on=["concept", "kind"], maintain_order="left").to_dicts()


def unscored_causes(run: Run) -> list[tuple[str, int]]:
    causes = ranked_causes(run)
    rest = sum(rows for _, rows in causes[MOST_CAUSES:])
    return causes[:MOST_CAUSES] + ([("other causes", rest)] if rest else [])


@dataclass(frozen=True)
class ImageMap:
    series: list[Pattern]
    points: list[dict[str, Any]]
    """A point's `group` is a status, or an index into `series`."""
    method: str
    width: int = MAP_WIDTH
    height: int = MAP_HEIGHT


def image_map(run: Run) -> ImageMap | None:
    placed = shown_points(run).select(
        "image_key", x=_spread("x", MAP_WIDTH), y=_spread("y", MAP_HEIGHT)
    )
    samples = run.samples.filter(pl.col("image_key").is_in(placed["image_key"].implode()))
    if samples.is_empty() or len(placed) < FEWEST_POINTS:
        return None
    # Without a judge nothing can be confirmed, and suspicions are all that there is to show.
    series = (run.confirmed if "judge" in run.record.models else run.patterns)[:MOST_SERIES]
    groups = [*range(len(series)), *STATUSES]
    members = [pl.col("patterns").list.contains(pattern.id) for pattern in series]
    members += [pl.col("status") == status for status in STATUSES]
    # An image with several captions is drawn by the one that has the most to show.
    rank = pl.coalesce(pl.when(member).then(index) for index, member in enumerate(members))
    worst = (
        samples.select("image_key", "caption", rank=rank)
        .sort("rank", maintain_order=True)
        .unique("image_key", keep="first")
    )
    points = placed.join(worst, on="image_key").sort("rank", "image_key", descending=True)
    return ImageMap(
        series,
        [
            {"key": key, "x": x, "y": y, "group": groups[rank], "tip": _tip(caption or "")}
            for key, x, y, caption, rank in points.rows()
        ],
        run.map_method,
    )


def _spread(axis: str, length: int) -> pl.Expr:
    values = pl.col(axis)
    share = ((values - values.min()) / (values.max() - values.min())).fill_nan(0.5)
    return (MAP_MARGIN + share * (length - 2 * MAP_MARGIN)).round().cast(pl.Int32)


def _tip(caption: str) -> str:
    text = readable(caption[: TIP_BYTES + 1])
    return shorten(text, len(text.encode()[:TIP_BYTES].decode(errors="ignore")))
