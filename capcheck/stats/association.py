"""Statistics for proposing patterns: pure functions on arrays with a row for each unit."""

import numpy as np

NEWTON_STEPS = 10
RIDGE = 0.3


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


def logistic_gains(features: np.ndarray, outcome: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """How well each of several (units, columns) designs explains a binary outcome.

    The gain is the log-likelihood ratio of a weighted logistic regression against a constant. It
    is 0 where the columns make the outcome rarer.
    """
    rate = float(np.clip(weights @ outcome / weights.sum(), 1e-6, 1 - 1e-6))
    design = np.concatenate([np.ones_like(features[..., :1]), features], axis=-1)
    across = design.transpose(0, 2, 1)
    penalty = RIDGE * np.diag([1e-3] + [1.0] * features.shape[-1])
    slopes = np.zeros((len(design), design.shape[-1], 1))
    slopes[:, 0] = np.log(rate / (1 - rate))
    for _ in range(NEWTON_STEPS):
        fitted = sigmoid(design @ slopes)
        curvature = across @ (design * (weights[:, None] * fitted * (1 - fitted))) + penalty
        gradient = across @ (weights[:, None] * (outcome[:, None] - fitted)) - penalty @ slopes
        step = np.linalg.solve(curvature, gradient)
        slopes += step / np.maximum(1, np.abs(step).max(axis=1, keepdims=True) / 2)
    gains = _likelihood(sigmoid(design @ slopes)[..., 0], outcome, weights)
    gains -= _likelihood(np.full(len(outcome), rate), outcome, weights)
    return np.where(slopes[:, 1:, 0].sum(axis=1) > 0, np.maximum(gains, 0), 0)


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


def _likelihood(fitted: np.ndarray, outcome: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.log(np.where(outcome > 0, fitted, 1 - fitted).clip(1e-9)) @ weights


def _binomial(hits: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    rate = np.clip(hits / sizes, 1e-9, 1 - 1e-9)
    return hits * np.log(rate) + (sizes - hits) * np.log1p(-rate)
