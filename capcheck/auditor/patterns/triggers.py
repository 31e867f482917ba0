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
from capcheck.profiles.profile import TriggerProfile
from capcheck.stats.association import best_cut, correlations, logistic_gains, sigmoid

# Besides the vocabulary, a trigger can be one of the captions' commonest nouns, or a hint.
CAPTION_TERMS, MIN_TERM_UNITS, HINT_TERMS = 400, 4, 100
SHORTLIST, NAMES_PER_CLUSTER = 36, 2
# The log-likelihood ratio that a trigger needs. Chance reaches it for one term in 20,000.
MIN_GAIN = 10.0
# A term's peak rate is drawn towards the overall rate, by the weight of this many units.
PRIOR_UNITS = 4.0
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
        self.scale = images.profile.triggers
        self._units = units
        things = mentions.filter(pl.col("subject").is_null(), ~pl.col("denied"))
        self._things = things.group_by("name", "unit").agg(pl.col("evidence").min())
        counts = self._things.group_by("name").agg(units=(pl.col("evidence") < 0).sum())
        counts = counts.filter(pl.col("units") >= MIN_TERM_UNITS)
        ranked = counts.sort("units", "name", descending=[True, False])["name"]
        self._nouns: list[str] = ranked[:CAPTION_TERMS].to_list()
        self.terms = list(
            dict.fromkeys([*self._nouns, *images.profile.vocabulary, *hints[:HINT_TERMS]])
        )
        self._shown = images.show(units, self.terms)
        self._named = self.named(units, self.terms)
        self._familiarity = np.log1p(
            (self._named * sigmoid(2 * (self._shown - self.scale.familiar_cut))).sum(axis=0)
        )
        self._suggestions = self._name_clusters(mentions, points)

    def named(self, units: np.ndarray, terms: Sequence[str]) -> np.ndarray:
        """Whether each unit's captions name each term, or a synonym of it."""
        named = np.zeros((len(units), len(terms)), bool)
        if self._nouns and terms:
            same = self._images.salience.synonyms(self._nouns, terms)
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
        scale = self.scale
        measures = shown + scale.named_bonus * named
        rough = correlations(sigmoid(2 * (measures - scale.rough_cut)), outcome, weights)
        best = np.argsort(np.where(allowed, -rough, np.inf), kind="stable")[:SHORTLIST]
        suggested = self._suggested(contrast.units[contrast.claimed])
        columns = np.array([column for column in sorted({*best, *suggested}) if allowed[column]])
        gains = _gains(shown[:, columns], named[:, columns], contrast, scale)
        peaks = _peak_rates(measures[:, columns], contrast, scale)
        merit = np.log1p(gains) + scale.peak_weight * np.log(peaks)
        merit += scale.familiarity_weight * self._familiarity[columns]
        order = np.argsort(-merit, kind="stable")
        if not (order := order[gains[order] >= MIN_GAIN]).size:
            return None
        first, gain = columns[order[0]], float(gains[order[0]])
        rivals = [self.terms[columns[i]] for i in order if gains[i] >= ALTERNATIVE_SHARE * gain]
        cut = best_cut(measures[:, first], outcome, weights, scale.lowest_cut)
        return Trigger(self._distinct(rivals), cut, gain)

    def has(self, trigger: Trigger, units: np.ndarray) -> np.ndarray:
        """Which of the sampled units have the trigger."""
        place = np.searchsorted(self._units, units), self.terms.index(trigger.names[0])
        return self._shown[place] + self.scale.named_bonus * self._named[place] >= trigger.cut

    def with_names(self, trigger: Trigger, contrast: Contrast, names: Sequence[str]) -> list[str]:
        """The trigger's names, with those of the proposed ones that the encoder bears out."""
        if not names:
            return trigger.names
        shown = self._images.show(contrast.units, names)
        gains = _gains(shown, self.named(contrast.units, names), contrast, self.scale)
        fits = (gains >= ALTERNATIVE_SHARE * trigger.gain) & self._allowed(contrast, names)
        kept = [name for name, good in zip(names, fits, strict=True) if good]
        return self._distinct([*trigger.names[:2], *kept, *trigger.names[2:]])

    def _allowed(self, contrast: Contrast, terms: Sequence[str]) -> np.ndarray:
        """A claim is not its own trigger, but a bus may well be the trigger of "red bus"."""
        if contrast.subject:
            return np.array([term != contrast.claim for term in terms])
        return ~self._images.salience.related(contrast.claim, terms)

    def _distinct(self, names: Sequence[str]) -> list[str]:
        same = self._images.salience.synonyms(names, names)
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


def _peak_rates(measures: np.ndarray, contrast: Contrast, scale: TriggerProfile) -> np.ndarray:
    """The claim's rate where each term is unmistakable, drawn towards its rate everywhere."""
    weights, hits = contrast.weights, contrast.weights * contrast.claimed
    clear, usual = sigmoid(2 * (measures - scale.unmistakable)), hits.sum() / weights.sum()
    return (hits @ clear + PRIOR_UNITS * usual) / (weights @ clear + PRIOR_UNITS)


def _gains(
    shown: np.ndarray, named: np.ndarray, contrast: Contrast, scale: TriggerProfile
) -> np.ndarray:
    """The encoder and the captions each miss some triggers, so both are evidence."""
    features = np.stack([sigmoid(1.5 * (shown.T - scale.shown)), named.T], axis=-1)
    return logistic_gains(features, contrast.claimed.astype(float), contrast.weights)
