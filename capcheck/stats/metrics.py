"""Scores of a ranking or an agreement. Each imports its library itself, as that is slow."""

import numpy as np


def auroc(higher: np.ndarray, lower: np.ndarray) -> float:
    """The chance that a value from `higher` exceeds one from `lower`. Ties count a half."""
    from scipy.stats import mannwhitneyu

    return (
        float(mannwhitneyu(higher, lower, method="asymptotic").statistic) / len(higher) / len(lower)
    )


def kappa(first: np.ndarray, second: np.ndarray, weights: np.ndarray | None = None) -> float | None:
    """Cohen's. None where both raters always gave one and the same label."""
    from sklearn.metrics import cohen_kappa_score

    counted = slice(None) if weights is None else weights > 0
    if len(np.union1d(first[counted], second[counted])) < 2:
        return None
    return float(cohen_kappa_score(first, second, sample_weight=weights))
