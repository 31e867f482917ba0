"""The figures behind the page's charts. Each is taken over all of the run's rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from capcheck.claims.defects import NAMES
from capcheck.claims.kinds.columns import label
from capcheck.reports.findings import VERDICT
from capcheck.reports.selection import PARTLY_CHECKED, ranked_causes
from capcheck.runs.folder import Run
from capcheck.runs.parts import count_defects, count_rows, parts
from capcheck.runs.spill import by_key, compact
from capcheck.runs.unchecked import text_lengths, text_share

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
    score = pl.col("score")
    ends = pl.concat(
        run.slices("samples", score.min().append(score.max()), where=score.is_finite())
    )
    if not ends["score"].count():
        return None
    threshold = run.record.calibration.caption if run.record.calibration else None
    if threshold is not None and not np.isfinite(threshold):
        threshold = None
    edges = _edges(ends["score"].drop_nulls().to_numpy(), threshold)
    scored = run.slices("samples", "score", "status", where=score.is_finite())
    return Histogram(edges.tolist(), _bins(scored, STATUSES, edges), threshold)


def chances(run: Run) -> Histogram | None:
    """The claims' probabilities of being false. A thing that a caption names twice is one."""
    claims = (
        part.claims.filter(pl.col("p_false").is_finite())
        .unique(["sample_id", "concept", "kind"], keep="first")
        .select("p_false", VERDICT)
        for part in parts(run, ["id"], ["concept", "kind", "p_false", "verdict"])
    )
    edges = np.arange(CHANCE_BINS + 1) / CHANCE_BINS
    found = Histogram(edges.tolist(), _bins(claims, VERDICTS, edges))
    return found if found.total() else None


def _bins(
    tables: Iterable[pl.DataFrame], groups: tuple[str, ...], edges: np.ndarray
) -> list[dict[str, int]]:
    """Each table has two columns: the values, and the group of each."""
    counts = np.zeros((len(groups), len(edges) - 1), np.int64)
    for values, group in (table.get_columns() for table in tables):
        counts += [np.histogram(values.filter(group == each), edges)[0] for each in groups]
    return [dict(zip(groups, rows, strict=True)) for rows in counts.T.tolist()]


def _edges(scores: np.ndarray, threshold: float | None) -> np.ndarray:
    """One edge lies on the threshold, so that no bar straddles it."""
    anchor = scores.min() if threshold is None else threshold
    low, high = min(scores.min(), anchor), max(scores.max(), anchor)
    width = (high - low) / BINS or 1 / BINS
    first, last = np.floor((low - anchor) / width) - 1, np.ceil((high - anchor) / width) + 1
    return anchor + width * np.arange(first, last + 1)


def commonest_claims(run: Run) -> list[dict[str, Any]]:
    """Each `name` with the number of captions in which it is `flagged`, and is `made`."""
    top = pl.DataFrame()
    for counts in by_key(_claim_counts(run), "name"):
        flagged = counts.group_by("name").sum().filter(pl.col("flagged") > 0)
        top = pl.concat([top, flagged], how="diagonal")
        top = compact(top.sort("flagged", "name", descending=[True, False]).head(MOST_CLAIMS))
    return top.to_dicts()


def _claim_counts(run: Run) -> Iterator[pl.DataFrame]:
    for part in parts(run, ["id"], ["concept", "kind", "verdict"]):
        claims = part.claims.with_columns(name=label(), false=pl.col("verdict") == "unsupported")
        captions = claims.group_by("name", "sample_id").agg(pl.col("false").any())
        yield captions.group_by("name").agg(flagged=pl.col("false").sum(), made=pl.len())


def defects(run: Run) -> list[dict[str, Any]]:
    """Each defect's `name`, its `words` and its number of `rows`, the commonest first."""
    counts = count_defects(run).items()
    return [{"name": name, "words": NAMES.get(name, name), "rows": n} for name, n in counts]


def unchecked_text(run: Run) -> dict[str, float]:
    """How many `rows` were checked only in part, and the `share` of checked rows' text left out."""
    lengths = map(text_lengths, run.slices("samples", "status", "unchecked", "caption"))
    share = text_share(*map(sum, zip(*lengths, strict=True)))
    return {"rows": count_rows(run, "samples", PARTLY_CHECKED), "share": share or 0.0}


def unscored_causes(run: Run) -> list[tuple[str, int]]:
    causes = ranked_causes(run)
    rest = sum(rows for _, rows in causes[MOST_CAUSES:])
    return causes[:MOST_CAUSES] + ([("other causes", rest)] if rest else [])
