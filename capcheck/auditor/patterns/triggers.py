"""Finding the visual feature that goes with a false claim.

The question is put to the images that do not show the claimed thing: among those, what sets apart
the ones whose captions claim it? Otherwise "sink" would go with "kitchen", and be true.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from capcheck.auditor.images import Images
from capcheck.auditor.patterns.image_map import clusters
from capcheck.detectors.salience import RELATED, SYNONYM, vocabulary
from capcheck.stats.association import best_cut, correlations, logistic_gains, sigmoid

# Besides the vocabulary, a trigger can be one of the captions' commonest nouns, or a hint.
CAPTION_TERMS, MIN_TERM_UNITS, HINT_TERMS = 400, 4, 100
SHORTLIST, NAMES_PER_CLUSTER = 36, 2
# An image is as likely as not to show a thing at this salience.
SHOWN = 2.5
# A caption that names the trigger counts for this much salience.
NAMED_BONUS = 2.0
# However well a lower cut would fit, an image does not show a trigger below this.
LOWEST_CUT = 1.5
# The log-likelihood ratio that a trigger needs. Chance reaches it for one term in 20,000.
MIN_GAIN = 10.0
# Terms are ranked by the log of their gain, plus these weights on two other logs. One is the
# claim's rate where the term is unmistakable: a cup's setting, the table, is easier to see and so
# fits better, but only where the cup itself is clear does the rate peak. The other is how often
# the captions use the term. The weights were fitted on the benchmark's tuning classes.
PEAK_RATE, FAMILIARITY = 1.6, 0.12
UNMISTAKABLE, PRIOR_UNITS = 5.0, 4.0
# A further name for the trigger must have this share of the first one's gain.
ALTERNATIVE_SHARE = 0.5
MOST_NAMES = 3


@dataclass(frozen=True)
class Trigger:
    names: list[str]
    """Best first. The first is the one that is measured."""
    cut: float
    gain: float


@dataclass(frozen=True)
class Contrast:
    """The units on which one claim's trigger is sought."""

    units: np.ndarray
    claimed: np.ndarray
    weights: np.ndarray
    """How likely the claim would be false in each."""
    claim: str
    subject: str | None


