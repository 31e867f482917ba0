"""How far the tuned runtime's vectors and scores lie from those of float torch."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from capcheck.auditor.scan.scores import read_scores
from capcheck.benchmarks.labels import Labels
from capcheck.benchmarks.speed.trials import VECTORS, Pair
from capcheck.claims.kinds import columns
from capcheck.stats.metrics import auroc


def fidelity(
    tuned: Path, exact: Path, pairs: Sequence[Pair], labels: Labels | None
) -> dict[str, float | None]:
    """`tuned` and `exact` are the folders of two scans of the same pairs."""
    figures: dict[str, float | None] = {}
    with np.load(tuned / VECTORS) as first, np.load(exact / VECTORS) as second:
        for name in ("images", "texts"):
            lengths = np.linalg.norm(first[name], axis=1) * np.linalg.norm(second[name], axis=1)
            cosines = (first[name] * second[name]).sum(axis=1) / lengths
            figures[f"Mean cosine of {name}"] = float(cosines.mean())
            figures[f"Lowest cosine of {name}"] = float(cosines.min())
    claims = read_scores(tuned).claims.with_columns(exact=read_scores(exact).claims["score"])
    claims = claims.drop_nulls(["score", "exact"])
    gap = (pl.col("score") - pl.col("exact")).abs().mean()
    figures["Mean change in a claim's score"] = claims.select(gap).item()
    if labels:
        objects = claims.filter(columns.is_thing())
        rows = objects.select("sample_id", "concept").rows()
        truth = [_is_true(concept, pairs[int(row)], labels) for row, concept in rows]
        objects = objects.with_columns(true=pl.Series(truth, dtype=pl.Boolean))
        true, false = objects.filter(true=True), objects.filter(true=False)
        figures["Labelled claims"] = len(true) + len(false)
        for name, column in (("tuned", "score"), ("float", "exact")):
            scores = true[column].to_numpy(), false[column].to_numpy()
            figures[f"Claim AUROC, {name}"] = auroc(*scores) if all(map(len, scores)) else None
    return figures


def _is_true(concept: str, pair: Pair, labels: Labels) -> bool | None:
    name, shown = labels.class_of(concept), labels.of(pair.source)
    return None if name is None or shown is None else name in shown
