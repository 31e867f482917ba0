"""Running the two towers of a CLIP- or SigLIP-family checkpoint."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from PIL import Image
from transformers import AutoModel, AutoProcessor

from capcheck.models.batching import BatchedTowers, unit
from capcheck.models.int8 import fuse, quantize
from capcheck.models.runtime import Runtime

# Regions along each side of an image. A finer grid finds no more and takes more cache.
GRID = 4
# In these, every token sees every other.
UNMASKED_TOWERS = ("clip_vision_model", "siglip_text_model", "siglip_vision_model")


class Towers(BatchedTowers):
    def __init__(self, name: str, runtime: Runtime) -> None:
        super().__init__(runtime)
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
        towers = (model.vision_model, self._image_probe), (model.text_model, self._text_probe)
        for tower, probe in towers:
            self._try_int8(tower, "encoder", partial(_convert, tower), probe)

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
        return unit(views)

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
        return unit(self._model.get_text_features(**inputs).pooler_output)


def _convert(tower: Any, encoder: Any) -> None:
    if (kind := tower.config.model_type) in UNMASKED_TOWERS:
        fuse(encoder, last_only=kind == "siglip_text_model")
    else:
        quantize(encoder)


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
