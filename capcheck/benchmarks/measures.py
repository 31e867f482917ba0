"""What the benchmarks of the whole audit share: auditing in memory, and working out figures."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from capcheck.auditor.model_roles import Models
from capcheck.auditor.pipeline import Audit
from capcheck.auditor.settings import Settings
from capcheck.benchmarks.labels import Labels
from capcheck.core.errors import BadImage, CapcheckError
from capcheck.core.findings import Interval
from capcheck.datasets import Dataset, open_dataset
from capcheck.stats.intervals import wilson
from capcheck.stats.metrics import auroc

RESAMPLES = 400


def labelled_captions(dataset: Dataset, labels: Labels) -> dict[str, list[tuple[str, str | None]]]:
    """For each readable image that has labels, its (caption, reference) pairs."""
    found: dict[str, list[tuple[str, str | None]]] = {}
    for sample in dataset.samples():
        if sample.caption and not sample.problem and labels.of(sample.image) is not None:
            try:
                sample.read()
            except BadImage:
                continue
            found.setdefault(sample.image, []).append((sample.caption, sample.reference))
    if not found:
        raise CapcheckError(
            f"No image of {dataset.data[0]} has labels. Check --labels: they go by file name."
        )
    return found


def audit_pairs(
    pairs: Iterable[tuple[bytes, str, str | None]],
    models: Models,
    settings: Settings,
    patterns_only: bool = False,
) -> Audit:
    """The ordinary audit, which sees the pairs and nothing else. Tables gain `row`, the index."""
    compared = settings.detector == "reference"  # otherwise a reference would be a witness
    with open_dataset(pair if compared else pair[:2] for pair in pairs) as dataset:
        audit = Audit(dataset, models, settings, patterns_only, in_memory=True)
        audit.run()
    samples = audit.tables["samples"] = audit.tables["samples"].with_row_index("row")
    rows = samples.select("row", sample_id="id")
    audit.tables["claims"] = audit.tables["claims"].join(
        rows, on="sample_id", maintain_order="left"
    )
    return audit


def rows_of(audit: Audit, pattern: str) -> list[int]:
    return (
        audit.tables["samples"].filter(pl.col("patterns").list.contains(pattern))["row"].to_list()
    )


def share(hits: Sequence[bool]) -> str | None:
    if not hits:
        return None
    return f"{sum(hits)}/{len(hits)} = {percent(wilson(sum(hits), len(hits)))}"


def percent(value: Interval) -> str:
    return f"{value.estimate:.1%} [{100 * value.low:.0f}, {100 * value.high:.0f}]"


def bootstrap(groups: Sequence[Any], statistic: Callable[[list[Any]], float]) -> str | None:
    """A figure with a 95% interval from resampling whole groups, such as sets or images."""
    if not groups or np.isnan(value := statistic(list(groups))):
        return None
    draws = np.random.default_rng(0).integers(len(groups), size=(RESAMPLES, len(groups)))
    values = [statistic([groups[index] for index in draw]) for draw in draws]
    low, high = np.nanquantile(values, [0.025, 0.975])
    return f"{value:.3f} [{low:.2f}, {high:.2f}]"


def separation(groups: list[np.ndarray]) -> float:
    """AUROC over groups of (score, is true) rows."""
    scores, true = np.concatenate(groups).T
    return auroc(scores[true == 1], scores[true == 0]) if 0 < true.mean() < 1 else np.nan
