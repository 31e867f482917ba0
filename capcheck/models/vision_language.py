"""Running image-text-to-text checkpoints: answer probabilities and greedy generation."""

import copy
import inspect
from collections.abc import Callable, Sequence
from functools import cache as memoize
from functools import wraps
from typing import Any

import numpy as np
import torch
from PIL import Image

from capcheck.core.text import digest
from capcheck.models.chat import Reply, Request
from capcheck.models.runtime import is_out_of_memory
from capcheck.models.unusable import CHOSE_NONE, NO_ROOM, quoting

# Below this, the model wants to say something other than the choices, so they mean nothing.
MIN_CHOICE_MASS = 0.02
QUOTED_TOKENS = 8  # of what it wants to say, for the error
REMEMBERED_IMAGES = 64

Inputs = dict[str, Any]


class VisionLanguageModel:
    thread_safe = False  # some models keep their position offsets between calls

    def __init__(self, model: Any, processor: Any, features: dict[str, Any] | None = None) -> None:
        """`features` are those that the model remembers. They go first when memory runs out."""
        self.model = model
        self._remembered = {} if features is None else features
        self.processor = processor
        self.tokenizer = processor.tokenizer
        added = self.tokenizer.added_tokens_decoder.values()
        self._special = [token.content for token in added if token.content[:1] in "<["]
        self._first_tokens = memoize(self._spellings)
        self._window = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        switch = "enable_thinking"
        self._no_thinking = {switch: False} if switch in str(processor.chat_template) else {}
        # The logits of every position of a large image would take gigabytes.
        keep = "logits_to_keep"
        self._last_only = {keep: 1} if keep in inspect.signature(model.forward).parameters else {}

    def reply(self, images: list[Image.Image], requests: Sequence[Request]) -> list[Reply]:
        """Answer several requests about the same images, in parts if the GPU has no room."""
        crowded = bool(self._remembered)
        try:
            return self._reply(images, requests)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
        # Only out here has the error let go of the attempt's tensors.
        self._remembered.clear()
        if len(requests) == 1:
            return self.reply(images, requests) if crowded else [Reply(error=NO_ROOM)]
        half = len(requests) // 2
        return self.reply(images, requests[:half]) + self.reply(images, requests[half:])

    @torch.inference_mode()
    def _reply(self, images: list[Image.Image], requests: Sequence[Request]) -> list[Reply]:
        prompts = self._inputs(images, [self._chat(len(images), ask.prompt) for ask in requests])
        replies: dict[int, Reply] = {}
        choosing = []
        for index, (request, inputs) in enumerate(zip(requests, prompts, strict=True)):
            if self._window and inputs["input_ids"].shape[1] + request.max_tokens > self._window:
                replies[index] = Reply(error="prompt too long for the model")
            elif request.choices:
                choosing.append(index)
            else:
                replies[index] = self._generate(inputs, request.max_tokens)
        if choosing:
            logits = self._next_logits([prompts[index] for index in choosing])
            for index, row in zip(choosing, logits, strict=True):
                replies[index] = self._choose(prompts[index], row, requests[index].choices)
        return [replies[index] for index in range(len(requests))]

    def _chat(self, images: int, prompt: str) -> str:
        for token in self._special:  # a caption's "<image>" must stay text
            prompt = prompt.replace(token, f"{token[0]} {token[1:]}")
        content = [*[{"type": "image"}] * images, {"type": "text", "text": prompt}]
        chat = self.processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True, **self._no_thinking
        )
        # A template with no such switch may open a thought, which is then left empty.
        return f"{chat}\n</think>\n\n" if chat.rstrip().endswith("<think>") else chat

    def _inputs(self, images: list[Image.Image], chats: list[str]) -> list[Inputs]:
        opened = bool(self.tokenizer.bos_token) and chats[0].startswith(self.tokenizer.bos_token)
        options = {"images": images or None, "add_special_tokens": not opened}
        batches = [self.processor(text=chat, return_tensors="pt", **options) for chat in chats]
        return [dict(batch.to(self.model.device, self.model.dtype)) for batch in batches]

    def _next_logits(self, prompts: list[Inputs]) -> list[torch.Tensor]:
        outputs = (self.model(**inputs, use_cache=False, **self._last_only) for inputs in prompts)
        return [output.logits[0, -1].clone() for output in outputs]

    def _spellings(self, choice: str) -> list[int]:
        forms = {choice} if len(choice) == 1 else {choice, choice.lower(), choice.capitalize()}
        spelt = [
            self.tokenizer.encode(space + form, add_special_tokens=False)
            for form in forms
            for space in ("", " ")
        ]
        firsts = {ids[0] for ids in spelt if self.tokenizer.decode(ids[:1]).strip()}
        return sorted(firsts - {self.tokenizer.unk_token_id})

    def _choose(self, inputs: Inputs, logits: torch.Tensor, choices: Sequence[str]) -> Reply:
        tokens = [self._first_tokens(choice) for choice in choices]
        if len(set().union(*tokens)) < sum(map(len, tokens)):
            return Reply(error="choices that start with the same token")
        distribution = logits.float().softmax(-1)
        mass = np.array([float(distribution[ids].sum()) for ids in tokens])
        if not mass.sum() >= MIN_CHOICE_MASS:
            return Reply(error=quoting(CHOSE_NONE, self._generate(inputs, QUOTED_TOKENS).text))
        return Reply(choices[int(mass.argmax())], tuple((mass / mass.sum()).tolist()))

    def _generate(self, inputs: Inputs, max_tokens: int) -> Reply:
        output = self.model.generate(**inputs, max_new_tokens=max_tokens, do_sample=False)
        tokens = output[0, inputs["input_ids"].shape[1] :]
        return Reply(self.tokenizer.decode(tokens, skip_special_tokens=True).strip())


def remember_features(model: Any) -> dict[str, Any]:
    """Make the model encode an image once, however often it is asked. Returns its memory."""
    recent: dict[str, Any] = {}
    encode: Callable[..., Any] | None = getattr(model, "get_image_features", None)
    if encode is None:
        return recent

    @wraps(encode)  # generate() reads the signature
    def remembering(*args: Any, **kwargs: Any) -> Any:
        tensors = [value for value in (*args, *kwargs.values()) if torch.is_tensor(value)]
        key = digest(*map(_content, tensors))
        if key not in recent:
            if len(recent) >= REMEMBERED_IMAGES:
                del recent[next(iter(recent))]
            recent[key] = encode(*args, **kwargs)
            recent[key].hidden_states = None  # every layer's output, which is large and unused
        return copy.copy(recent[key])

    model.get_image_features = remembering
    return recent


def _content(tensor: torch.Tensor) -> bytes:
    """As raw bytes, since NumPy has no bfloat16."""
    return tensor.flatten().contiguous().view(torch.uint8).cpu().numpy().tobytes()
