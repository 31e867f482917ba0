"""How well a score separates two groups, and how much it says of one case."""

import math

import numpy as np

from capcheck.core.findings import Interval
from capcheck.stats.intervals import Z_95


def auroc_interval(
    scores: np.ndarray, higher: np.ndarray, weights: np.ndarray, clusters: np.ndarray
) -> Interval:
    """The weighted chance that a case in `higher` outscores another, with a 95% interval.

    A cluster's cases may all be alike, so a cluster counts as one case at most. The interval is
    Newcombe's score interval, which keeps its width when the groups are wholly apart.
    """
    from scipy.optimize import brentq
    from sklearn.metrics import roc_auc_score

    area = float(roc_auc_score(higher, scores, sample_weight=weights))
    some, others = (effective_size(weights[side], clusters[side]) for side in (higher, ~higher))

    def beyond(true: float) -> float:
        shape = (1 - true) / (2 - true) + true / (1 + true)
        variance = true * (1 - true) * (1 + ((some + others) / 2 - 1) * shape) / (some * others)
        return abs(area - true) - Z_95 * math.sqrt(variance)

    inside = min(max(area, 1e-6), 1 - 1e-6)
    low = brentq(beyond, 0, inside) if area > 1e-3 else 0.0
    high = brentq(beyond, inside, 1) if area < 1 - 1e-3 else 1.0
    return Interval(low=round(low, 3), estimate=round(area, 3), high=round(high, 3))


def effective_size(weights: np.ndarray, clusters: np.ndarray) -> float:
    """Kish's: how many clusters of equal weight would tell as much."""
    totals = np.bincount(clusters, weights)
    return float(totals.sum() ** 2 / (totals**2).sum())


def log_likelihood_ratio(
    values: np.ndarray, present: np.ndarray, weights: np.ndarray, penalty: float = 1
) -> tuple[np.ndarray, float]:
    """The slopes and bias of a logistic regression in which both classes weigh the same.

    Its log odds are then the evidence in `values` alone, to which any prior can be added. Each
    class counts as much as the smaller does, so the `penalty` tempers what a few cases suggest.
    """
    from sklearn.linear_model import LogisticRegression

    totals = weights[present].sum(), weights[~present].sum()
    balanced = weights * min(totals) / np.where(present, *totals)
    model = LogisticRegression(C=1 / penalty, max_iter=1000).fit(values, present, balanced)
    return model.coef_[0], float(model.intercept_[0])
