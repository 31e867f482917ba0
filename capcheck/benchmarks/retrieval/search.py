"""An encoder's top K in both directions, and the figures that need no judge."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Any, TypeVar

import numpy as np

from capcheck.benchmarks.retrieval.pool import Pool
from capcheck.benchmarks.retrieval.rankings import CORRECT, I2T, INCORRECT, STRICT, T2I, Ranking
from capcheck.benchmarks.runner import figures
from capcheck.benchmarks.runner.figures import Figure
from capcheck.core.findings import Interval
from capcheck.core.progress import track
from capcheck.core.text import digest
from capcheck.models.encoder import Encoder
from capcheck.stats.intervals import Z_95

BATCH = 64

T = TypeVar("T")
Vectors = dict[str, np.ndarray]


@dataclass(frozen=True)
class Embedded:
    model: str
    images: Vectors
    texts: Vectors


def embed(encoder: Encoder, pool: Pool) -> Embedded:
    """Images that turn out to be unreadable leave the pool."""
    spec, unreadable = encoder.info.spec, {}
    images: Vectors = {}
    for names in _batches(list(pool.pictures), f"Images, {spec}"):
        found = encoder.embed_images([pool.pictures[name] for name in names])
        images.update(zip(names, found.whole.copy(), strict=True))
        unreadable.update({names[index]: reason for index, reason in found.errors.items()})
    pool.drop(unreadable)
    texts: Vectors = {}
    wanted = {text for found in descriptions(pool).values() for text in found}
    for batch in _batches(sorted(wanted), f"Captions, {spec}"):
        texts.update(zip(batch, encoder.embed_texts(batch), strict=True))
    return Embedded(spec, images, texts)


def _batches(items: list[T], title: str) -> Iterator[list[T]]:
    with track(title, len(items)) as advance:
        for start in range(0, len(items), BATCH):
            yield (batch := items[start : start + BATCH])
            advance(len(batch))


def descriptions(pool: Pool) -> dict[str, list[str]]:
    captions = defaultdict(list)
    for image, caption in sorted(pool.pairs):
        captions[image].append(caption)
    return {name: captions.get(name) or pool.triplets.get(name, []) for name in pool.pictures}


@dataclass(frozen=True)
class Search:
    """One direction's queries, in a seeded order, with what is annotated for each."""

    direction: str
    relevant: dict[str, set[str]]
    candidates: list[str]

    @classmethod
    def of(cls, pool: Pool, direction: str, limit: int | None, seed: int) -> "Search":
        relevant = defaultdict(set)
        for pair in pool.pairs:
            query, result = pair if direction == I2T else pair[::-1]
            relevant[query].add(result)

        def shuffled(names: set[str], images: bool) -> list[str]:
            # By content, so that neither row order nor file names can break a tie or pick a query.
            return sorted(
                names, key=lambda n: (digest(seed, pool.pictures[n].key if images else n), n)
            )

        found = {caption for _, caption in pool.pairs} if direction == I2T else set(pool.pictures)
        queries = shuffled(set(relevant), direction == I2T)[:limit]
        return cls(direction, {q: relevant[q] for q in queries}, shuffled(found, direction == T2I))

    def rank(self, vectors: Embedded, top_k: int) -> list[Ranking]:
        sides = vectors.images, vectors.texts
        queries, candidates = sides if self.direction == I2T else sides[::-1]
        matrix = np.array([candidates[name] for name in self.candidates])
        index = {name: at for at, name in enumerate(self.candidates)}
        rankings = []
        for batch in _batches(list(self.relevant), f"Ranking, {self.direction}"):
            for query, scores in zip(batch, [queries[q] for q in batch] @ matrix.T, strict=True):
                order = np.argsort(-scores, kind="stable")
                own = np.isin(order, [index[name] for name in self.relevant[query]])
                results = [self.candidates[at] for at in order[:top_k]]
                labels = [CORRECT if hit else INCORRECT for hit in own[:top_k]]
                first = int(own.argmax()) + 1
                rankings.append(
                    Ranking(vectors.model, self.direction, query, results, {STRICT: labels}, first)
                )
        return rankings

    def by_chance(self, value: Callable[[np.ndarray], np.ndarray]) -> float:
        """The mean of a function of the first annotated result's rank, under a random order."""
        size = len(self.candidates)
        counts, queries = np.unique(list(map(len, self.relevant.values())), return_counts=True)
        ranks, means = np.arange(1, size + 1), []
        for count in counts:
            hazard = np.minimum(count / (size - ranks + 1), 1)
            first_here = hazard * np.append(1, np.cumprod(1 - hazard)[:-1])
            means.append(first_here @ value(ranks))
        return float(np.average(means, weights=queries))


def cutoffs(top_k: int) -> list[int]:
    return sorted({1, min(5, top_k), top_k})


def strict_figures(search: Search, rankings: Sequence[Ranking]) -> Iterator[Figure]:
    top_k, ranks = len(rankings[0].results), np.array([r.first_annotated for r in rankings])
    for k in cutoffs(top_k):
        chance = search.by_chance(partial(np.greater_equal, k))
        yield _figure(rankings, f"Success@{k}", figures.share((ranks <= k).tolist()), chance)
    if top_k > 1:
        precision = figures.share(r.labels[STRICT].count(CORRECT) / top_k for r in rankings)
        chance = np.mean(list(map(len, search.relevant.values()))) / len(search.candidates)
        yield _figure(rankings, f"Precision@{top_k}", precision, float(chance))
    chance = search.by_chance(lambda rank: 1 / rank)
    yield _figure(rankings, "MRR", figures.share((1 / ranks).tolist()), chance, unit="number")


def semantic_figures(
    search: Search, rankings: Sequence[Ranking], described: Mapping[str, list[str]], texts: Vectors
) -> Iterator[Figure]:
    """How close in meaning a caption is to the nearest description of the image paired with it."""

    def closeness(query: str, results: Sequence[str]) -> list[float]:
        pairs = [(query, r) if search.direction == I2T else (r, query) for r in results]
        return [
            max((float(texts[own] @ texts[caption]) for own in described[image]), default=np.nan)
            for image, caption in pairs
        ]

    found = np.array([closeness(ranking.query, ranking.results) for ranking in rankings])
    random = Random(0)
    guessed = [closeness(ranking.query, [random.choice(search.candidates)]) for ranking in rankings]
    chance = np.ma.masked_invalid(guessed).mean()
    for k in sorted({1, found.shape[1]}):
        means = np.ma.masked_invalid(found[:, :k]).mean(axis=1).compressed()
        if len(means) > 1:
            mean, reach = means.mean(), Z_95 * means.std(ddof=1) / len(means) ** 0.5
            value = Interval(low=mean - reach, estimate=mean, high=min(mean + reach, max(mean, 1)))
            known = None if chance is np.ma.masked else float(chance)
            yield _figure(
                rankings, f"Similarity@{k}", value, known, unit="number", items=len(means)
            )


def _figure(
    rankings: Sequence[Ranking],
    name: str,
    value: Interval | None,
    chance: float | None,
    **more: Any,
) -> Figure:
    fields: dict[str, Any] = {"items": len(rankings), "questions": len(rankings)} | more
    return Figure(model=rankings[0].model, name=name, value=value, chance=chance, **fields)
