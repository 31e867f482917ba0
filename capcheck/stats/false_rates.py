"""What share of a group of claims is false, given a detector and a witness that both err.

The answer is a posterior, so it holds whenever the drawing stops, and however the groups were
picked for their outcomes. Things differ in how hard they are to see, and it allows for that.
"""

from dataclasses import dataclass

import numpy as np

from capcheck.core.findings import Interval
from capcheck.stats.outcomes import Counts, Outcomes, grid

FALSE_DISCOVERY_RATE = 0.05

RATES = np.array([0, 2, 5, 10, 15, 20, 25, 30, 35, 40, 50, 60, 70, 80, 90, 100]) / 100
# No group follows the model exactly, so the detector's doubts count as this many at most.
MOST_DOUBTS = 40
# A whole dataset may be harder than the measured one, by so many deviations, with these chances.
HARDER, HARDER_CHANCES = (0, 0.5, 1), np.array([0.7, 0.22, 0.08])
# The chance that a thing is hidden in far more images than any that was measured.
UNFORESEEN = 0.002
# How hard a thing is and how often it is hidden are measured on the same claims, and so are partly
# one fact. The simulation in the tests sets this weight.
HIDDEN_WEIGHT = 0.75
_SHARES = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Posterior:
    """The share of a group's claims that are false, as a mixture of normal distributions."""

    weights: np.ndarray
    means: np.ndarray
    deviations: np.ndarray

    def above(self, share: float) -> float:
        return float(1 - self._below(np.array([share + 1e-6]))[0])

    def interval(self) -> Interval:
        below, estimate = self._below(_SHARES), round(float(self.weights @ self.means), 4)
        low, high = _SHARES[below <= 0.025].max(initial=0), _SHARES[below >= 0.975].min(initial=1)
        return Interval(
            low=min(round(low, 2), estimate), estimate=estimate, high=max(round(high, 2), estimate)
        )

    def _below(self, shares: np.ndarray) -> np.ndarray:
        from scipy.special import ndtr

        return ndtr((shares[:, None] - self.means) / self.deviations) @ self.weights


class Model:
    """Holds each outcome's chance at every false rate and hardness of true and of false claims."""

    def __init__(self, true: Outcomes, false: Outcomes, first_no: int, measured: bool) -> None:
        """The answers are noes from the level `first_no` on."""
        self._hidden_weight = HIDDEN_WEIGHT if measured else 1
        nodes = grid(0.6), grid(1.2)
        bands, answers = true.at(nodes[0])
        self._unseen = (bands * answers[..., first_no:].sum(axis=2))[:, 1:]
        self._weights = np.array([true.weights(nodes[0], harder) for harder in HARDER])
        self._false_weights = false.weights(nodes[1])
        self._true, self._false = _cells(true, nodes[0]), _cells(false, nodes[1])
        rates = RATES.astype(np.float32)[:, None, None]
        self._logs = np.log(
            rates * self._false[:, None, None] + (1 - rates) * self._true[:, None, :, None]
        )

    def likelihood(self, counts: Counts, hidden: float | None) -> np.ndarray:
        """(`HARDER`, `RATES`), up to a factor. With no `hidden`, any number may be hidden."""
        return self._weights @ self._fits(counts, hidden).sum(axis=2).T

    def doubting(self, counts: Counts) -> np.ndarray:
        """(`HARDER`, `RATES`), up to a factor: the likelihood of the detector's doubts alone."""
        believed, *doubted = _capped(counts)
        logs = believed * self._logs[0] + sum(doubted) * self._logs[1]
        return self._weights @ (_exp(logs) @ self._false_weights).T

    def posterior(self, counts: Counts, hidden: float, prior: np.ndarray) -> Posterior:
        weights = (self._fits(counts, hidden) * (prior.T @ self._weights)[..., None]).ravel()
        likely = np.flatnonzero(weights > 1e-4 * weights.max())
        rate, true, false = np.unravel_index(likely, self._logs.shape[1:])
        cells = np.concatenate([counts.claims - counts.answers.sum(axis=1), counts.answers.ravel()])
        used = np.flatnonzero(cells)
        if_false = RATES[rate] * self._false[used][:, false]
        chances = if_false / (if_false + (1 - RATES[rate]) * self._true[used][:, true])
        size = cells.sum()
        means, variances = cells[used] @ chances, cells[used] @ (chances * (1 - chances))
        return Posterior(
            weights[likely] / weights[likely].sum(), means / size, np.sqrt(variances) / size + 1e-9
        )

    def _fits(self, counts: Counts, hidden: float | None) -> np.ndarray:
        """(rates, true hardness, false hardness). An answer is weighed given its band."""
        bands = _capped(counts) - counts.answers.sum(axis=1)
        cells = np.concatenate([bands, counts.answers.ravel()]).astype(np.float32)
        logs = np.tensordot(cells, self._logs, 1)
        if hidden is not None:
            logs += self._plausibility(counts, hidden)[..., None]
        return _exp(logs) * self._false_weights

    def _plausibility(self, counts: Counts, hidden: float) -> np.ndarray:
        """No answer tells a thing that is too small to see from one that is not there.

        But such things are only so common. Their number is geometric, with the mean `hidden`. This
        is the log of how much rarer than usual are as many as each rate and hardness would need.
        """
        doubted = counts.claims[1:] + 1e-9
        unseen = counts.claims.sum() * self._unseen @ doubted / doubted.sum()
        times = np.maximum((1 - RATES)[:, None] * unseen * np.log1p(1 / hidden), 1)
        rarity = (times * np.exp(1 - times)) ** self._hidden_weight
        return np.log(rarity + UNFORESEEN).astype(np.float32)


def _capped(counts: Counts) -> np.ndarray:
    return (counts.claims * min(MOST_DOUBTS / counts.claims.sum(), 1)).astype(np.float32)


def _exp(logs: np.ndarray) -> np.ndarray:
    return np.exp((logs - logs.max()).clip(-60))


def _cells(outcomes: Outcomes, nodes: np.ndarray) -> np.ndarray:
    """(outcomes, nodes): each band with no answer, and then each band with each level."""
    bands, levels = outcomes.at(nodes)
    answered = (bands[..., None] * levels).reshape(len(nodes), -1)
    return np.concatenate([bands, answered], axis=1).T.astype(np.float32)
