"""Image-text encoders: unit vectors for images and texts, each computed once."""

from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from capcheck.core.errors import BadImage
from capcheck.core.text import digest
from capcheck.core.types import ModelInfo, Picture
from capcheck.models.cache import Cache

# Concepts recur all the time, so the most recent texts also stay in memory.
TEXTS_IN_MEMORY = 20_000


@dataclass(frozen=True)
class ImageVectors:
    views: np.ndarray
    """(images, views, width): the whole image, then any regions of it. Zero for a bad image."""
    errors: dict[int, str]
    """Why each bad image could not be read, by index."""

    @property
    def whole(self) -> np.ndarray:
        return self.views[:, 0]


class Encoder(ABC):
    """A back end implements the two `_encode` methods. This class caches around them."""

    def __init__(self, info: ModelInfo, cache: Cache) -> None:
        self.info = info
        self.cache = cache
        self.identity = digest(info.spec, str(info.revision), str(info.runtime))
        self._recent: OrderedDict[str, np.ndarray] = OrderedDict()
        self._known: Mapping[str, np.ndarray] = {}

    @abstractmethod
    def _encode_images(
        self, pictures: Sequence[Picture]
    ) -> Iterator[tuple[int, np.ndarray | BadImage]]:
        """Yield each picture's index with its (views, width) unit vectors, in any order."""

    @abstractmethod
    def _encode_texts(self, texts: Sequence[str]) -> Iterator[tuple[Sequence[str], np.ndarray]]:
        """Yield batches of the texts with their unit vectors."""

    def prepare(self) -> None:  # noqa: B027
        """Raise now, before any long work, if this model is not going to be usable."""

    def embed_images(self, pictures: Sequence[Picture]) -> ImageVectors:
        keys = [f"i{self.identity[:16]}{picture.key}" for picture in pictures]
        wanted = dict(zip(keys, pictures, strict=True))
        known = {key: self._known[one.key] for key, one in wanted.items() if one.key in self._known}
        stored = self.cache.get_many(wanted.keys() - known.keys())
        missing = {
            key: one for key, one in wanted.items() if key not in stored and key not in known
        }
        failed: dict[str, str] = {}
        if missing:
            missing_keys = list(missing)
            for index, result in self._encode_images(list(missing.values())):
                key = missing_keys[index]
                if isinstance(result, BadImage):
                    failed[key] = str(result)
                    continue
                self.info.calls += 1
                stored[key] = bytes([len(result)]) + result.astype(np.float16).tobytes()
                self.cache.put("image", key, stored[key])
        vectors = known | {
            key: np.frombuffer(value, np.float16, offset=1).reshape(value[0], -1)
            for key, value in stored.items()
        }
        blank = np.zeros_like(next(iter(vectors.values()), np.zeros((1, 1))))
        views = np.array([vectors.get(key, blank) for key in keys], np.float32)
        errors = {index: failed[key] for index, key in enumerate(keys) if key in failed}
        return ImageVectors(views.reshape(len(keys), *blank.shape), errors)

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Unit vectors, a row for each text. Case and spacing make no difference."""
        plain = [" ".join(text.lower().split()) for text in texts]
        keys = {text: self._text_key(text) for text in plain if text not in self._recent}
        stored = self.cache.get_many(keys.values())
        if missing := [text for text, key in keys.items() if key not in stored]:
            for batch, vectors in self._encode_texts(missing):
                self.info.calls += len(batch)
                values = {
                    keys[text]: vector.astype(np.float16).tobytes()
                    for text, vector in zip(batch, vectors, strict=True)
                }
                self.cache.put_many("text", values)
                stored.update(values)
        for text, key in keys.items():
            self._recent[text] = np.frombuffer(stored[key], np.float16).astype(np.float32)
        for text in plain:
            self._recent.move_to_end(text)
        result = np.array([self._recent[text] for text in plain], np.float32)
        while len(self._recent) > TEXTS_IN_MEMORY:
            self._recent.popitem(last=False)
        return result

    @contextmanager
    def knowing(self, views: Mapping[str, np.ndarray]) -> Iterator[None]:
        """Within the block these pictures, by key, need neither the model nor the cache."""
        self._known = views
        try:
            yield
        finally:
            self._known = {}

    def _text_key(self, text: str) -> str:
        return digest("text", self.identity, text)


def load_encoder(spec: str, cache: Cache) -> Encoder:
    from capcheck.models.local_encoder import LocalEncoder

    return LocalEncoder(spec, cache)
