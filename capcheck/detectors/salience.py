"""How strongly an image shows a thing, on one scale for every image.

A raw cosine says as much about the image as about the thing. So it is compared with the same
image's cosines to a fixed vocabulary of everyday things and places, and given in standard
deviations above their mean. The vocabulary is fixed so that no row's score depends on other rows.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from capcheck.core.progress import aside, track
from capcheck.core.wording import with_article
from capcheck.models.encoder import Encoder
from capcheck.profiles.profile import Profile

TEXTS_PER_STEP = 64


def prompt(concept: str, profile: Profile) -> str:
    return profile.encoder.prompt.format(with_article(concept))


class Salience:
    def __init__(self, encoder: Encoder, profile: Profile) -> None:
        self.encoder = encoder
        self.profile = profile

    def embed(self, concepts: Sequence[str]) -> np.ndarray:
        return self.encoder.embed_texts([prompt(concept, self.profile) for concept in concepts])

    @cached_property
    def background(self) -> np.ndarray:
        """The vocabulary's vectors."""
        words, parts = self.profile.vocabulary, []
        with aside(), track("Embedding the vocabulary", len(words)) as advance:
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

    def synonyms(self, some: Sequence[str], others: Sequence[str]) -> np.ndarray:
        return self.likeness(some, others) >= self.profile.encoder.synonym

    def related(self, concept: str, others: Sequence[str]) -> np.ndarray:
        return self.likeness([concept], others)[0] >= self.profile.encoder.related

    def by_view(self, standardized: np.ndarray, texts: np.ndarray) -> np.ndarray:
        """Z-scores (..., texts) from standardized (..., width) vectors."""
        flat = standardized.reshape(-1, standardized.shape[-1])
        return (flat @ (texts - self.centre).T).reshape(*standardized.shape[:-1], len(texts))

    def of(self, standardized: np.ndarray, texts: np.ndarray) -> np.ndarray:
        """Saliences (..., texts) from standardized (..., views, width) vectors."""
        z = self.by_view(standardized, texts)
        if z.shape[-2] == 1:
            return z[..., 0, :]
        weight = self.profile.encoder.region_weight
        return (1 - weight) * z[..., 0, :] + weight * z[..., 1:, :].max(axis=-2)
