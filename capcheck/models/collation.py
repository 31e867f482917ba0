"""Joining a processor's outputs for single prompts into batches, for any family of model."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import torch

Inputs = dict[str, Any]


def batches(groups: Sequence[Sequence[Inputs]]) -> Iterable[list[Inputs]]:
    """Each group is about the same images, and a batch takes one prompt from each.

    So the next batch most likely shows the same images, whose features the model remembers.
    """
    alike = defaultdict(list)
    for group in groups:
        for turn, inputs in enumerate(group):
            alike[turn, _shapes(inputs)].append(inputs)
    return alike.values()


def collate(prompts: Sequence[Inputs]) -> Inputs:
    """Prompts are padded at the end, which changes no earlier token and no position."""
    if len(prompts) == 1:
        return prompts[0]
    longest = max(map(length, prompts))

    def padded(inputs: Inputs, name: str) -> torch.Tensor:
        value = inputs[name]
        if not _is_by_token(value, inputs):
            return value
        filler = value[:, -1:] * (name != "attention_mask")
        return torch.cat([value, filler.expand(1, longest - length(inputs))], dim=1)

    return {name: torch.cat([padded(one, name) for one in prompts]) for name in prompts[0]}


def length(inputs: Inputs) -> int:
    return inputs["input_ids"].shape[1]


def _is_by_token(value: torch.Tensor, inputs: Inputs) -> bool:
    return value.shape == inputs["input_ids"].shape


def _shapes(inputs: Inputs) -> Hashable:
    """The same for prompts that can be joined. One that holds more than tensors stays alone."""
    if not all(torch.is_tensor(value) and value.ndim for value in inputs.values()):
        return id(inputs)
    return tuple(
        (name, _is_by_token(value, inputs) or value.shape[1:]) for name, value in inputs.items()
    )
