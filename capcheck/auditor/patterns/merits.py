"""Which of several terms that all go with an error is its trigger.

A cup's setting, the table, is easier to see than the cup, and so often fits the errors better. The
profile holds what each of these measures is worth, as `bench triggers` fitted it.
"""

import numpy as np

from capcheck.profiles.profile import Merit, TriggerProfile
from capcheck.stats.association import sigmoid, standard_scores

# A term's rate is drawn towards the overall rate, by the weight of this many units.
PRIOR_UNITS = 4.0


def likely(saliences: np.ndarray, even: float) -> np.ndarray:
    return sigmoid(2 * (saliences - even))


def measure_terms(
    shown: np.ndarray,
    named: np.ndarray,
    claimed: np.ndarray,
    weights: np.ndarray,
    scale: TriggerProfile,
) -> dict[Merit, np.ndarray]:
    """From (units, terms) saliences and namings. The encoder and the captions each miss some."""
    used = weights > 0
    shown, named, weights = shown[used], named[used], weights[used].astype(np.float32)
    hits, measures = weights * claimed[used], shown + np.float32(scale.named_bonus) * named
    errors, seen = hits.sum(), likely(shown, scale.shown)
    clear = hits @ standard_scores(likely(measures, scale.likely_shown), weights)
    clearest = np.exp(-_ranks(measures, weights) / errors)
    usual = PRIOR_UNITS * errors / weights.sum()
    return {
        # How well its clear images fit the errors, and how far it stands out in them.
        "fit": np.log1p(clear.clip(0) ** 2 / errors / 2),
        "lift": hits @ standard_scores(measures, weights) / errors,
        # Much the same by the encoder alone, since captions that invent one thing invent others.
        "unaided": hits @ standard_scores(likely(shown, scale.likely_shown), weights) / errors,
        "salience": hits @ shown / errors,
        # The share of the errors whose captions name it though the encoder does not see it.
        "hearsay": hits @ (named * (1 - seen)) / errors,
        # The error's rate where it is clearest.
        "peak": np.log((hits @ clearest + usual) / (weights @ clearest + PRIOR_UNITS)),
        # A setting's salience varies more from image to image than a small thing's.
        "spread": np.log(shown.std(axis=0).clip(*(scale.spreads or (1e-3, None)))),
        # How often the captions name it where it is seen, and whether they do at all.
        "familiarity": np.log(((named * seen).sum(axis=0) + 0.5) / (seen.sum(axis=0) + 5)),
        "named": named.any(axis=0).astype(float),
    }


def merits(measures: dict[Merit, np.ndarray], scale: TriggerProfile) -> np.ndarray:
    """The log odds between the terms."""
    return np.sum([scale.merits.get(name, 0) * one for name, one in measures.items()], axis=0)


def _ranks(measures: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each unit and term, the weight of the units that show the term at least as well."""
    order, ranks = np.argsort(-measures, axis=0, kind="stable"), np.empty_like(measures)
    np.put_along_axis(ranks, order, np.cumsum(weights[order], axis=0), axis=0)
    return ranks
