"""Scores of a ranking or an agreement."""

import numpy as np


def auroc(higher: np.ndarray, lower: np.ndarray) -> float:
    """The chance that a value from `higher` exceeds one from `lower`. Ties count a half."""
    from scipy.stats import mannwhitneyu

    return (
        float(mannwhitneyu(higher, lower, method="asymptotic").statistic) / len(higher) / len(lower)
    )


def kappa(first: np.ndarray, second: np.ndarray) -> float | None:
    """Cohen's. None where both raters always gave one and the same label."""
    labels = np.union1d(first, second)
    value = kappas((labels[:, None] == first).astype(float) @ (second[:, None] == labels))
    return None if np.isnan(value) else float(value)


def kappas(tables: np.ndarray) -> np.ndarray:
    """The same for each (..., label, label) table of counts, with NaN in place of None."""
    count, agreed = tables.sum(axis=(-2, -1)), np.trace(tables, axis1=-2, axis2=-1)
    by_chance = (tables.sum(axis=-1) * tables.sum(axis=-2)).sum(axis=-1)
    with np.errstate(invalid="ignore"):
        return (count * agreed - by_chance) / (count**2 - by_chance)
