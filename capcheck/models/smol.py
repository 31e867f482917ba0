"""SmolVLM and Idefics3, tuned for many short questions about each image."""

from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import AttentionMaskInterface, sdpa_mask
from transformers.modeling_outputs import BaseModelOutputWithPooling

from capcheck.core.text import digest
from capcheck.models.cache import Cache
from capcheck.models.int8 import fuse, quantize
from capcheck.models.runtime import Runtime
from capcheck.models.vision_language import Inputs, VisionLanguageModel

MODEL_TYPES = ("idefics3", "smolvlm")
ATTENTION = "capcheck_branches"


def _attend(module: Any, query: Any, key: Any, value: Any, *args: Any, **kwargs: Any) -> Any:
    """Attention over a shared opening followed by branches that cannot see each other.

    `ends` holds where the opening and each branch end. Each branch is computed on its own, so
    its answer does not depend on which others were asked with it.
    """
    ends = kwargs.pop("ends", None)
    if ends is None:
        return sdpa_attention_forward(module, query, key, value, *args, **kwargs)
    attention = partial(scaled_dot_product_attention, scale=kwargs.get("scaling"), enable_gqa=True)
    opening = [part[:, :, : ends[0]] for part in (query, key, value)]
    outputs = [attention(opening[0], opening[1], opening[2], is_causal=True)]
    for start, end in pairwise(ends):
        keys = torch.cat([opening[1], key[:, :, start:end]], dim=2)
        values = torch.cat([opening[2], value[:, :, start:end]], dim=2)
        seen = keys.new_ones(end - start, keys.shape[2], dtype=torch.bool).tril(ends[0])
        branch = query[:, :, start:end]
        outputs.append(attention(branch, keys, values, seen))
    return torch.cat(outputs, dim=2).transpose(1, 2).contiguous(), None


AttentionInterface.register(ATTENTION, _attend)
AttentionMaskInterface.register(ATTENTION, sdpa_mask)


class SmolModel(VisionLanguageModel):
    """One tile an image, its features kept on disk, and all its questions in one pass."""

    def __init__(
        self, model: Any, processor: Any, runtime: Runtime, cache: Cache, identity: str
    ) -> None:
        super().__init__(model, processor)
        self.thread_safe = runtime.on_cpu
        self._cache = cache
        self._identity = identity
        # Splitting would enlarge every image to 17 tiles, at 17 times the cost.
        self._side = processor.image_processor.max_image_size["longest_edge"]
        processor.image_processor.do_image_splitting = False
        processor.image_processor.size = {"longest_edge": self._side}
        model.model.text_model.set_attn_implementation(ATTENTION)
        if runtime.int8:
            fuse(model.model.vision_model.encoder)
            quantize(model.model.text_model)

    def _inputs(self, images: list[Image.Image], chats: list[str]) -> list[Inputs]:
        if not images:
            return super()._inputs(images, chats)
        tiles = [image.resize((self._side,) * 2, Image.Resampling.LANCZOS) for image in images]
        marker = str(self.processor.image_token)
        (opening,) = super()._inputs(tiles, [chats[0].rpartition(marker)[0] + marker])
        pairs = zip(tiles, opening["pixel_values"][0], strict=True)
        features = torch.cat([self._features(tile, pixels) for tile, pixels in pairs])
        encoded = {"image": BaseModelOutputWithPooling(pooler_output=[features])}
        prompts = []
        for chat in chats:
            rest = self.tokenizer.encode(chat.rpartition(marker)[2], add_special_tokens=False)
            ids = torch.cat([opening["input_ids"], opening["input_ids"].new_tensor([rest])], dim=1)
            mask = torch.ones_like(ids)
            prompts.append(
                {"input_ids": ids, "attention_mask": mask, "mm_encoder_outputs": encoded}
            )
        return prompts

    def _features(self, tile: Image.Image, pixels: torch.Tensor) -> torch.Tensor:
        key = digest("features", self._identity, tile.tobytes())
        stored = self._cache.get(key)
        if stored is None:
            (features,) = self.model.model.get_image_features(pixels[None, None]).pooler_output
            stored = features.half().cpu().numpy().tobytes()
            self._cache.put("judge features", key, stored)
        width = self.model.config.text_config.hidden_size
        values = np.frombuffer(stored, np.float16).reshape(-1, width)
        return torch.tensor(values, dtype=self.model.dtype, device=self.model.device)

    def _next_logits(self, prompts: list[Inputs]) -> list[torch.Tensor]:
        if "mm_encoder_outputs" not in prompts[0]:
            return super()._next_logits(prompts)
        rows = [inputs["input_ids"][0] for inputs in prompts]
        split = int((rows[0] == self.model.config.image_token_id).nonzero().max()) + 1
        parts = [rows[0][:split], *(row[split:] for row in rows)]
        places = [torch.arange(split), *(torch.arange(split, len(row)) for row in rows)]
        ends = list(accumulate(map(len, parts)))
        hidden = self.model.model(
            input_ids=torch.cat(parts)[None],
            position_ids=torch.cat(places)[None].to(self.model.device),
            mm_encoder_outputs=prompts[0]["mm_encoder_outputs"],
            use_cache=False,
            ends=ends,
        ).last_hidden_state[0]
        return [self.model.lm_head(hidden[end - 1]) for end in ends[1:]]
