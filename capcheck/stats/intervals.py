"""Intervals for shares."""

import math

from capcheck.core.findings import Interval

Z_95 = 1.959964


def wilson(successes: float, trials: float, z: float = Z_95) -> Interval:
    """A share with its Wilson score interval, 95% by default. No trials leave it wide open."""
    if trials <= 0:
        return Interval(low=0.0, estimate=0.0, high=1.0)
    share = successes / trials
    centre = (successes + z * z / 2) / (trials + z * z)
    reach = z * math.sqrt(trials * share * (1 - share) + z * z / 4) / (trials + z * z)
    low, high = max(0.0, centre - reach), min(1.0, centre + reach)
    return Interval(low=min(low, share), estimate=share, high=max(high, share))
