"""SmolVLM and Idefics3, tuned for many short questions about each image."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache as memoize
from typing import Any

import torch
from PIL import Image
from transformers.modeling_outputs import BaseModelOutputWithPooling

from capcheck.core.text import digest
from capcheck.models.branches import ATTENTION, States, Tree, all_at_once, one_by_one
from capcheck.models.cache import Cache
from capcheck.models.collation import Inputs
from capcheck.models.int8 import fuse, quantize
from capcheck.models.runtime import Runtime
from capcheck.models.vision_language import Topic, VisionLanguageModel, raw_bytes

MODEL_TYPES = ("idefics3", "smolvlm")
FEATURES = "mm_encoder_outputs"
# For the states of the images that were last asked about. The default judge's take 5.5 MB each.
REMEMBERED_BYTES = 2**29


@dataclass
class Tile:
    key: str
    stored: bytes | None
    pixels: torch.Tensor | None = None
    """Made only if no features are stored."""


class SmolModel(VisionLanguageModel):
    """One tile an image, its features kept on disk, and all its questions in one pass."""

    def __init__(
        self, model: Any, processor: Any, runtime: Runtime, cache: Cache, identity: str
    ) -> None:
        super().__init__(model, processor, runtime)
        self.thread_safe = self._on_cpu = runtime.on_cpu
        self._cache = cache
        self._openings: dict[str, States] = {}
        self._lock = threading.Lock()
        self._opening_ids = memoize(self._spell_opening)
        # Splitting would enlarge every image to 17 tiles, at 17 times the cost.
        self._side = processor.image_processor.max_image_size["longest_edge"]
        processor.image_processor.do_image_splitting = False
        processor.image_processor.size = {"longest_edge": self._side}
        model.model.text_model.set_attn_implementation(ATTENTION)
        if runtime.int8:
            fuse(model.model.vision_model.encoder)
            quantize(model.model.text_model)
            model.float()
        self._stored_as, self._identity = torch.float16, identity
        if model.dtype == torch.bfloat16:  # its values may be past the range of float16
            self._stored_as, self._identity = model.dtype, digest(identity, "bfloat16")

    def look(self, image: Image.Image) -> Tile:
        square = image.resize((self._side,) * 2, Image.Resampling.LANCZOS)
        key = digest("features", self._identity, square.tobytes())
        if (stored := self._cache.get(key)) is not None:
            return Tile(key, stored)
        processed = self.processor.image_processor(images=[square], return_tensors="pt")
        return Tile(key, None, processed["pixel_values"][0])

    def _prompts(self, topics: Sequence[Topic]) -> list[list[Inputs]]:
        new = [tile for topic in topics for tile in topic.images if tile.stored is None]
        for start in range(0, len(new), self.batch_topics):
            self._encode(new[start : start + self.batch_topics])
        return super()._prompts(topics)

    def _encode(self, tiles: Sequence[Tile]) -> None:
        pixels = torch.stack([tile.pixels for tile in tiles]).to(self.model.device)
        encoded = self.model.model.get_image_features(pixels).pooler_output
        for tile, features in zip(tiles, encoded, strict=True):
            tile.stored = raw_bytes(features.to(self._stored_as))
            self._cache.put("judge features", tile.key, tile.stored)

    def _inputs(self, images: Sequence[Any], chats: list[str]) -> list[Inputs]:
        if not images:
            return super()._inputs(images, chats)
        marker, model = str(self.processor.image_token), self.model
        opening = self._opening_ids(chats[0].rpartition(marker)[0] + marker, len(images))
        stored = bytearray().join(tile.stored for tile in images)
        features = torch.frombuffer(stored, dtype=self._stored_as).to(model.device, model.dtype)
        encoded = _as_output([features.reshape(-1, model.config.text_config.hidden_size)])
        prompts = []
        for chat in chats:
            rest = self.tokenizer.encode(chat.rpartition(marker)[2], add_special_tokens=False)
            ids = torch.cat([opening, opening.new_tensor([rest])], dim=1)
            prompts.append(
                {"input_ids": ids, "attention_mask": torch.ones_like(ids), FEATURES: encoded}
            )
        return prompts

    def _spell_opening(self, chat: str, images: int) -> torch.Tensor:
        """Every tile takes the same tokens."""
        blank = Image.new("RGB", (self._side,) * 2)
        return super()._inputs([blank] * images, [chat])[0]["input_ids"]

    def _next_logits(self, groups: Sequence[Sequence[Inputs]]) -> list[torch.Tensor]:
        if FEATURES not in groups[0][0]:
            return super()._next_logits(groups)
        trees = list(map(self._tree, groups))
        features = [group[0][FEATURES]["image"].pooler_output[0] for group in groups]
        if self._on_cpu:
            last = list(map(self._last_of_each_branch, trees, features))
        else:
            inputs = all_at_once(trees, self.model.device) | {FEATURES: _as_output(features)}
            hidden = self.model.model(**inputs, use_cache=False).last_hidden_state
            last = [_at(row, tree.ends()) for row, tree in zip(hidden, trees, strict=True)]
        return list(self.model.lm_head(torch.cat(last)).cpu())

    def _tree(self, prompts: Sequence[Inputs]) -> Tree:
        rows = [inputs["input_ids"][0].cpu() for inputs in prompts]
        split = int((rows[0] == self.model.config.image_token_id).nonzero().max()) + 1
        return Tree(rows[0][:split], [row[split:] for row in rows])

    def _last_of_each_branch(self, tree: Tree, features: torch.Tensor) -> torch.Tensor:
        """An audit returns to an image in later rounds, and most of a prompt is its image."""
        key = digest(raw_bytes(tree.opening), raw_bytes(features))
        with self._lock:
            states = self._openings.pop(key, {})
        opened = bool(states)
        inputs = one_by_one(tree, states) | ({} if opened else {FEATURES: _as_output([features])})
        hidden = self.model.model(**inputs, use_cache=False).last_hidden_state[0]
        size = sum(part.nbytes for layer in states.values() for part in layer)
        with self._lock:
            self._openings[key] = states
            while len(self._openings) * size > REMEMBERED_BYTES:
                del self._openings[next(iter(self._openings))]
        return _at(hidden, tree.ends(opened))


def _at(hidden: torch.Tensor, ends: Sequence[int]) -> torch.Tensor:
    return hidden[[end - 1 for end in ends[1:]]]


def _as_output(features: list[torch.Tensor]) -> dict[str, Any]:
    return {"image": BaseModelOutputWithPooling(pooler_output=features)}
