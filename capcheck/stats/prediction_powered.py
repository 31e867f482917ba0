"""A share from a few true labels and many predictions (Angelopoulos et al., 2023)."""

import numpy as np

from capcheck.core.findings import Interval
from capcheck.stats.intervals import Z_95, wilson

# A small sample can miss every one of a model's errors. So many are taken to lie outside it.
_UNSEEN_ERRORS = Z_95**2


def prediction_powered(labels: np.ndarray, predicted: np.ndarray, overall: float) -> Interval:
    """`labels` (0 or 1) and `predicted` are of a random sample, and `overall` is everyone's mean.

    The predictions count for as much as they explain of the labels, so useless ones leave the plain
    sample's interval. That is Wilson's, corrected for continuity, at the sample size that would
    give the same variance.
    """
    count, truths, guesses = len(labels), labels - labels.mean(), predicted - predicted.mean()
    weight = float(np.clip(truths @ guesses / max(guesses @ guesses, 1e-9), 0, 1))
    share = float(np.clip(labels.mean() + weight * (overall - predicted.mean()), 0, 1))
    errors = truths - weight * guesses
    size = count * (truths @ truths + _UNSEEN_ERRORS) / (errors @ errors + _UNSEEN_ERRORS)
    return Interval(
        low=wilson(max(share * size - 0.5, 0), size).low,
        estimate=share,
        high=wilson(min(share * size + 0.5, size), size).high,
    )