class TriggerSearch:
    """Holds each term's measurements on a bounded sample of units."""

    def __init__(
        self,
        images: Images,
        mentions: pl.DataFrame,
        hints: Sequence[str],
        units: np.ndarray,
        points: np.ndarray,
    ) -> None:
        """`units` is sorted, and `points` lays out its first ones."""
        self._images = images
        self._units = units
        things = mentions.filter(pl.col("subject").is_null(), ~pl.col("denied"))
        self._things = things.group_by("name", "unit").agg(pl.col("evidence").min())
        counts = self._things.group_by("name").agg(units=(pl.col("evidence") < 0).sum())
        counts = counts.filter(pl.col("units") >= MIN_TERM_UNITS)
        ranked = counts.sort("units", "name", descending=[True, False])["name"]
        self._nouns: list[str] = ranked[:CAPTION_TERMS].to_list()
        self.terms = list(dict.fromkeys([*self._nouns, *vocabulary(), *hints[:HINT_TERMS]]))
        self._shown = images.show(units, self.terms)
        self._named = self.named(units, self.terms)
        self._familiarity = np.log1p((self._named * sigmoid(2 * (self._shown - 2))).sum(axis=0))
        self._suggestions = self._name_clusters(mentions, points)

    def named(self, units: np.ndarray, terms: Sequence[str]) -> np.ndarray:
        """Whether each unit's captions name each term, or a synonym of it."""
        named = np.zeros((len(units), len(terms)), bool)
        if self._nouns and terms:
            same = self._images.salience.likeness(self._nouns, terms) >= SYNONYM
            known = self._things.filter(pl.col("name").is_in(self._nouns))
            for name, where in known.group_by("name").agg("unit").iter_rows():
                if len(columns := np.flatnonzero(same[self._nouns.index(name)])):
                    named[np.ix_(np.isin(units, where), columns)] = True
        return named

    def find(self, contrast: Contrast) -> Trigger | None:
        rows = np.searchsorted(self._units, contrast.units)
        shown, named = self._shown[rows], self._named[rows]
        outcome, weights = contrast.claimed.astype(float), contrast.weights
        if weights @ outcome < 1 or weights @ (1 - outcome) < 1:
            return None
        allowed = self._allowed(contrast, self.terms)
        rough = correlations(sigmoid(2 * (shown + NAMED_BONUS * named - 3)), outcome, weights)
        best = np.argsort(np.where(allowed, -rough, np.inf), kind="stable")[:SHORTLIST]
        suggested = self._suggested(contrast.units[contrast.claimed])
        columns = np.array([column for column in sorted({*best, *suggested}) if allowed[column]])
        gains = _gains(shown[:, columns], named[:, columns], contrast)
        peaks = _peak_rates(shown[:, columns] + NAMED_BONUS * named[:, columns], contrast)
        merit = np.log1p(gains) + PEAK_RATE * np.log(peaks)
        order = np.argsort(-(merit + FAMILIARITY * self._familiarity[columns]), kind="stable")
        if not (order := order[gains[order] >= MIN_GAIN]).size:
            return None
        first, gain = columns[order[0]], float(gains[order[0]])
        rivals = [self.terms[columns[i]] for i in order if gains[i] >= ALTERNATIVE_SHARE * gain]
        measure = shown[:, first] + NAMED_BONUS * named[:, first]
        return Trigger(
            self._distinct(rivals), best_cut(measure, outcome, weights, LOWEST_CUT), gain
        )

    def has(self, trigger: Trigger, units: np.ndarray) -> np.ndarray:
        """Which of the sampled units have the trigger."""
        place = np.searchsorted(self._units, units), self.terms.index(trigger.names[0])
        return self._shown[place] + NAMED_BONUS * self._named[place] >= trigger.cut

    def with_names(self, trigger: Trigger, contrast: Contrast, names: Sequence[str]) -> list[str]:
        """The trigger's names, with those of the proposed ones that the encoder bears out."""
        if not names:
            return trigger.names
        shown = self._images.show(contrast.units, names)
        gains = _gains(shown, self.named(contrast.units, names), contrast)
        fits = (gains >= ALTERNATIVE_SHARE * trigger.gain) & self._allowed(contrast, names)
        kept = [name for name, good in zip(names, fits, strict=True) if good]
        return self._distinct([*trigger.names[:2], *kept, *trigger.names[2:]])

    def _allowed(self, contrast: Contrast, terms: Sequence[str]) -> np.ndarray:
        """A claim is not its own trigger, but a bus may well be the trigger of "red bus"."""
        if contrast.subject:
            return np.array([term != contrast.claim for term in terms])
        return self._images.salience.likeness([contrast.claim], terms)[0] < RELATED

    def _distinct(self, names: Sequence[str]) -> list[str]:
        same = self._images.salience.likeness(names, names) >= SYNONYM
        return [name for i, name in enumerate(names) if not same[i, :i].any()][:MOST_NAMES]

    def _name_clusters(
        self, mentions: pl.DataFrame, points: np.ndarray
    ) -> list[tuple[np.ndarray, list[int]]]:
        """Groups of look-alike images with doubtful claims, and the terms that mark each group.

        These bring in a trigger that is too small to stand out in a plain correlation.
        """
        doubtful = mentions.filter(pl.col("evidence") > 0)["unit"].unique().to_numpy()
        rows = np.flatnonzero(np.isin(self._units[: len(points)], doubtful))
        labels, usual = clusters(points[rows]), self._shown.mean(axis=0)
        groups = [rows[labels == label] for label in range(labels.max(initial=-1) + 1)]
        lifts = [self._shown[group].mean(axis=0) - usual for group in groups]
        return [
            (self._units[group], np.argsort(-lift)[:NAMES_PER_CLUSTER].tolist())
            for group, lift in zip(groups, lifts, strict=True)
        ]

    def _suggested(self, claimed: np.ndarray) -> list[int]:
        return [
            column
            for units, columns in self._suggestions
            if np.isin(units, claimed).sum() >= MIN_TERM_UNITS
            for column in columns
        ]


def _peak_rates(measures: np.ndarray, contrast: Contrast) -> np.ndarray:
    """The claim's rate where each term is unmistakable, drawn towards its rate everywhere."""
    weights, hits = contrast.weights, contrast.weights * contrast.claimed
    clear, usual = sigmoid(2 * (measures - UNMISTAKABLE)), hits.sum() / weights.sum()
    return (hits @ clear + PRIOR_UNITS * usual) / (weights @ clear + PRIOR_UNITS)


def _gains(shown: np.ndarray, named: np.ndarray, contrast: Contrast) -> np.ndarray:
    """The encoder and the captions each miss some triggers, so both are evidence."""
    features = np.stack([sigmoid(1.5 * (shown.T - SHOWN)), named.T], axis=-1)
    return logistic_gains(features, contrast.claimed.astype(float), contrast.weights)
