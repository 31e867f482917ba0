"""A CLIP- or SigLIP-family checkpoint, in transformers' or open_clip's format, as an encoder."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from capcheck.core.errors import BadImage
from capcheck.core.types import ModelInfo, Picture
from capcheck.models.cache import Cache
from capcheck.models.checkpoint import find_checkpoint
from capcheck.models.encoder import Encoder
from capcheck.models.open_clip_checkpoint import SCHEME, OpenClipCheckpoint, find_open_clip
from capcheck.models.runtime import choose_runtime

if TYPE_CHECKING:
    from capcheck.models.batching import BatchedTowers


class LocalEncoder(Encoder):
    """The weights are loaded only when a vector is missing from the cache."""

    def __init__(self, spec: str, cache: Cache) -> None:
        self._checkpoint = (find_open_clip if spec.startswith(SCHEME) else find_checkpoint)(spec)
        self._runtime = choose_runtime()
        super().__init__(ModelInfo(spec, self._checkpoint.revision, self._runtime.name), cache)
        self.identity = self._runtime.versioned(self.identity)

    def prepare(self) -> None:
        self._checkpoint.check_once(self.cache, "encoder", lambda: self._towers)

    @cached_property
    def _towers(self) -> BatchedTowers:
        if isinstance(self._checkpoint, OpenClipCheckpoint):
            with self._checkpoint.loading("an image-text model in open_clip's format"):
                from capcheck.models.open_clip_towers import OpenClipTowers

                return OpenClipTowers(self._checkpoint, self._runtime)
        with self._checkpoint.loading("a CLIP- or SigLIP-family model in transformers' format"):
            from capcheck.models.towers import Towers

            return Towers(self._checkpoint.name, self._runtime)

    def _encode_images(
        self, pictures: Sequence[Picture]
    ) -> Iterator[tuple[int, np.ndarray | BadImage]]:
        return self._towers.images(pictures)

    def _encode_texts(self, texts: Sequence[str]) -> Iterator[tuple[Sequence[str], np.ndarray]]:
        return self._towers.texts(texts)


class LocalFinder(LocalEncoder):
    """An open-vocabulary object detector. Its views of an image are boxes, and no unit vectors."""

    @cached_property
    def _towers(self) -> BatchedTowers:
        with self._checkpoint.loading("an OWL-ViT model in transformers' format"):
            from capcheck.models.finder_towers import FinderTowers

            return FinderTowers(self._checkpoint.name, self._runtime)
