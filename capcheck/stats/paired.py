"""Differences between sources that were measured on the same units, and an order from them."""

import math
from collections.abc import Sequence

import numpy as np

from capcheck.core.findings import Interval
from capcheck.stats.intervals import Z_95


def ratio_difference(a: np.ndarray, b: np.ndarray, variance: float = 0) -> Interval | None:
    """The ratio of b's two column sums less that of a's, with a 95% interval by the delta method.

    Each has a row for every unit, of zeros where it was not measured. What a unit does to both
    cancels. `variance` is any that the rows do not show. None if either has too little to tell.
    """
    if min(np.count_nonzero(a[:, 1]), np.count_nonzero(b[:, 1])) < 2:
        return None
    ratio_a, ratio_b = (float(x[:, 0].sum() / x[:, 1].sum()) for x in (a, b))
    pull_a, pull_b = (
        (x[:, 0] - ratio * x[:, 1]) / x[:, 1].sum() for x, ratio in ((a, ratio_a), (b, ratio_b))
    )
    reach = Z_95 * math.sqrt(len(a) * (pull_b - pull_a).var(ddof=1) + variance)
    middle = ratio_b - ratio_a
    return Interval(
        low=round(middle - reach, 4), estimate=round(middle, 4), high=round(middle + reach, 4)
    )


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
