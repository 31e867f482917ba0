"""A transformers image-text-to-text model as a chat model."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from capcheck.core.errors import BadImage
from capcheck.core.text import digest
from capcheck.core.types import ModelInfo, Picture
from capcheck.models.cache import Cache
from capcheck.models.chat import ChatModel, Reply, Request
from capcheck.models.checkpoint import find_checkpoint
from capcheck.models.runtime import choose_runtime, on_each_core

if TYPE_CHECKING:
    from capcheck.models.vision_language import Topic, VisionLanguageModel

# Enough to fill several of a GPU's batches, so that the cores can decode ahead.
GPU_REQUESTS = 128


class LocalChat(ChatModel):
    """The weights are loaded only when a reply is missing from the cache."""

    def __init__(self, spec: str, cache: Cache) -> None:
        self._checkpoint = find_checkpoint(spec)
        self._runtime = choose_runtime()
        super().__init__(ModelInfo(spec, self._checkpoint.revision, self._runtime.name), cache)
        if not self._runtime.on_cpu:
            self.batch_size = GPU_REQUESTS

    def prepare(self) -> None:
        self._checkpoint.check_once(self.cache, "chat", lambda: self._model)

    def key(self, request: Request) -> str:
        return self._runtime.versioned(super().key(request))

    @cached_property
    def _model(self) -> VisionLanguageModel:
        with self._checkpoint.loading(
            "a transformers image-text-to-text model with a chat template"
        ):
            from transformers import AutoConfig, AutoModelForImageTextToText

            from capcheck.models import smol, vision_language
            from capcheck.models.processors import load_processor

            name, runtime = self._checkpoint.name, self._runtime
            processor = load_processor(name)
            if not (hasattr(processor, "image_processor") and processor.chat_template):
                raise ValueError("It has no image processor or no chat template")
            is_smol = AutoConfig.from_pretrained(name).model_type in smol.MODEL_TYPES
            # Widening weights that are about to become int8 would only cost time and memory.
            dtype = "auto" if is_smol and runtime.int8 else runtime.dtype
            model = AutoModelForImageTextToText.from_pretrained(name, dtype=dtype)
            model = model.to(runtime.device).eval()
            if is_smol:
                identity = digest(self.info.spec, self._checkpoint.revision, runtime.name)
                return smol.SmolModel(
                    model, processor, runtime, self.cache, runtime.versioned(identity)
                )
            other = vision_language.VisionLanguageModel(model, processor, runtime)
            other.remember_features()
            return other

    def _run(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        from capcheck.models.vision_language import Topic

        model = self._model

        def look(batch: list[list[int]]) -> _Looked:
            looked = _Looked([], [], [])
            for indices in batch:
                asked = [requests[index] for index in indices]
                try:
                    images = [model.look(picture.load()) for picture in asked[0].pictures]
                except BadImage as error:
                    looked.failed.extend((index, Reply(error=str(error))) for index in indices)
                else:
                    looked.indices.extend(indices)
                    looked.topics.append(Topic(images, asked))
            return looked

        def answer(looked: _Looked) -> list[tuple[int, Reply]]:
            return [*zip(looked.indices, model.reply(looked.topics), strict=True), *looked.failed]

        batches = list(_batches(requests, model.batch_topics))
        if not self._runtime.on_cpu:  # the cores decode ahead while the GPU works
            answered: Iterator[list[tuple[int, Reply]]] = map(answer, on_each_core(look, batches))
        else:
            spread = on_each_core if model.thread_safe and len(batches) > 1 else map
            answered = spread(lambda batch: answer(look(batch)), batches)
        for replies in answered:
            yield from replies


class _Looked(NamedTuple):
    topics: list[Topic]
    indices: list[int]
    failed: list[tuple[int, Reply]]


def _batches(requests: Sequence[Request], size: int) -> Iterator[list[list[int]]]:
    """The requests' indices, by their pictures. Those in a batch are equally many of both."""
    groups: dict[tuple[Picture, ...], list[int]] = defaultdict(list)
    for index, request in enumerate(requests):
        groups[request.pictures].append(index)
    alike = defaultdict(list)
    for pictures, indices in groups.items():
        alike[len(pictures), len(indices)].append(indices)
    for some in alike.values():
        yield from (some[start : start + size] for start in range(0, len(some), size))
