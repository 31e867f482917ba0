"""Several questions in one pass: a shared opening, then branches that cannot see each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention
from torch.nn.utils.rnn import pad_sequence
from transformers import AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import AttentionMaskInterface, sdpa_mask

ATTENTION = "capcheck_branches"

States = dict[int, tuple[torch.Tensor, torch.Tensor]]
"""An opening's keys and values, by layer."""


@dataclass(frozen=True)
class Tree:
    opening: torch.Tensor
    branches: Sequence[torch.Tensor]

    def row(self, opened: bool = False) -> torch.Tensor:
        """(3, tokens): their ids, their positions, and their branches, with 0 for the opening.

        If it was `opened` in an earlier pass, the opening is left out.
        """
        parts = [self.opening, *self.branches]
        starts = [0, *[len(self.opening)] * len(self.branches)]
        rows = [
            torch.stack([ids, start + torch.arange(len(ids)), torch.full_like(ids, number)])
            for number, (ids, start) in enumerate(zip(parts, starts, strict=True))
        ]
        return torch.cat(rows[opened:], dim=1)

    def ends(self, opened: bool = False) -> list[int]:
        """Where the opening and each branch end, in the row."""
        return list(accumulate(map(len, self.branches), initial=0 if opened else len(self.opening)))


def one_by_one(tree: Tree, states: States) -> dict[str, Any]:
    """A model's inputs, with which no answer depends on what else is asked, even in int8.

    The pass fills empty `states`, and takes full ones in place of the opening.
    """
    ids, places, _ = tree.row(bool(states))[:, None]
    branching = tree.ends(bool(states)), states
    return {"input_ids": ids, "position_ids": places, "branching": branching}


def all_at_once(trees: Sequence[Tree], device: torch.device) -> dict[str, Any]:
    """A model's inputs with a row for each tree. A GPU takes one mask faster than many calls."""
    rows = pad_sequence([tree.row().T for tree in trees], batch_first=True, padding_value=-1)
    ids, places, branch = rows.to(device).unbind(-1)
    mask = ((branch[:, :, None] == branch[:, None]) | (branch[:, None] == 0)).tril()
    return {
        "input_ids": ids.where(ids >= 0, trees[0].branches[0][-1].item()),
        "position_ids": places.clamp(min=0),
        "attention_mask": mask[:, None],
    }


def _attend(module: Any, query: Any, key: Any, value: Any, *args: Any, **kwargs: Any) -> Any:
    if (branching := kwargs.pop("branching", None)) is None:
        return sdpa_attention_forward(module, query, key, value, *args, **kwargs)
    ends, states = branching
    attention = partial(scaled_dot_product_attention, scale=kwargs.get("scaling"), enable_gqa=True)
    outputs = []
    if ends[0]:
        opening = [part[:, :, : ends[0]] for part in (query, key, value)]
        outputs.append(attention(opening[0], opening[1], opening[2], is_causal=True))
        states[module.layer_idx] = opening[1].clone(), opening[2].clone()
    before = states[module.layer_idx]
    for start, end in pairwise(ends):
        keys = torch.cat([before[0], key[:, :, start:end]], dim=2)
        values = torch.cat([before[1], value[:, :, start:end]], dim=2)
        seen = keys.new_ones(end - start, keys.shape[2], dtype=torch.bool).tril(before[0].shape[2])
        outputs.append(attention(query[:, :, start:end], keys, values, seen))
    return torch.cat(outputs, dim=2).transpose(1, 2).contiguous(), None


AttentionInterface.register(ATTENTION, _attend)
AttentionMaskInterface.register(ATTENTION, sdpa_mask)
