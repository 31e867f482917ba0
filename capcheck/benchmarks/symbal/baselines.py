"""Two simple ways to name a recurring error, with the audit's own encoder and claim extraction."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from capcheck.claims.parsing import parse_caption
from capcheck.core.types import Picture
from capcheck.detectors.salience import Salience

Guess = tuple[str, str | None]
"""A claim and its trigger."""

GUESSES = 5
SENTENCE_CLUSTERS, IMAGE_CLUSTERS = 100, 3
LOWEST_SHARE = 0.05


def baselines(
    pictures: Sequence[Picture], captions: Sequence[str], salience: Salience, seed: int
) -> dict[str, list[Guess]]:
    images = salience.encoder.embed_images(pictures).whole
    return {
        "k-means": _k_means(images, captions, salience, seed),
        "commonest nouns": _commonest_nouns(images, captions, salience),
    }


def _k_means(
    images: np.ndarray, captions: Sequence[str], salience: Salience, seed: int
) -> list[Guess]:
    """The worst-aligned cluster of sentences is the claim, and of its images the trigger."""
    parts = [
        (row, caption[start:end])
        for row, caption in enumerate(captions)
        for start, end in parse_caption(caption).sentences
    ]
    rows, sentences = np.array([row for row, _ in parts]), [text for _, text in parts]
    vectors = salience.encoder.embed_texts(sentences)
    alignment = (vectors * images[rows]).sum(axis=1)
    guesses: list[Guess] = []
    for members in _worst_first(vectors, alignment, SENTENCE_CLUSTERS, seed)[:GUESSES]:
        worst = members[
            _worst_first(images[rows[members]], alignment[members], IMAGE_CLUSTERS, seed)[0]
        ]
        lift = images[rows[worst]].mean(axis=0) - images.mean(axis=0)
        trigger = salience.profile.vocabulary[int((salience.background @ lift).argmax())]
        guesses += [(noun, trigger) for noun in _nouns(sentences[i] for i in members)[:1]]
    return guesses


def _worst_first(
    vectors: np.ndarray, alignment: np.ndarray, count: int, seed: int
) -> list[np.ndarray]:
    from sklearn.cluster import KMeans

    count = min(count, len(np.unique(vectors, axis=0)))
    labels = KMeans(count, n_init=1, max_iter=30, random_state=seed).fit_predict(vectors)
    clusters = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    return sorted(clusters, key=lambda members: alignment[members].mean())


def _commonest_nouns(
    images: np.ndarray, captions: Sequence[str], salience: Salience
) -> list[Guess]:
    """Among the lowest whole-caption scores: a common noun, and the one most often with it."""
    scores = (salience.encoder.embed_texts(captions) * images).sum(axis=1)
    lowest = [captions[i] for i in np.argsort(scores)[: max(1, round(LOWEST_SHARE * len(scores)))]]
    guesses: list[Guess] = []
    for noun in _nouns(lowest)[:GUESSES]:
        company = _nouns(caption for caption in lowest if noun in _nouns([caption]))
        guesses.append((noun, next((other for other in company if other != noun), None)))
    return guesses


def _nouns(texts: Iterable[str]) -> list[str]:
    """Commonest first."""
    claims = [claim for text in texts for claim in parse_caption(text).claims]
    return [
        name for name, _ in Counter(c.concept for c in claims if c.kind == "object").most_common()
    ]
