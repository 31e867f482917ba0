"""Ranked results with labels from several sources, and the figures that labels give."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from capcheck.benchmarks.runner import figures
from capcheck.benchmarks.runner.figures import Figure
from capcheck.core.findings import Interval
from capcheck.stats import metrics

T2I, I2T = DIRECTIONS = ("text to image", "image to text")
STRICT = "annotations"
CORRECT, INCORRECT = "correct", "incorrect"
ERROR_TYPES = ("subject incorrect", "verb incorrect", "object incorrect")
RESAMPLES = 1000


@dataclass(frozen=True)
class Ranking:
    """One query's top results. An image goes by its name, and a caption by its text."""

    model: str
    direction: str
    query: str
    results: Sequence[str]
    labels: dict[str, Sequence[str | None]]
    """For each source, a label for each result. A plain "incorrect" names no type of error."""
    first_annotated: int | None = None
    """The rank, in the whole pool, of the first result that is annotated for the query."""
    errors: dict[str, list[str]] = field(default_factory=dict)
    """For each judge, the errors that left results with no label."""

    def pairs(self) -> list[tuple[str, str]]:
        """Each result as an image and a caption."""
        return [(self.query, r) if self.direction == I2T else (r, self.query) for r in self.results]


def sources(rankings: Sequence[Ranking]) -> list[str]:
    return list(dict.fromkeys(source for ranking in rankings for source in ranking.labels))


def judged_figures(rankings: Sequence[Ranking], source: str) -> Iterator[Figure]:
    """A query with a gap among its first K labels is left out at K, and counted."""
    labelled = [ranking for ranking in rankings if source in ranking.labels]
    top_k = max(len(ranking.results) for ranking in labelled)
    measures: dict[str, tuple[int, Callable[[list[bool]], float]]]
    measures = {"Success@1": (1, any), f"Success@{top_k}": (top_k, any)}
    if top_k > 1:
        measures[f"Precision@{top_k}"] = top_k, lambda hits: sum(hits) / len(hits)
        measures[f"MRR@{top_k}"] = (
            top_k,
            lambda hits: 1 / (hits.index(True) + 1) if any(hits) else 0,
        )
    for name, (k, measure) in measures.items():
        whole = [r.labels[source][:k] for r in labelled if None not in r.labels[source][:k]]
        gaps = [r.errors.get(source) for r in labelled if None in r.labels[source][:k]]
        errors = [found[0] for found in gaps if found]
        yield Figure(
            model=labelled[0].model,
            name=f"{name}, by {source}",
            value=figures.share(measure([label == CORRECT for label in top]) for top in whole),
            unit="number" if name.startswith("MRR") else "share",
            items=len(whole),
            questions=sum(map(len, whole)),
            misses=len(gaps) - len(errors),
            errors=len(errors),
            reason=None if whole else next(iter(errors), "every query has a result with no label"),
        )


def error_figures(rankings: Sequence[Ranking], source: str) -> Iterator[Figure]:
    """Each type's share of a query's labelled results, averaged over the queries."""
    tallies = [Counter(filter(None, ranking.labels.get(source, ()))) for ranking in rankings]
    tallies = [tally for tally in tallies if tally]
    if not any(tally[label] for tally in tallies for label in ERROR_TYPES):
        return
    for label in (*ERROR_TYPES, INCORRECT):
        if label != INCORRECT or any(tally[label] for tally in tallies):
            yield Figure(
                model=rankings[0].model,
                name=f"{label}, by {source}",
                value=figures.share(tally[label] / tally.total() for tally in tallies),
                items=len(tallies),
                questions=sum(tally.total() for tally in tallies),
            )


def agreement_figures(rankings: Sequence[Ranking]) -> Iterator[Figure]:
    """Kappa for each two sources: on correct or not, and on the four labels if both give them."""
    typed = {s for r in rankings for s, found in r.labels.items() if set(found) & set(ERROR_TYPES)}
    for first, second in combinations(sources(rankings), 2):
        both = [r for r in rankings if first in r.labels and second in r.labels]
        scales = {"": {CORRECT: 0} | dict.fromkeys((INCORRECT, *ERROR_TYPES), 1)}
        if {first, second} <= typed:
            scales[", four labels"] = {
                label: at for at, label in enumerate((CORRECT, *ERROR_TYPES))
            }
        for suffix, scale in scales.items():
            tables = np.zeros((len(both), 4, 4))
            for table, ranking in zip(tables, both, strict=True):
                for one, other in zip(ranking.labels[first], ranking.labels[second], strict=True):
                    if one in scale and other in scale:
                        table[scale[one], scale[other]] += 1
            if len(tables := tables[tables.any(axis=(1, 2))]):
                value = kappa(tables)
                yield Figure(
                    model=rankings[0].model,
                    name=f"{first} and {second}{suffix}",
                    value=value,
                    unit="number",
                    items=len(tables),
                    questions=int(tables.sum()),
                    chance=0,
                    reason=None if value else "kappa is undefined when every label is the same",
                )


def kappa(tables: np.ndarray) -> Interval | None:
    """Cohen's kappa from a confusion matrix for each query, with a bootstrap over the queries."""
    count = len(tables)
    draws = np.random.default_rng(0).multinomial(count, [1 / count] * count, RESAMPLES)
    kappas = metrics.kappas(np.tensordot(np.vstack([np.ones(count), draws]), tables, 1))
    if np.isnan(whole := kappas[0]):
        return None
    low, high = np.nanquantile(kappas, [0.025, 0.975]) if count > 1 else (-1, 1)
    return Interval(low=min(low, whole), estimate=whole, high=max(high, whole))
