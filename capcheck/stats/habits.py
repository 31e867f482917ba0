"""What a captioner's other claims say of one group's false rate, before any answer on it.

`p_false` was fitted to captioners that guess. It says too much against one that rightly names
small things. So a captioner is given a *habit*: the share of things that it errs on, and the shift
in log odds that makes `p_false` right for those. The answers on all its groups tell which habit.
"""

from collections.abc import Sequence

import numpy as np

from capcheck.stats.association import sigmoid
from capcheck.stats.false_rates import HARDER_CHANCES, RATES

ERRING, SHIFTS = (0, 0.1, 0.3, 0.6, 0.9, 1), (-3, -2, -1, 0, 1)
# How far one thing's log odds stray from its captioner's: about as far as in labelled captions.
STRAY = 0.45
# Any group may stand apart from the rest. This share of those that do are wholly false.
APART, WHOLLY = 0.12, 0.5
_EDGES = (RATES[1:] + RATES[:-1]) / 2
_LINE = np.linspace(-12, 12, 49)


def priors(
    doubts: np.ndarray, doubting: np.ndarray, apart: float = APART, wholly: float = WHOLLY
) -> np.ndarray:
    """(habits, `HARDER`, `RATES`), for a group whose claims have these `p_false`.

    `doubting` is the likelihood of so many being doubted. They are scaled by it, so that the doubts
    count once, and so that it does not matter which groups were picked for their doubts.
    """
    erring = (1 - apart) * np.array(ERRING)[:, None, None, None]
    outliers = (1 - wholly) * np.diff(_EDGES, prepend=0, append=1) + wholly * (RATES == 1)
    rest = (1 - apart - erring) * (RATES == 0) + apart * outliers
    rest = (1 - erring) * rest / (rest * doubting).sum(axis=-1, keepdims=True)
    return (erring * _usual(doubts)[:, None] / doubting + rest).reshape(-1, *doubting.shape)


def evidence(own: np.ndarray, likelihood: np.ndarray) -> np.ndarray:
    """(habits, `HARDER`): what one group adds to their log odds, from its `priors`."""
    return np.log((own * likelihood).sum(axis=-1) + 1e-300)


def learned_prior(own: np.ndarray, others: Sequence[np.ndarray]) -> np.ndarray:
    """(`HARDER`, `RATES`), from a group's `priors` and the `evidence` of the others."""
    logs = np.log(HARDER_CHANCES) + sum(others, np.zeros(own.shape[:2]))
    return (np.exp(logs - logs.max())[..., None] * own).sum(axis=0)


def _usual(doubts: np.ndarray) -> np.ndarray:
    """(`SHIFTS`, `RATES`): the chances of each rate, for a thing that the captioner errs on."""
    from scipy.special import logit, ndtr

    log_odds = logit(np.quantile(doubts, np.linspace(0.01, 0.99, 50)).clip(1e-3, 1 - 1e-3))
    needed = np.interp(_EDGES, sigmoid(_LINE[:, None] + log_odds).mean(axis=1), _LINE)
    return np.diff(ndtr((needed - np.array(SHIFTS)[:, None]) / STRAY), prepend=0, append=1)
