"""What a detector and a witness make of claims, where some things are harder to see than others.

The detector doubts a claim or does not. A witness may then give an answer, at one of several levels
from yes to no. Each group of claims has its own hardness for the two, which tilts their odds.
"""

from dataclasses import dataclass

import numpy as np

from capcheck.stats.association import sigmoid

# Hardness is summed over a grid, out to this many standard deviations.
REACH = 3.7
_RAREST = 1e-6


@dataclass(frozen=True)
class Counts:
    """A group's claims lie in bands, by the detector's doubt. It doubts all but the first band."""

    claims: np.ndarray
    answers: np.ndarray
    """(bands, levels): those of them that a witness answered."""


@dataclass(frozen=True)
class Outcomes:
    doubted: float
    """The share of a typical group's claims."""
    answers: np.ndarray
    """(bands, levels): for each band, the shares of its answers."""
    spreads: tuple[float, float]
    """How the log odds of the two vary between groups, as standard deviations."""
    correlation: float

    def at(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each (detector, witness) hardness, the chances of the bands and of the answers.

        Which band a doubted claim falls in is no evidence: some things are either plain or hidden.
        """
        first, second = (nodes * self.spreads).T
        bands = tilted(np.array([1 - self.doubted, self.doubted]), first[:, None])
        bands = bands.repeat([1, len(self.answers) - 1], axis=1)
        return bands, tilted(self.answers, second[:, None, None])

    def weights(self, nodes: np.ndarray, harder: float = 0) -> np.ndarray:
        """How common each hardness is, where all groups are so many deviations `harder`."""
        (x, y), r = (nodes - harder).T, self.correlation
        density = np.exp(-(x * x - 2 * r * x * y + y * y) / (2 * (1 - r * r)))
        return density / density.sum()


def grid(step: float) -> np.ndarray:
    line = step * np.arange(-int(REACH / step), int(REACH / step) + 1)
    nodes = np.stack(np.meshgrid(line, line), axis=-1).reshape(-1, 2)
    return nodes[np.abs(nodes[:, 0] - nodes[:, 1]) <= 1.5 * REACH]


def tilted(shares: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Add `shift` to the log odds of reaching each of some ordered outcomes, or a later one."""
    below = (shares.cumsum(axis=-1) / shares.sum(axis=-1, keepdims=True))[..., :-1]
    below = below.clip(_RAREST, 1 - _RAREST)
    moved = sigmoid(np.log(below / (1 - below)) - shift)
    return np.diff(moved, prepend=0, append=1).clip(_RAREST)


def fit_outcomes(groups: list[Counts], usual_spread: float) -> Outcomes:
    """By maximum likelihood. With few groups, the spreads stay near `usual_spread`."""
    from scipy.optimize import minimize
    from scipy.special import logsumexp

    counts = np.array([[*group.claims, *group.answers.ravel()] for group in groups])
    (bands, levels), nodes = groups[0].answers.shape, grid(0.4)
    ends = np.cumsum([1, levels, bands - 1, 2])

    def outcomes(values: np.ndarray) -> Outcomes:
        (doubted,), shares, steps, spreads, (tie,) = np.split(values, ends)
        offsets = np.cumsum([0, *steps])
        answers = tilted(np.exp(shares), (offsets - offsets.mean())[:, None])
        first, second = usual_spread * np.exp(spreads)
        return Outcomes(float(sigmoid(doubted)), answers, (first, second), 0.9 * np.tanh(tie))

    def loss(values: np.ndarray) -> float:
        own = outcomes(values)
        logs = np.log(np.hstack([part.reshape(len(nodes), -1) for part in own.at(nodes)]))
        # One imagined claim of every outcome keeps a rate that was never seen above zero.
        imagined = np.log(own.doubted * (1 - own.doubted)) + np.log(own.answers).mean(axis=0).sum()
        held = 0.5 * (values[ends[1] :] ** 2).sum() + 2 * (values[ends[2] : ends[3]] ** 2).sum()
        return held - imagined - logsumexp(counts @ logs.T, b=own.weights(nodes), axis=1).sum()

    start = np.zeros(ends[-1] + 1)
    return outcomes(minimize(loss, start, method="L-BFGS-B", bounds=[(-8, 8)] * len(start)).x)
