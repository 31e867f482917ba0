"""How strongly an image shows a thing, on one scale for every image.

A raw cosine says as much about the image as about the thing. So it is compared with the same
image's cosines to a fixed vocabulary of everyday things and places, and given in standard
deviations above their mean. The vocabulary is fixed so that no row's score depends on other rows.
"""

from collections.abc import Sequence
from functools import cache, cached_property
from importlib.resources import files

import numpy as np

from capcheck.core.progress import track
from capcheck.core.wording import with_article
from capcheck.models.encoder import Encoder

# The best region counts for twice as much as the whole image, where the encoder has regions.
REGION_WEIGHT = 2 / 3
# At this salience, true and false claims of an object are about equally common.
EVEN = 1.8
# Likeness from which two words name one thing (couch, sofa), or overlapping things (cup, mug).
SYNONYM, RELATED = 0.84, 0.7
TEXTS_PER_STEP = 64


@cache
def vocabulary() -> tuple[str, ...]:
    lines = files("capcheck.claims").joinpath("vocabulary.txt").read_text().splitlines()
    return tuple(line for line in lines if line and not line.startswith("#"))


def prompt(concept: str) -> str:
    return f"a photo of {with_article(concept)}."


class Salience:
    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder

    def embed(self, concepts: Sequence[str]) -> np.ndarray:
        return self.encoder.embed_texts([prompt(concept) for concept in concepts])

    @cached_property
    def background(self) -> np.ndarray:
        """The vocabulary's vectors."""
        words, parts = vocabulary(), []
        with track("Embedding the vocabulary", len(words)) as advance:
            for start in range(0, len(words), TEXTS_PER_STEP):
                parts.append(self.embed(words[start : start + TEXTS_PER_STEP]))
                advance(len(parts[-1]))
        return np.concatenate(parts)

    def standardize(self, views: np.ndarray) -> np.ndarray:
        """Scale (..., width) vectors so that `scaled @ (text - centre)` is a z-score."""
        flat = views.reshape(-1, views.shape[-1])
        spread = (flat @ self.background.T).std(axis=1, keepdims=True)
        return (flat / np.maximum(spread, 1e-6)).reshape(views.shape)

    @cached_property
    def centre(self) -> np.ndarray:
        return self.background.mean(axis=0)

    def direction(self, texts: np.ndarray) -> np.ndarray:
        """All texts lie close together, so they are compared by how they differ from the rest."""
        moved = texts - self.centre
        return moved / np.maximum(np.linalg.norm(moved, axis=1, keepdims=True), 1e-6)

    def likeness(self, some: Sequence[str], others: Sequence[str]) -> np.ndarray:
        """How near in meaning two lists of concepts are, up to 1."""
        return self.direction(self.embed(some)) @ self.direction(self.embed(others)).T

    def of(self, standardized: np.ndarray, texts: np.ndarray) -> np.ndarray:
        """Saliences (..., texts) from standardized (..., views, width) vectors."""
        flat = standardized.reshape(-1, standardized.shape[-1])
        z = (flat @ (texts - self.centre).T).reshape(*standardized.shape[:-1], len(texts))
        if z.shape[-2] == 1:
            return z[..., 0, :]
        return (1 - REGION_WEIGHT) * z[..., 0, :] + REGION_WEIGHT * z[..., 1:, :].max(axis=-2)
