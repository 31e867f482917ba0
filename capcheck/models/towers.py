"""Running the two towers of a CLIP- or SigLIP-family checkpoint."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from PIL import Image
from transformers import AutoModel, AutoProcessor

from capcheck.models.batching import BatchedTowers, unit
from capcheck.models.int8 import fuse, quantize
from capcheck.models.merging import MergingLayers
from capcheck.models.regions import RegionHead
from capcheck.models.runtime import Runtime

# A text tower merges no tokens if that moves the probe's vector further from float than this.
MIN_MERGED_COSINE = 0.999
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
        vision, text = model.vision_model, model.text_model
        if model.config.model_type == "siglip":
            vision.head = RegionHead(vision.head)
        self._try_int8(vision, "encoder", partial(_convert, vision), self._image_probe)
        exact = self._try_int8(text, "encoder", partial(_convert, text), self._text_probe)
        for layers in text.modules():
            if isinstance(layers, MergingLayers):
                layers.merges = True
                layers.merges = float(exact @ self._text_probe()) >= MIN_MERGED_COSINE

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
        views = output.pooler_output
        return unit(views.reshape(len(views), -1, views.shape[-1]))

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
