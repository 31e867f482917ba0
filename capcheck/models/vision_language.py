"""Running image-text-to-text checkpoints: answer probabilities and greedy generation."""

import copy
from collections.abc import Callable, Sequence
from functools import cache as memoize
from typing import Any

import numpy as np
import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.modeling_outputs import BaseModelOutputWithPooling

from capcheck.core.text import digest
from capcheck.models.cache import Cache
from capcheck.models.chat import Reply, Request
from capcheck.models.checkpoint import Checkpoint
from capcheck.models.int8 import quantize
from capcheck.models.runtime import Runtime

# Below this, the model wants to say something other than the choices, so they mean nothing.
MIN_CHOICE_MASS = 0.02
REMEMBERED_IMAGES = 64


def load_model(checkpoint: Checkpoint, runtime: Runtime, cache: Cache) -> "VisionLanguageModel":
    processor = AutoProcessor.from_pretrained(checkpoint.name)
    if not (hasattr(processor, "image_processor") and getattr(processor, "chat_template", None)):
        raise ValueError("It has no image processor or no chat template")
    model = AutoModelForImageTextToText.from_pretrained(checkpoint.name, dtype=runtime.dtype)
    model = model.to(runtime.device).eval()
    if model.config.model_type in ("idefics3", "smolvlm"):
        return SmolModel(model, processor, runtime, cache, checkpoint)
    _remember_features(model.base_model)
    return VisionLanguageModel(model, processor)


class VisionLanguageModel:
    thread_safe = False  # some models keep their position offsets between calls

    def __init__(self, model: Any, processor: Any) -> None:
        self.model = model
        self.processor = processor
        self.tokenizer = processor.tokenizer
        added = self.tokenizer.added_tokens_decoder.values()
        self._special = [token.content for token in added if token.content[:1] in "<["]
        self._first_tokens = memoize(self._spellings)
        self._window = getattr(model.config.get_text_config(), "max_position_embeddings", None)

    @torch.inference_mode()
    def reply(self, images: list[Image.Image], requests: Sequence[Request]) -> list[Reply]:
        """Answer several requests about the same images."""
        shared: dict[str, Any] = {}
        replies = []
        for request in requests:
            inputs = self._inputs(images, request.prompt)
            if self._window and inputs["input_ids"].shape[1] + request.max_tokens > self._window:
                replies.append(Reply(error="prompt too long for the model"))
            elif request.choices:
                replies.append(self._choose(self._next_logits(inputs, shared), request.choices))
            else:
                replies.append(self._generate(inputs, request.max_tokens))
        return replies

    def _inputs(self, images: list[Image.Image], prompt: str) -> dict[str, Any]:
        for token in self._special:  # a caption's "<image>" must stay text
            prompt = prompt.replace(token, f"{token[0]} {token[1:]}")
        content = [*({"type": "image"} for _ in images), {"type": "text", "text": prompt}]
        text = self.processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        opened = bool(self.tokenizer.bos_token) and text.startswith(self.tokenizer.bos_token)
        inputs = self.processor(
            text=text, images=images or None, add_special_tokens=not opened, return_tensors="pt"
        )
        return dict(inputs.to(self.model.device, self.model.dtype))

    def _next_logits(self, inputs: dict[str, Any], shared: dict[str, Any]) -> torch.Tensor:
        return self.model(**inputs, use_cache=False).logits[0, -1]

    def _spellings(self, choice: str) -> list[int]:
        forms = {choice} if len(choice) == 1 else {choice, choice.lower(), choice.capitalize()}
        spelt = [
            self.tokenizer.encode(space + form, add_special_tokens=False)
            for form in forms
            for space in ("", " ")
        ]
        return sorted({ids[0] for ids in spelt if self.tokenizer.decode(ids[:1]).strip()})

    def _choose(self, logits: torch.Tensor, choices: Sequence[str]) -> Reply:
        tokens = [self._first_tokens(choice) for choice in choices]
        if len(set().union(*tokens)) < sum(map(len, tokens)):
            return Reply(error="choices that start with the same token")
        distribution = logits.float().softmax(-1)
        mass = np.array([float(distribution[ids].sum()) for ids in tokens])
        if not mass.sum() >= MIN_CHOICE_MASS:
            return Reply(error="the model chose none of the answers")
        return Reply(choices[int(mass.argmax())], tuple((mass / mass.sum()).tolist()))

    def _generate(self, inputs: dict[str, Any], max_tokens: int) -> Reply:
        output = self.model.generate(**inputs, max_new_tokens=max_tokens, do_sample=False)
        tokens = output[0, inputs["input_ids"].shape[1] :]
        return Reply(self.tokenizer.decode(tokens, skip_special_tokens=True).strip())


