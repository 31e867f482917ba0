"""The batched transformers loops that a user would write without capcheck."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from transformers import AutoModel, AutoProcessor

from capcheck.benchmarks.timing import Stopwatch
from capcheck.models.runtime import Runtime

BATCH = 32
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")


class PlainLoop:
    """It uses the same device and float type as capcheck, and encodes no text twice."""

    def __init__(self, name: str, runtime: Runtime, watch: Stopwatch) -> None:
        self._processor = AutoProcessor.from_pretrained(name)
        self._model = AutoModel.from_pretrained(name, dtype=runtime.dtype).to(runtime.device).eval()
        self._siglip = self._model.config.model_type.startswith("siglip")
        self._window = self._model.config.text_config.max_position_embeddings
        self._watch = watch
        self.texts: dict[str, torch.Tensor] = {}

    def usual_texts(self, caption: str) -> list[str]:
        """The whole caption if the model's window holds it, and otherwise each sentence."""
        fits = len(self._processor.tokenizer(caption, verbose=False)["input_ids"]) <= self._window
        return [caption] if fits else _SENTENCE_END.split(caption.strip())

    def score(self, files: Sequence[Path], texts: Sequence[Sequence[str]]) -> list[list[float]]:
        scores = []
        for start in range(0, len(files), BATCH):
            own = texts[start : start + BATCH]
            with self._watch.step("images"):
                images = self._embed_images(files[start : start + BATCH])
            with self._watch.step("texts"):
                self.embed_texts([text for row in own for text in row])
            for image, row in zip(images, own, strict=True):
                scores.append([float(self.texts[text.lower()] @ image) for text in row])
        return scores

    @torch.inference_mode()
    def embed_texts(self, texts: Sequence[str]) -> None:
        new = [text for text in dict.fromkeys(map(str.lower, texts)) if text not in self.texts]
        for start in range(0, len(new), BATCH):
            batch = new[start : start + BATCH]
            tokens = self._processor.tokenizer(
                batch,
                padding="max_length" if self._siglip else True,
                max_length=self._window,
                truncation=True,
                return_tensors="pt",
            ).to(self._model.device)
            inputs = {"input_ids": tokens["input_ids"]} if self._siglip else tokens
            vectors = _unit(self._model.get_text_features(**inputs))
            self.texts.update(zip(batch, vectors, strict=True))

    @torch.inference_mode()
    def _embed_images(self, files: Sequence[Path]) -> torch.Tensor:
        images = [Image.open(file).convert("RGB") for file in files]
        inputs = self._processor.image_processor(images=images, return_tensors="pt")
        inputs = inputs.to(device=self._model.device, dtype=self._model.dtype)
        return _unit(self._model.get_image_features(**inputs))


def _unit(output: Any) -> torch.Tensor:
    return torch.nn.functional.normalize(output.pooler_output.float(), dim=-1).cpu()
