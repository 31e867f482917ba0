"""Where in the frame a thing is, from its z-score in each of the encoder's regions."""

import math

import numpy as np

SHARE, WAY = "share on that side", "lies that way"
PLACE = ("on that side", "elsewhere", SHARE, "is the centre")
ORDER = (WAY, "fainter of the two")

# The way to each edge, across and down.
_EDGES = {"left": (-1, 0), "right": (1, 0), "top": (0, -1), "bottom": (0, 1)}
# The edge that a relation's first thing is nearer to.
_RELATIONS = {
    "to the left of": "left",
    "to the right of": "right",
    "above": "top",
    "below": "bottom",
    "under": "bottom",
}
_LEAST_SHARE = 1e-3


def focus(regions: np.ndarray) -> np.ndarray:
    """How a thing is spread over the regions. The shares sum to 1."""
    weights = np.exp(regions - regions.max())
    return weights / weights.sum()


def place(regions: np.ndarray, side: str) -> dict[str, float]:
    """The features of "the thing is on this side"."""
    if side in _EDGES:
        there = _towards(side, len(regions)) > 0
    else:
        there = np.abs(_towards("left", len(regions))) < 0.5
    share = float(np.clip(focus(regions) @ there, _LEAST_SHARE, 1 - _LEAST_SHARE))
    odds = math.log(share / (1 - share))
    values = regions[there].max(), regions[~there].max(), odds, side not in _EDGES
    return dict(zip(PLACE, values, strict=True))


def has_direction(relation: str) -> bool:
    return relation in _RELATIONS


def order(first: np.ndarray, second: np.ndarray, relation: str) -> dict[str, float]:
    """The features of "the first thing is left of the second", and the like."""
    way = (focus(first) - focus(second)) @ _towards(_RELATIONS[relation], len(first))
    return dict(zip(ORDER, (way, min(first.max(), second.max())), strict=True))


def _towards(edge: str, regions: int) -> np.ndarray:
    """How far each region lies towards an edge, from -1 to 1. They come row by row."""
    steps = np.linspace(-1, 1, math.isqrt(regions))
    across, down = _EDGES[edge]
    return (across * steps[None, :] + down * steps[:, None]).ravel()
