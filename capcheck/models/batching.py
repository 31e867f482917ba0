"""Feeding an encoder's two towers, in batches that suit the runtime."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image

from capcheck.core.errors import BadImage, CapcheckError
from capcheck.core.types import Picture
from capcheck.models.runtime import Runtime, is_out_of_memory, on_each_core

# On a CPU, small batches stay in the core's cache and are the fastest.
CPU_IMAGES, CPU_TEXTS = 1, 4
GPU_IMAGES, GPU_TEXTS = 64, 256
# A tower stays in float if int8 moves a probe's vector further than this.
MIN_INT8_COSINE = 0.99
PROBE_TEXT = "a red car parked beside a small house"


class BatchedTowers(ABC):
    """A checkpoint's format implements the three abstract methods."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._largest_batch = GPU_TEXTS

    @abstractmethod
    def _pixels(self, image: Image.Image) -> Any:
        """One image as the model takes it."""

    @abstractmethod
    def _image_views(self, images: Sequence[Any]) -> np.ndarray:
        """Unit vectors, as (images, views, width)."""

    @abstractmethod
    def _text_vectors(self, texts: Sequence[str]) -> np.ndarray:
        """Unit vectors, as (texts, width)."""

    def _probe_image(self) -> Image.Image:
        return Image.effect_mandelbrot((256, 256), (-2, -1.5, 1, 1.5), 50).convert("RGB")

    def _image_probe(self) -> np.ndarray:
        return self._image_views([self._pixels(self._probe_image())])[0, 0]

    def _text_probe(self) -> np.ndarray:
        return self._text_vectors([PROBE_TEXT])[0]

    def _try_int8(
        self, owner: Any, part: str, convert: Callable[[Any], None], probe: Callable[[], np.ndarray]
    ) -> np.ndarray:
        """Prove that a tower runs, and convert its `part` if the runtime and the probe allow.

        Gives the probe's vector from before.
        """
        exact = probe()
        if not (self._runtime.int8 and hasattr(owner, part)):
            return exact
        original = getattr(owner, part)
        same_weights = {id(weight): weight for weight in original.parameters()}
        setattr(owner, part, copy.deepcopy(original, same_weights))
        convert(getattr(owner, part))
        if not float(exact @ probe()) >= MIN_INT8_COSINE:
            setattr(owner, part, original)
        return exact

    def images(self, pictures: Sequence[Picture]) -> Iterator[tuple[int, np.ndarray | BadImage]]:
        size = CPU_IMAGES if self._runtime.on_cpu else GPU_IMAGES

        def decode(start: int) -> dict[int, Any]:
            batch: dict[int, Any] = {}
            for index, picture in enumerate(pictures[start : start + size], start):
                try:
                    batch[index] = self._pixels(picture.load())
                except BadImage as error:
                    batch[index] = error
            return batch

        def encode(batch: dict[int, Any]) -> dict[int, Any]:
            good = {key: value for key, value in batch.items() if not isinstance(value, BadImage)}
            if not good:
                return batch
            views = self._in_memory(self._image_views, list(good.values()))
            return batch | dict(zip(good, views, strict=True))

        starts = range(0, len(pictures), size)
        if self._runtime.on_cpu:
            batches = on_each_core(lambda start: encode(decode(start)), starts)
        else:  # the cores decode ahead while the GPU works
            batches = map(encode, on_each_core(decode, starts))
        for batch in batches:
            yield from batch.items()

    def texts(self, texts: Sequence[str]) -> Iterator[tuple[Sequence[str], np.ndarray]]:
        size = CPU_TEXTS if self._runtime.on_cpu else GPU_TEXTS
        batches = [texts[start : start + size] for start in range(0, len(texts), size)]
        spread = on_each_core if self._runtime.on_cpu else map
        return spread(lambda batch: (batch, self._in_memory(self._text_vectors, batch)), batches)

    def _in_memory(self, run: Callable[[Any], np.ndarray], batch: Sequence[Any]) -> np.ndarray:
        """Run a batch, in smaller parts from now on if the GPU has no room for it."""
        while True:
            size = self._largest_batch
            try:
                return np.concatenate(
                    [run(batch[i : i + size]) for i in range(0, len(batch), size)]
                )
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                self._largest_batch = min(size, len(batch)) // 2
                if not self._largest_batch:
                    raise CapcheckError(
                        "The GPU has no room for the encoder. Free some of its memory, or set "
                        "CAPCHECK_RUNTIME=cpu-int8."
                    ) from error


def unit(vectors: torch.Tensor) -> np.ndarray:
    return torch.nn.functional.normalize(vectors.float(), dim=-1).cpu().numpy()
