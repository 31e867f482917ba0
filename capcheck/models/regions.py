"""SigLIP's pooling head on the whole image and on each cell of a grid, for next to no cost.

A small object barely moves the whole image's vector, but it dominates its own cell's.
"""

import math
from typing import Any

import torch

# Regions along each side of an image. A finer grid finds no more and takes more cache.
GRID = 4


class RegionHead(torch.nn.Module):
    """A stand-in for the head that gives (images, views, width), with the whole image first.

    The head has one fixed query. So the keys' weights are folded into that, and the values' are
    applied after pooling: no patch is projected.
    """

    @torch.no_grad()
    def __init__(self, head: Any) -> None:
        super().__init__()
        self._head, attention = head, head.attention
        shape = 3, attention.num_heads, attention.head_dim
        weights = attention.in_proj_weight.reshape(*shape, -1)
        biases = attention.in_proj_bias.reshape(shape)
        query = weights[0].float() @ head.probe.flatten().float() + biases[0]
        # The keys' bias adds the same to every patch's logit, which changes nothing.
        self._finders = torch.einsum("hd,hdw->hw", query, weights[1].float()) / shape[2] ** 0.5
        self._weights, self._bias = weights[2], biases[2].flatten()

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        head, outside = self._head, ~_views(patches.shape[1]).to(patches.device)
        logits = self._finders @ patches.float().mT
        shares = logits[:, :, None].masked_fill(outside, -math.inf).softmax(-1).to(patches.dtype)
        pooled = torch.einsum("ihvp,ipw->ihvw", shares, patches)
        values = torch.einsum("ihvw,hdw->ivhd", pooled, self._weights).flatten(2) + self._bias
        mixed = head.attention.out_proj(values)
        return mixed + head.mlp(head.layernorm(mixed))


def _views(patches: int) -> torch.Tensor:
    """Whether each view holds each patch."""
    side = math.isqrt(patches)
    cell = math.ceil(side / GRID)
    starts = torch.linspace(0, side - cell, GRID).round()[:, None]
    bands = (torch.arange(side) >= starts) & (torch.arange(side) < starts + cell)
    inside = (bands[:, None, :, None] & bands[None, :, None, :]).reshape(GRID**2, patches)
    return torch.cat([inside.new_ones(1, patches), inside])
