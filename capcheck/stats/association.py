"""Statistics for proposing patterns: pure functions on arrays with a row for each unit."""

import numpy as np

NEWTON_STEPS = 10
RIDGE = 0.3
# A unit's false rate is never taken as 1, so that one true claim cannot sink a pattern.
_RATES = np.linspace(0.0, 0.95, 20)


def sigmoid(values: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(values / 2)


def mixture(evidence: np.ndarray) -> tuple[float, float]:
    """The likeliest share of false claims, and its log-likelihood ratio against none at all."""
    values, counts = np.unique(evidence.round(1), return_counts=True)
    gains = np.log1p(_RATES[:, None] * np.expm1(values)) @ counts
    return float(_RATES[gains.argmax()]), float(gains.max())


def correlations(features: np.ndarray, outcome: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Proportional to the weighted correlation of each column with the outcome."""
    centred = features - weights @ features / weights.sum()
    return (weights * outcome) @ centred / np.sqrt(weights @ centred**2 + 1e-9)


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
    return (
        float(feature[order][np.where(allowed, fit, -np.inf).argmax()]) if allowed.any() else lowest
    )


def _likelihood(fitted: np.ndarray, outcome: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.log(np.where(outcome > 0, fitted, 1 - fitted).clip(1e-9)) @ weights


def _binomial(hits: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    rate = np.clip(hits / sizes, 1e-9, 1 - 1e-9)
    return hits * np.log(rate) + (sizes - hits) * np.log1p(-rate)
