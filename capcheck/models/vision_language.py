"""Running image-text-to-text checkpoints: answer probabilities and greedy generation."""

import copy
import inspect
from collections.abc import Callable, Sequence
from functools import cache as memoize
from functools import wraps
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image

from capcheck.core.text import digest
from capcheck.models.chat import Reply, Request
from capcheck.models.collation import Inputs, batches, collate, length
from capcheck.models.runtime import Runtime, is_out_of_memory
from capcheck.models.unusable import CHOSE_NONE, NO_ROOM, quoting

# Below this, the model wants to say something other than the choices, so they mean nothing.
MIN_CHOICE_MASS = 0.02
QUOTED_TOKENS = 8  # of what it wants to say, for the error
REMEMBERED_IMAGES = 64
GPU_TOPICS = 16
KEEP = "logits_to_keep"


class Topic(NamedTuple):
    """Requests about the same images, which are as `look` gave them."""

    images: Sequence[Any]
    requests: Sequence[Request]


class VisionLanguageModel:
    thread_safe = False  # some models keep their position offsets between calls

    def __init__(self, model: Any, processor: Any, runtime: Runtime) -> None:
        self.model = model
        self.batch_topics = 1 if runtime.on_cpu else GPU_TOPICS
        self._remembered: dict[str, Any] = {}
        self.processor = processor
        self.tokenizer = processor.tokenizer
        added = self.tokenizer.added_tokens_decoder.values()
        self._special = [token.content for token in added if token.content[:1] in "<["]
        self._first_tokens = memoize(self._spellings)
        self._window = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        switch = "enable_thinking"
        self._no_thinking = {switch: False} if switch in str(processor.chat_template) else {}
        self._keeps_logits = KEEP in inspect.signature(model.forward).parameters

    def remember_features(self) -> None:
        """Make the model encode the same images once, however often it is asked about them."""
        most = REMEMBERED_IMAGES // self.batch_topics
        self._remembered = _remember_features(self.model.base_model, most)

    def look(self, image: Image.Image) -> Any:
        """What can be done with an image in any thread, while the model is at work."""
        return image

    def reply(self, topics: Sequence[Topic]) -> list[Reply]:
        """Answer topics that have equally many images, in parts if the GPU has no room."""
        if len(topics) > (size := self.batch_topics):
            return self.reply(topics[:size]) + self.reply(topics[size:])
        crowded = bool(self._remembered)
        try:
            return self._reply(topics)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
        # Only out here has the error let go of the attempt's tensors.
        self._remembered.clear()
        if len(topics) > 1:
            self.batch_topics = len(topics) // 2
            return self.reply(topics)
        ((images, requests),) = topics
        if len(requests) == 1:
            return self.reply(topics) if crowded else [Reply(error=NO_ROOM)]
        half = len(requests) // 2
        parts = requests[:half], requests[half:]
        return [reply for part in parts for reply in self.reply([Topic(images, part)])]

    @torch.inference_mode()
    def _reply(self, topics: Sequence[Topic]) -> list[Reply]:
        turns = [
            list(zip(topic.requests, prompts, strict=True))
            for topic, prompts in zip(topics, self._prompts(topics), strict=True)
        ]
        choosing = [
            [inputs for ask, inputs in own if ask.choices and self._fits(ask, inputs)]
            for own in turns
        ]
        logits = iter(self._next_logits(list(filter(None, choosing))) if any(choosing) else ())

        def answer(request: Request, inputs: Inputs) -> Reply:
            if not self._fits(request, inputs):
                return Reply(error="prompt too long for the model")
            if request.choices:
                return self._choose(inputs, next(logits), request.choices)
            return self._generate(inputs, request.max_tokens)

        return [answer(*turn) for own in turns for turn in own]

    def _fits(self, request: Request, inputs: Inputs) -> bool:
        return not self._window or length(inputs) + request.max_tokens <= self._window

    def _prompts(self, topics: Sequence[Topic]) -> list[list[Inputs]]:
        return [
            self._inputs(images, [self._opening(len(images), ask) for ask in requests])
            for images, requests in topics
        ]

    def _opening(self, images: int, request: Request) -> str:
        """Some tokenizers give the space before a digit a token of its own. It is written here."""
        chat = self._chat(images, request.prompt)
        spelt = (self.tokenizer.tokenize(f" {choice}")[:1] for choice in request.choices)
        apart = all(not self.tokenizer.convert_tokens_to_string(one).strip() for one in spelt)
        return f"{chat} " if request.choices and apart and not chat[-1].isspace() else chat

    def _chat(self, images: int, prompt: str) -> str:
        for token in self._special:  # a caption's "<image>" must stay text
            prompt = prompt.replace(token, f"{token[0]} {token[1:]}")
        content = [*[{"type": "image"}] * images, {"type": "text", "text": prompt}]
        chat = self.processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True, **self._no_thinking
        )
        # A template with no such switch may open a thought, which is then left empty.
        return f"{chat}\n</think>\n\n" if chat.rstrip().endswith("<think>") else chat

    def _inputs(self, images: Sequence[Any], chats: list[str]) -> list[Inputs]:
        opened = bool(self.tokenizer.bos_token) and chats[0].startswith(self.tokenizer.bos_token)
        options = {"images": images or None, "add_special_tokens": not opened}
        prompts = [self.processor(text=chat, return_tensors="pt", **options) for chat in chats]
        return [dict(prompt.to(self.model.device, self.model.dtype)) for prompt in prompts]

    def _next_logits(self, groups: Sequence[Sequence[Inputs]]) -> list[torch.Tensor]:
        found: dict[int, torch.Tensor] = {}
        for batch in batches(groups):
            lasts = [length(inputs) - 1 for inputs in batch]
            # The logits of every position of a large image would take gigabytes.
            kept = sorted(set(lasts)) if self._keeps_logits else list(range(max(lasts) + 1))
            only = {KEEP: torch.tensor(kept)} if self._keeps_logits else {}
            logits = self.model(**collate(batch), use_cache=False, **only).logits
            rows = logits[range(len(batch)), list(map(kept.index, lasts))].cpu()
            found.update(zip(map(id, batch), rows, strict=True))
        return [found[id(inputs)] for group in groups for inputs in group]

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
        tokens = output[0, length(inputs) :]
        return Reply(self.tokenizer.decode(tokens, skip_special_tokens=True).strip())


def _remember_features(model: Any, most: int) -> dict[str, Any]:
    recent: dict[str, Any] = {}
    encode: Callable[..., Any] | None = getattr(model, "get_image_features", None)
    if encode is None:
        return recent

    @wraps(encode)  # generate() reads the signature
    def remembering(*args: Any, **kwargs: Any) -> Any:
        tensors = [value for value in (*args, *kwargs.values()) if torch.is_tensor(value)]
        key = digest(*map(raw_bytes, tensors))
        if key not in recent:
            if len(recent) >= most:
                del recent[next(iter(recent))]
            recent[key] = encode(*args, **kwargs)
            recent[key].hidden_states = None  # every layer's output, which is large and unused
        return copy.copy(recent[key])

    model.get_image_features = remembering
    return recent


def raw_bytes(tensor: torch.Tensor) -> bytes:
    """Of any dtype, though NumPy has no bfloat16."""
    return tensor.flatten().contiguous().view(torch.uint8).cpu().numpy().tobytes()
