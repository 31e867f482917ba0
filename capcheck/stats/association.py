"""Statistics for proposing patterns: pure functions on arrays with a row for each unit."""

import numpy as np


def sigmoid(values: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(values / 2)


def correlations(features: np.ndarray, outcome: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Proportional to the weighted correlation of each column with the outcome."""
    weights, hits = weights.astype(features.dtype), (weights * outcome).astype(features.dtype)
    means = weights @ features / weights.sum()
    spreads = np.einsum("u,ut,ut->t", weights, features, features) - weights.sum() * means**2
    return (hits @ features - hits.sum() * means) / np.sqrt(spreads.clip(1e-6))


def enrichment(hits: int, cases: int, others_hit: int, others: int) -> float:
    """The chance that so many of the cases would be hits, were they like the others (Fisher)."""
    from scipy.stats import hypergeom

    if not (cases and others):
        return 1.0
    return float(hypergeom.sf(hits - 1, cases + others, hits + others_hit, cases))


def standard_scores(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each column in weighted standard deviations from its weighted mean."""
    centred = features - weights @ features / weights.sum()
    return centred / np.sqrt(weights @ centred**2 / weights.sum() + 1e-6)


def fit_choice(features: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Weights for (cases, options, features) whose sums are the log odds between the options.

    `right` says which options are. Several of a case's may be, and it needs one.
    """
    from scipy.optimize import minimize
    from scipy.special import logsumexp

    spreads = (features - features.mean(axis=1, keepdims=True)).std(axis=(0, 1)) + 1e-6

    def loss(weights: np.ndarray) -> float:
        odds = features @ (weights / spreads)
        missed = logsumexp(odds, axis=1) - logsumexp(odds, axis=1, b=right)
        return float(missed.sum() + weights @ weights / 2)

    return minimize(loss, np.zeros(features.shape[-1]), method="L-BFGS-B").x / spreads


def best_cut(feature: np.ndarray, outcome: np.ndarray, weights: np.ndarray, lowest: float) -> float:
    """The value above which the outcome's rate differs most, in likelihood, from the rest's."""
    order = np.argsort(-feature, kind="stable")
    hits, sizes = np.cumsum((weights * outcome)[order]), np.cumsum(weights[order]) + 1e-9
    fit = _binomial(hits, sizes) + _binomial(hits[-1] - hits, sizes[-1] - sizes + 1e-9)
    allowed = (hits / sizes > hits[-1] / sizes[-1]) & (feature[order] >= lowest)
    if not allowed.any():
        return lowest
    # Midway to the next, so that no rounding can move a unit across it.
    last = int(np.where(allowed, fit, -np.inf).argmax())
    return max(float(feature[order][last : last + 2].mean()), lowest)


def _binomial(hits: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    rate = np.clip(hits / sizes, 1e-9, 1 - 1e-9)
    return hits * np.log(rate) + (sizes - hits) * np.log1p(-rate)
