"""How values and weights become int8.

Plain int8 ruins image towers, because a few channels hold huge values. Rotating blocks of
channels by a Hadamard matrix spreads those values out and needs no calibration data. Each token
gets a scale of its own, so a result never depends on the rest of its batch.
"""

import numpy as np
import torch
from scipy.linalg import hadamard

BLOCK = 32
VALUE_LIMIT = 127
# CPUs without VNNI add pairs of products in 16 bits, which overflow on larger weights.
WEIGHT_LIMIT = 63
CENTRE = 128  # the level that stands for zero
TINY = 1e-12  # keeps a row of zeros from dividing by zero

ROTATION = (hadamard(BLOCK) / np.sqrt(BLOCK)).astype(np.float32)


def widened(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().float() if tensor.is_floating_point() else tensor


def weight_levels(layer: torch.nn.Linear) -> tuple[torch.Tensor, torch.Tensor]:
    """The rotated weights as (outputs, inputs), and each output's scale."""
    weight = widened(layer.weight)
    weight = (weight.reshape(-1, BLOCK) @ torch.from_numpy(ROTATION)).reshape(weight.shape)
    # No step copies the weights again, which would double the time that a model takes to load.
    scale = torch.maximum(weight.amax(1), -weight.amin(1)).clamp_min(TINY) / WEIGHT_LIMIT
    return weight.div_(scale[:, None]).round_().to(torch.int8), scale
