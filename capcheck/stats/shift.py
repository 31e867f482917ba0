"""How far a set of probabilities is out, as one shift of their log odds."""

import numpy as np

from capcheck.stats.association import sigmoid
from capcheck.stats.intervals import Z_95

_SHIFTS = np.linspace(-8, 8, 801)
# Heavy tails let a few plain contradictions overturn a confident prior.
_DEGREES_OF_FREEDOM = 3
_T_95 = 3.182
_IMAGINED = 10


def matching_shift(log_odds: np.ndarray, share: float) -> float:
    """The shift at which the mean probability is `share`."""
    values, counts = np.unique(log_odds.round(2), return_counts=True)
    means = sigmoid(values + _SHIFTS[:, None]) @ counts / counts.sum()
    return float(np.interp(share, means, _SHIFTS))


def prior_shift(log_odds: np.ndarray, prior: float) -> float:
    """From the `prior` that some log odds assume to the one that they themselves make likeliest.

    Each, less the prior, is a log likelihood ratio. A few imagined claims speak for the old prior.
    """
    values, counts = np.unique((log_odds - prior).round(2), return_counts=True)
    false, assumed = sigmoid(prior + _SHIFTS), float(sigmoid(np.array(prior)))
    fit = np.log1p(false[:, None] * np.expm1(values)) @ counts
    fit += _IMAGINED * (assumed * np.log(false) + (1 - assumed) * np.log1p(-false))
    return float(_SHIFTS[fit.argmax()])


def likely_shift(
    before: np.ndarray, after: np.ndarray, usual: float, worth: float = 1
) -> tuple[float, float, float]:
    """The shift's posterior: its median between the ends of a 95% interval.

    `before` and `after` are a random sample's log odds without and with a second opinion. If the
    first were right, the opinion would on average move no probability. The prior's 95% range is
    that of a normal whose deviation is `usual`. Each opinion counts as `worth` of one.
    """
    moved = np.expm1(after - before)
    # One shift at a time, since a judge may have answered on millions of claims.
    fit = worth * np.array([np.log1p(sigmoid(before + shift) * moved).sum() for shift in _SHIFTS])
    freedom, scale = _DEGREES_OF_FREEDOM, usual * Z_95 / _T_95
    fit -= (freedom + 1) / 2 * np.log1p((_SHIFTS / scale) ** 2 / freedom)
    weights = np.exp(fit - fit.max())
    below = (weights.cumsum() - weights / 2) / weights.sum()
    low, median, high = np.interp([0.025, 0.5, 0.975], below, _SHIFTS).tolist()
    return low, median, high
