"""Fitting and testing the encoder's readings: of a claim's words, and by a probe."""

from dataclasses import dataclass

import numpy as np

from capcheck.calibrator.mismatches import Case, scored
from capcheck.calibrator.seeing import Scored
from capcheck.calibrator.truth import Examples
from capcheck.core.findings import Interval
from capcheck.detectors.probes import Names, names_in
from capcheck.profiles.sight import Crossed, Domain, Linear, Probe
from capcheck.stats.intervals import wilson
from capcheck.stats.separation import effective_size, log_likelihood_ratio

FOLDS = 5
# A probe reads this many principal components, scaled so that an image's length is about 1.
COMPONENTS = 128
PROBE_PENALTY = 0.5
CENTRES = 8
# Tukey's fence for values that are far out, in interquartile ranges.
FAR_OUT = 3


def fit_by_name(
    cases: list[Case], names: Names, views: np.ndarray, units: np.ndarray
) -> tuple[Linear, Scored]:
    """One reading for all of a kind's claims. `views` are standardized."""
    names.salience.embed([name for one in {case.claim for case in cases} for name in names_in(one)])
    values = np.vstack([names.measure(views[one.image, None], one.claim) for one in cases])
    known = scored(cases, np.zeros(len(cases)), units)
    weights = np.where(known.shown, 1, known.plausible)
    fits = []
    for held in _folds(known):
        fits.append(log_likelihood_ratio(values[~held], known.shown[~held], weights[~held]))
        known.scores[held] = values[held] @ fits[-1][0] + fits[-1][1]
    slopes, bias = _mean(fits)
    return Linear(bias=round(bias, 4), weights=slopes.round(4).tolist()), known


@dataclass(frozen=True)
class Space:
    """The images' principal components, in which a probe is quick to fit."""

    centre: np.ndarray
    axes: np.ndarray
    points: np.ndarray

    @classmethod
    def of(cls, vectors: np.ndarray) -> "Space":
        centre = vectors.mean(axis=0)
        moved = vectors - centre
        variances, axes = (part[..., -COMPONENTS:] for part in np.linalg.eigh(moved.T @ moved))
        # Whitened halfway, so that a detail has a chance beside the few largest differences.
        axes /= np.maximum(variances, 1e-4 * variances.max()) ** 0.25
        axes /= np.sqrt(((moved @ axes) ** 2).sum(axis=1).mean())
        return cls(centre, axes, moved @ axes)


def fit_probe(
    examples: Examples, space: Space, by_name: np.ndarray, units: np.ndarray, cut: float
) -> tuple[Probe, Scored]:
    """The probe is the mean of one for each fold, so its scale is that of the held-out scores.

    Those are then turned into evidence against plausible false claims. Below `cut`, a claim is
    unsupported.
    """
    images, shown = examples.images, examples.shown
    values = np.column_stack([space.points[images], by_name[images]])
    ones = np.ones(len(images))
    known = Scored(np.zeros(len(images)), shown, units[images], ones, examples.plausible)
    fits, weights = [], known.weights(ones)
    for held in _folds(known):
        fits.append(
            log_likelihood_ratio(values[~held], shown[~held], weights[~held], PROBE_PENALTY)
        )
        known.scores[held] = values[held] @ fits[-1][0] + fits[-1][1]
    slopes, bias = _mean(fits)
    plausible = known.weights(known.plausible / known.plausible[~shown].mean())
    (scale,), shift = log_likelihood_ratio(known.scores[:, None], shown, plausible)
    evidence = scale * known.scores + shift
    # A negative scale undoes what the folds' chance differences suggest, and shows no sight.
    known.scores[:] = evidence if scale > 0 else known.scores
    on_vector = scale * space.axes @ slopes[:-1]
    rounded = on_vector.round(3)
    outcomes = 2 * (by_name[images] <= 0) + (evidence < 0)
    if_shown, if_lacking = (_crossed(outcomes[own], known.units[own]) for own in (shown, ~shown))
    probe = Probe(
        bias=round(scale * bias + shift - float(rounded @ space.centre), 4),
        weights=rounded.tolist(),
        by_name=round(scale * slopes[-1], 4),
        no_if_shown=_share(evidence[shown] < cut, known.units[shown]),
        no_if_lacking=_share(evidence[~shown] < cut, known.units[~shown]),
        crossed=(if_shown, if_lacking) if by_name.any() else None,
    )
    return probe, known


def fit_domain(vectors: np.ndarray, reports: bool, seed: int) -> Domain:
    """How near a new image of this domain lies to a centre is seen on images that made none."""
    from scipy.cluster.vq import kmeans

    def centres(own: np.ndarray) -> np.ndarray:
        found, _ = kmeans(own, CENTRES, iter=2, rng=np.random.default_rng(seed))
        return found / np.linalg.norm(found, axis=1, keepdims=True)

    halves = vectors[::2], vectors[1::2]
    near = np.concatenate(
        [(own @ centres(other).T).max(axis=1) for own, other in (halves, halves[::-1])]
    )
    low, high = np.quantile(near, [0.25, 0.75])
    return Domain(
        centres=centres(vectors).astype(float).round(4).tolist(),
        least_cosine=round(float(low - FAR_OUT * (high - low)), 4),
        reports=reports,
    )


def _folds(known: Scored) -> list[np.ndarray]:
    """Whole units, dealt out so that each fold has its share of those that show the concept."""
    units, inverse = np.unique(known.units, return_inverse=True)
    order = np.argsort(np.bincount(inverse, known.shown) / np.bincount(inverse), kind="stable")
    fold = np.empty(len(units), int)
    fold[order] = np.arange(len(units)) % FOLDS
    return [fold[inverse] == number for number in range(FOLDS)]


def _mean(fits: list[tuple[np.ndarray, float]]) -> tuple[np.ndarray, float]:
    slopes, biases = zip(*fits, strict=True)
    return np.mean(slopes, axis=0, dtype=float), float(np.mean(biases))


def _crossed(outcomes: np.ndarray, units: np.ndarray) -> Crossed:
    """A unit's images count as one."""
    return tuple(np.bincount(outcomes, 1 / np.bincount(units)[units], 4).round(2).tolist())


def _share(hits: np.ndarray, units: np.ndarray) -> Interval:
    size = effective_size(np.ones(len(units)), units)
    share = wilson(hits.mean() * size, size)
    return Interval(**{end: round(value, 4) for end, value in share})
