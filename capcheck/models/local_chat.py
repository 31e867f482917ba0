"""A transformers image-text-to-text model as a chat model."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from capcheck.core.errors import BadImage
from capcheck.core.text import digest
from capcheck.core.types import ModelInfo, Picture
from capcheck.models.cache import Cache
from capcheck.models.chat import ChatModel, Reply, Request
from capcheck.models.checkpoint import find_checkpoint
from capcheck.models.runtime import choose_runtime, on_each_core

if TYPE_CHECKING:
    from capcheck.models.vision_language import VisionLanguageModel


class LocalChat(ChatModel):
    """The weights are loaded only when a reply is missing from the cache."""

    def __init__(self, spec: str, cache: Cache) -> None:
        self._checkpoint = find_checkpoint(spec)
        self._runtime = choose_runtime()
        super().__init__(ModelInfo(spec, self._checkpoint.revision, self._runtime.name), cache)

    def prepare(self) -> None:
        self._checkpoint.check_once(self.cache, "chat", lambda: self._model)

    @cached_property
    def _model(self) -> VisionLanguageModel:
        with self._checkpoint.loading(
            "a transformers image-text-to-text model with a chat template"
        ):
            from transformers import AutoModelForImageTextToText

            from capcheck.models import smol, vision_language
            from capcheck.models.processors import load_processor

            name, runtime = self._checkpoint.name, self._runtime
            processor = load_processor(name)
            if not (hasattr(processor, "image_processor") and processor.chat_template):
                raise ValueError("It has no image processor or no chat template")
            model = AutoModelForImageTextToText.from_pretrained(name, dtype=runtime.dtype)
            model = model.to(runtime.device).eval()
            if model.config.model_type in smol.MODEL_TYPES:
                identity = digest(self.info.spec, self._checkpoint.revision, runtime.name)
                return smol.SmolModel(model, processor, runtime, self.cache, identity)
            features = vision_language.remember_features(model.base_model)
            return vision_language.VisionLanguageModel(model, processor, features)

    def _run(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        model = self._model
        groups: dict[tuple[Picture, ...], list[int]] = defaultdict(list)
        for index, request in enumerate(requests):
            groups[request.pictures].append(index)

        def answer(indices: list[int]) -> list[tuple[int, Reply]]:
            group = [requests[index] for index in indices]
            try:
                replies = model.reply([picture.load() for picture in group[0].pictures], group)
            except BadImage as error:
                replies = [Reply(error=str(error))] * len(group)
            return list(zip(indices, replies, strict=True))

        spread = on_each_core if model.thread_safe and len(groups) > 1 else map
        for replies in spread(answer, groups.values()):
            yield from replies
