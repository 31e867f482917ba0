"""Running the two towers of a CLIP- or SigLIP-family checkpoint."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from transformers import AutoModel, AutoProcessor

from capcheck.core.errors import BadImage, CapcheckError
from capcheck.core.types import Picture
from capcheck.models.int8 import quantize
from capcheck.models.runtime import Runtime, is_out_of_memory, on_each_core

# On a CPU, small batches stay in the core's cache and are the fastest.
CPU_IMAGES, CPU_TEXTS = 1, 4
GPU_IMAGES, GPU_TEXTS = 64, 256
# A tower stays in float if int8 moves a probe's vector further than this.
MIN_INT8_COSINE = 0.99
# Regions along each side of an image. A finer grid finds no more and takes more cache.
GRID = 4
PROBE_TEXT = "a red car parked beside a small house"


class Towers:
    def __init__(self, name: str, runtime: Runtime) -> None:
        self._runtime = runtime
        self._processor = AutoProcessor.from_pretrained(name)
        model = AutoModel.from_pretrained(name, dtype=runtime.dtype)
        if not (hasattr(model, "get_image_features") and hasattr(model, "get_text_features")):
            raise ValueError(f"A {model.config.model_type} model has no image and text towers")
        self._model = model.to(runtime.device).eval()
        self._siglip = model.config.model_type.startswith("siglip")
        self._window = min(
            model.config.text_config.max_position_embeddings,
            self._processor.tokenizer.model_max_length,
        )
        self._largest_batch = GPU_TEXTS
        probe = Image.effect_mandelbrot((256, 256), (-2, -1.5, 1, 1.5), 50).convert("RGB")
        self._tune(model.vision_model, lambda: self._image_views([self._pixels(probe)])[0, 0])
        self._tune(model.text_model, lambda: self._text_vectors([PROBE_TEXT])[0])
        if self._siglip:
            model.text_model.encoder.layers[-1].mlp.register_forward_pre_hook(_last_position)

    def _tune(self, tower: Any, probe: Callable[[], np.ndarray]) -> None:
        exact = probe()
        if not (self._runtime.int8 and hasattr(tower, "encoder")):
            return
        original = tower.encoder
        same_weights = {id(weight): weight for weight in original.parameters()}
        tower.encoder = copy.deepcopy(original, same_weights)
        quantize(tower.encoder)
        if not float(exact @ probe()) >= MIN_INT8_COSINE:
            tower.encoder = original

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

    def _pixels(self, image: Image.Image) -> dict[str, torch.Tensor]:
        return dict(self._processor.image_processor(images=[image], return_tensors="pt"))

    def _to_device(self, tensor: torch.Tensor) -> torch.Tensor:
        dtype = self._model.dtype if tensor.is_floating_point() else None
        return tensor.to(self._runtime.device, dtype)

    @torch.inference_mode()
    def _image_views(self, images: Sequence[dict[str, torch.Tensor]]) -> np.ndarray:
        inputs = {name: torch.cat([image[name] for image in images]) for name in images[0]}
        output = self._model.get_image_features(
            **{name: self._to_device(value) for name, value in inputs.items()}
        )
        views = output.pooler_output[:, None]
        if self._model.config.model_type == "siglip":
            regions = _pool_regions(self._model.vision_model.head, output.last_hidden_state)
            views = torch.cat([views, regions], dim=1)
        return _unit(views)

    @torch.inference_mode()
    def _text_vectors(self, texts: Sequence[str]) -> np.ndarray:
        # SigLIP reads its vector from the last position and attends to the padding, so it needs
        # the full window and no mask. Anything else gives plausible, wrong scores.
        tokens = self._processor.tokenizer(
            [text.encode(errors="replace").decode() for text in texts],
            padding="max_length" if self._siglip else True,
            max_length=self._window,
            truncation=True,
            return_tensors="pt",
        )
        names = ["input_ids"] if self._siglip else list(tokens)
        inputs = {name: self._to_device(tokens[name]) for name in names}
        return _unit(self._model.get_text_features(**inputs).pooler_output)


def _last_position(module: Any, inputs: tuple[torch.Tensor]) -> tuple[torch.Tensor]:
    """SigLIP reads a text's vector from its last position, so the last layer needs no other."""
    return (inputs[0][:, -1:],)


def _pool_regions(head: Any, patches: torch.Tensor) -> torch.Tensor:
    """Run SigLIP's pooling head on each cell of a grid, for next to no cost.

    A small object barely moves the whole image's vector, but it dominates its own cell's.
    """
    side = math.isqrt(patches.shape[1])
    cell = math.ceil(side / GRID)
    starts = torch.linspace(0, side - cell, GRID).round()[:, None]
    bands = (torch.arange(side) >= starts) & (torch.arange(side) < starts + cell)
    inside = (bands[:, None, :, None] & bands[None, :, None, :]).reshape(GRID**2, side**2)
    probes = head.probe.expand(len(patches), GRID**2, -1)
    outside = ~inside.to(patches.device)
    pooled, _ = head.attention(probes, patches, patches, attn_mask=outside, need_weights=False)
    return pooled + head.mlp(head.layernorm(pooled))


def _unit(vectors: torch.Tensor) -> np.ndarray:
    return torch.nn.functional.normalize(vectors.float(), dim=-1).cpu().numpy()
