"""Tests that stay valid however often they are looked at."""

from collections.abc import Sequence

import numpy as np

FALSE_DISCOVERY_RATE = 0.05
# The bets: how far the real share lies from the null share towards 1.
_BETS = np.array([0.45, 0.7, 0.93])
# The part of the error rate that pays for stopping early. The rest is for the full sample.
EARLY_SHARE = 0.2


def e_value(hits: int, trials: int, null: float) -> float:
    """Evidence that the share of hits exceeds `null`: a mixture of likelihood ratios.

    Under the null its expectation is at most 1 at any stopping time.
    """
    shares = null + (1 - null) * _BETS
    logs = hits * np.log(shares / null) + (trials - hits) * np.log(1 - _BETS)
    return float(np.exp(np.minimum(logs, 700)).mean())


def exact_tail(hits: int, trials: int, marked: int, rows: int, rates: tuple[float, float]) -> float:
    """The chance of this many hits or more, when `trials` of `rows` are drawn without replacement.

    `marked` of the rows give a hit at the first rate, and the others at the second.
    """
    from scipy.stats import binom, hypergeom

    drawn, own = np.arange(trials + 1)[:, None], np.arange(trials + 1)
    rest = binom.sf(hits - own - 1, trials - drawn, rates[1])
    return float(
        (hypergeom.pmf(drawn, rows, marked, trials) * binom.pmf(own, drawn, rates[0]) * rest).sum()
    )


def p_value(evidence: float, tail: float | None) -> float:
    """From an e-value, and from the exact tail once the planned sample is whole."""
    early = 1 / max(evidence * EARLY_SHARE, 1)
    return early if tail is None else min(early, tail / (1 - EARLY_SHARE))


def discoveries(p_values: Sequence[float]) -> np.ndarray:
    """Which hypotheses the Benjamini-Hochberg procedure rejects."""
    from scipy.stats import false_discovery_control

    return false_discovery_control(np.minimum(p_values, 1)) <= FALSE_DISCOVERY_RATE
