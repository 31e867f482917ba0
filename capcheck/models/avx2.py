"""Int8 linear layers on x86 CPUs without VNNI: the arrays that `avx2_code` works on."""

import math
from collections.abc import Sequence
from functools import cache as memoize

import numpy as np
import torch

from capcheck.models.avx2_code import COLUMNS, LINE, ROWS, STEPS, Code
from capcheck.models.int8_levels import BLOCK, CENTRE, weight_levels, widened

_code = memoize(Code)
_CONSTANTS = np.repeat(np.array([1, CENTRE], np.int16), 16)


def takes(layer: torch.nn.Linear) -> bool:
    return layer.in_features % BLOCK == 0 and layer.out_features % COLUMNS == 0


class Linears:
    """Layers that read the same values. This module `takes` each of them."""

    def __init__(self, layers: Sequence[torch.nn.Linear]) -> None:
        self._code, self._width = _code(), layers[0].in_features
        self._layers = [(*_packed(layer), _CONSTANTS) for layer in layers]
        self._addresses = [_addresses(*arrays) for arrays in self._layers]

    def __call__(self, values: np.ndarray) -> list[np.ndarray]:
        if values.shape[-1] != self._width:  # the code would read past the array's end
            raise ValueError(f"The layer takes {self._width} channels, not {values.shape[-1]}")
        values = np.ascontiguousarray(values, np.float32)
        rows, blocks = values.size // self._width, self._width // BLOCK
        tiles = math.ceil(rows / ROWS)
        rounded = (
            np.empty((tiles, blocks, ROWS, BLOCK), np.uint8),
            np.zeros(tiles * ROWS, np.float32),
            np.zeros((tiles, blocks), np.int32),
        )
        scratch, inputs = np.empty(self._width, np.float32), _addresses(*rounded)
        if rows:
            self._code.round_rows(*_addresses(values, scratch), *inputs, rows, blocks)
        results = []
        for arrays, layer in zip(self._layers, self._addresses, strict=True):
            panels = len(arrays[0])
            out = _aligned((tiles * ROWS, panels * COLUMNS), np.float32)
            if rows:
                self._code.multiply(*inputs, *layer, out.ctypes.data, tiles, panels, blocks)
            results.append(out[:rows].reshape(*values.shape[:-1], out.shape[1]))
        return results


def _packed(layer: torch.nn.Linear) -> tuple[np.ndarray, ...]:
    """The weights in the order of their use, the longest values that fit, the scales and biases."""
    levels, scale = weight_levels(layer)
    panels, blocks = layer.out_features // COLUMNS, layer.in_features // BLOCK
    steps = levels.view(torch.int32).reshape(panels, COLUMNS, blocks, STEPS).permute(0, 2, 3, 1)
    packed = _aligned((panels, blocks, STEPS + 1, COLUMNS), np.int32)
    packed[:, :, :STEPS] = steps.numpy()
    wide = packed[:, :, :STEPS].view(np.int8).astype(np.int16)

    def by_lane(parts: np.ndarray) -> np.ndarray:
        totals = parts.sum(axis=2, dtype=np.int16)  # eight squares of 63 still fit
        return totals[..., ::2].astype(np.int32) + totals[..., 1::2]

    packed.view(np.int16)[:, :, STEPS] = -by_lane(wide)
    longest = by_lane(np.square(wide, out=wide)).max(axis=-1)
    limits = (np.iinfo(np.int16).max ** 2 // longest.clip(min=1)).astype(np.int32)
    bias = torch.zeros_like(scale) if layer.bias is None else widened(layer.bias).clone()
    return packed, limits, scale.numpy(), bias.numpy()


def _aligned(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """A read that straddles two lines of the CPU's cache takes twice as long."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.empty(size + LINE, np.uint8)
    return room[-room.ctypes.data % LINE :][:size].view(dtype).reshape(shape)


def _addresses(*arrays: np.ndarray) -> list[int]:
    return [array.ctypes.data for array in arrays]
