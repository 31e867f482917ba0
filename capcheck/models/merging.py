"""Tokens that have become alike share one row in the later layers of a text tower.

SigLIP pads each text to 64 tokens, and works in the padding, so that cannot be dropped. But its
first layer turns about a fifth of the tokens into near copies of each other.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

# The cosine above which two tokens merge. At 0.95, a text's vector moves more than by int8.
ALIKE = 0.98


class MergingLayers(torch.nn.Module):
    """A stand-in for all of an encoder's layers. Tokens merge only within their own text.

    A layer takes (rows, width) values, each (text, position)'s row, and each row's first position
    in the flattened batch.
    """

    merges = False

    def __init__(self, layers: Sequence[Callable[..., torch.Tensor]]) -> None:
        super().__init__()
        self._first, *self._later = layers

    def forward(self, values: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
        texts, length, width = values.shape
        firsts = torch.arange(texts * length)
        rows = firsts.reshape(texts, length)
        values = self._first(values.reshape(-1, width), rows, firsts)
        if self.merges and self._later:
            leaders = torch.stack(list(map(_leaders, values.split(length)))) + rows[:, :1]
            firsts, rows, counts = leaders.unique(return_inverse=True, return_counts=True)
            sums = values.new_zeros(len(firsts), width).index_add_(0, rows.flatten(), values)
            values = sums / counts[:, None]
        for layer in self._later:
            values = layer(values, rows, firsts)
        return values


def _leaders(tokens: torch.Tensor) -> torch.Tensor:
    """The position of each token's group's first. The last token is the result, and stays alone."""
    directions = torch.nn.functional.normalize(tokens, dim=-1)
    likeness, leaders = (directions @ directions.T).numpy(), np.arange(len(tokens))
    for at in range(1, len(tokens) - 1):
        nearest = likeness[at, :at].argmax()
        if likeness[at, nearest] > ALIKE:
            leaders[at] = nearest
            likeness[:, at] = -1  # it leads no other
    return torch.from_numpy(leaders)
