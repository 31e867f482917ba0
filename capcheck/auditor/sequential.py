"""Tests that stay valid however often they are looked at."""

import math
from collections.abc import Sequence

import numpy as np

FALSE_DISCOVERY_RATE = 0.05
# The bets: how far the real share lies from the null share towards 1.
_BETS = np.array([0.45, 0.7, 0.93])


def e_value(hits: int, trials: int, null: float) -> float:
    """Evidence that the share of hits exceeds `null`: a mixture of likelihood ratios.

    Under the null its expectation is at most 1 at any stopping time.
    """
    shares = null + (1 - null) * _BETS
    logs = hits * np.log(shares / null) + (trials - hits) * np.log(1 - _BETS)
    return float(np.exp(np.minimum(logs, 700)).mean())


def rank_weights(count: int) -> np.ndarray:
    """Shares of the error rate for candidates in order of strength. They are fixed beforehand."""
    weights = 1 / np.arange(1, count + 1)
    return weights / weights.sum()


def discoveries(e_values: Sequence[float], weights: np.ndarray) -> np.ndarray:
    """Which hypotheses weighted e-BH rejects (Wang and Ramdas, 2022), under any dependence."""
    weighted = np.asarray(e_values) * weights
    ranked = np.sort(weighted)[::-1]
    passing = np.flatnonzero(ranked * np.arange(1, len(ranked) + 1) >= 1 / FALSE_DISCOVERY_RATE)
    return weighted >= (ranked[passing[-1]] if len(passing) else math.inf)


def fewest_hits(null: float) -> int | None:
    """The shortest run of hits that could make a lone candidate a discovery."""
    enough = (n for n in range(1, 1000) if e_value(n, n, null) >= 1 / FALSE_DISCOVERY_RATE)
    return next(enough, None)
