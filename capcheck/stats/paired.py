"""Differences between sources that were measured on the same units, and an order from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from capcheck.core.findings import Interval
from capcheck.stats.intervals import Z_95


@dataclass(frozen=True)
class Moments:
    """All that `ratio_difference` needs of some units. Those of several sets of units add up."""

    units: int
    measured: np.ndarray
    """In how many units each source has a whole."""
    sums: np.ndarray
    """Of a's part and whole, then b's."""
    products: np.ndarray

    @classmethod
    def of(cls, a: np.ndarray, b: np.ndarray) -> "Moments":
        """Each has a part and a whole for every unit, of zeros where it was not measured."""
        both = np.hstack([a, b]).astype(float)
        return cls(len(both), np.count_nonzero(both[:, 1::2], axis=0), both.sum(0), both.T @ both)

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(*(value + getattr(other, name) for name, value in vars(self).items()))


def ratio_difference(moments: Moments, variance: float = 0) -> Interval | None:
    """The ratio of b's two sums less that of a's, with a 95% interval by the delta method.

    What a unit does to both cancels. `variance` is any that the units do not show. None if either
    has too little to tell.
    """
    if moments.measured.min() < 2:
        return None
    part_a, whole_a, part_b, whole_b = moments.sums.tolist()
    ratio_a, ratio_b = part_a / whole_a, part_b / whole_b
    pull = np.array([-1 / whole_a, ratio_a / whole_a, 1 / whole_b, -ratio_b / whole_b])
    spread = max(pull @ moments.products @ pull, 0) * moments.units / (moments.units - 1)
    reach = Z_95 * math.sqrt(spread + variance)
    middle = ratio_b - ratio_a
    # Adding zero takes the sign off a rounding error.
    low, estimate, high = (round(end, 4) + 0.0 for end in (middle - reach, middle, middle + reach))
    return Interval(low=low, estimate=estimate, high=high)


def ratings(sources: int, differences: Sequence[tuple[int, int, Interval]]) -> np.ndarray:
    """A number for each source, such that b's less a's fits each (a, b, difference) best.

    The narrower a difference, the more it counts. So sources that share few units are placed
    through those that they share many with.
    """
    design, wanted = np.zeros((len(differences), sources)), np.zeros(len(differences))
    for row, (a, b, difference) in enumerate(differences):
        weight = 1 / max(difference.high - difference.low, 1e-4)
        design[row, [a, b]], wanted[row] = (-weight, weight), weight * difference.estimate
    return np.linalg.lstsq(design, wanted)[0] if differences else np.zeros(sources)