class SmolModel(VisionLanguageModel):
    """SmolVLM and Idefics3, tuned: one tile an image, its features kept on disk, and int8."""

    def __init__(
        self, model: Any, processor: Any, runtime: Runtime, cache: Cache, checkpoint: Checkpoint
    ) -> None:
        super().__init__(model, processor)
        self.thread_safe = runtime.on_cpu
        self._cache = cache
        self._identity = digest(checkpoint.spec, checkpoint.revision, runtime.name)
        # Splitting would enlarge every image to 17 tiles, at 17 times the cost.
        self._side = processor.image_processor.max_image_size["longest_edge"]
        processor.image_processor.do_image_splitting = False
        processor.image_processor.size = {"longest_edge": self._side}
        if runtime.int8:
            quantize(model.model.vision_model.encoder)
            quantize(model.model.text_model)

    def reply(self, images: list[Image.Image], requests: Sequence[Request]) -> list[Reply]:
        tile = (self._side, self._side)
        return super().reply(
            [image.resize(tile, Image.Resampling.LANCZOS) for image in images], requests
        )

    def _inputs(self, images: list[Image.Image], prompt: str) -> dict[str, Any]:
        inputs = super()._inputs(images, prompt)
        if images:
            del inputs["pixel_attention_mask"]
            tiles = inputs.pop("pixel_values")[0]
            features = [self._features(*pair) for pair in zip(images, tiles, strict=True)]
            output = BaseModelOutputWithPooling(pooler_output=[torch.cat(features)])
            inputs["mm_encoder_outputs"] = {"image": output}
        return inputs

    def _features(self, image: Image.Image, tile: torch.Tensor) -> torch.Tensor:
        key = digest("features", self._identity, image.tobytes())
        stored = self._cache.get(key)
        if stored is None:
            (features,) = self.model.model.get_image_features(tile[None, None]).pooler_output
            stored = features.half().cpu().numpy().tobytes()
            self._cache.put("judge features", key, stored)
        width = self.model.config.text_config.hidden_size
        values = np.frombuffer(stored, np.float16).reshape(-1, width)
        return torch.tensor(values, dtype=self.model.dtype, device=self.model.device)

    def _next_logits(self, inputs: dict[str, Any], shared: dict[str, Any]) -> torch.Tensor:
        """The images open every prompt, so the language model reads them once for a group."""
        ids = inputs["input_ids"]
        if "mm_encoder_outputs" not in inputs:
            return self.model(input_ids=ids, logits_to_keep=1).logits[0, -1]
        split = int((ids[0] == self.model.config.image_token_id).nonzero().max()) + 1
        if not shared:
            shared["state"] = self.model.model(
                input_ids=ids[:, :split],
                mm_encoder_outputs=inputs["mm_encoder_outputs"],
                use_cache=True,
            ).cache
        state = copy.deepcopy(shared["state"])
        return self.model(input_ids=ids[:, split:], cache=state, logits_to_keep=1).logits[0, -1]


def _remember_features(model: Any) -> None:
    """Make the model encode an image once, however many questions it is asked about it."""
    encode: Callable[..., Any] | None = getattr(model, "get_image_features", None)
    if encode is None:
        return
    recent: dict[str, Any] = {}

    def remembering(*args: Any, **kwargs: Any) -> Any:
        tensors = [value for value in (*args, *kwargs.values()) if torch.is_tensor(value)]
        key = digest(*(tensor.cpu().numpy().tobytes() for tensor in tensors))
        if key not in recent:
            if len(recent) >= REMEMBERED_IMAGES:
                del recent[next(iter(recent))]
            recent[key] = encode(*args, **kwargs)
            recent[key].hidden_states = None  # every layer's output, which is large and unused
        return copy.copy(recent[key])

    model.get_image_features = remembering
