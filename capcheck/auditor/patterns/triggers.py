"""Finding the visual feature that goes with a false claim.

The question is put to the images where the claim would be false: among those, what sets apart the
ones whose captions make it? Otherwise "sink" would go with "kitchen", and be true. Each half of the
images picks a few names, and only the other half can pass them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from capcheck.auditor.images import Images
from capcheck.auditor.patterns.groups import Group
from capcheck.claims.kinds import columns
from capcheck.core.findings import Sighting
from capcheck.profiles.profile import TriggerProfile
from capcheck.stats.association import best_cut, correlations, enrichment, logistic_gains, sigmoid

# Besides the vocabulary, a trigger can be one of the captions' commonest nouns, or a hint.
CAPTION_TERMS, MIN_TERM_UNITS, HINT_TERMS = 400, 4, 100
# A half fits so many terms, and puts so many of them to the other half.
SHORTLIST, PICKED = 24, 6
# Shared among all that are put to the test for one trigger.
SIGNIFICANCE = 0.01
# A term's peak rate is drawn towards the overall rate, by the weight of this many units.
PRIOR_UNITS = 4.0
# A further name for the trigger must have this share of the first one's gain.
ALTERNATIVE_SHARE = 0.5
MOST_NAMES = 3
# Merits are scaled to be log odds between names. Within these odds, two cannot be told apart.
MERIT_SCALE, TIED = 3.0, np.log(5)


@dataclass(frozen=True)
class Contrast:
    """The units on which one claim's trigger is sought."""

    group: Group
    units: np.ndarray
    claimed: np.ndarray
    weights: np.ndarray
    """How likely the claim would be false in each."""
    counted: np.ndarray
    """Whether it is in doubt, for those that make it, and would be false, for the rest."""

    def among(self, kept: np.ndarray) -> "Contrast":
        return replace(self, weights=self.weights * kept, counted=self.counted & kept)

    @property
    def cases(self) -> np.ndarray:
        return self.claimed & self.counted

    @property
    def halves(self) -> list[tuple["Contrast", "Contrast"]]:
        """Units are in random order, so dealing them out in turn splits the cases evenly."""
        first = np.where(self.cases, self.cases.cumsum(), (~self.cases).cumsum()) % 2 == 0
        return [(self.among(own), self.among(~own)) for own in (first, ~first)]

    def test(self, has: np.ndarray) -> "Test":
        with_error, without = (
            Sighting(images=int(own.sum()), showing=int((own & has).sum()))
            for own in (self.cases, self.counted & ~self.claimed)
        )
        chance = enrichment(with_error.showing, with_error.images, without.showing, without.images)
        return Test(with_error, without, chance)


@dataclass(frozen=True)
class Test:
    with_error: Sighting
    without_error: Sighting
    p_value: float


@dataclass(frozen=True)
class Name:
    """A term that passed on the half which did not pick it. The rest comes from all the units."""

    term: str
    test: Test
    cut: float
    gain: float
    merit: float
    has: np.ndarray
    """For each of the contrast's units."""


@dataclass(frozen=True)
class Trigger:
    names: list[Name]
    """Best first."""

    @property
    def first(self) -> Name:
        return self.names[0]

    @property
    def tied(self) -> list[Name]:
        return [name for name in self.names[1:] if self.first.merit - name.merit < TIED]


class TriggerSearch:
    """Holds each term's measurements on a bounded sample of units."""

    def __init__(
        self, images: Images, mentions: pl.DataFrame, hints: Sequence[str], units: np.ndarray
    ) -> None:
        """`units` is sorted."""
        self.images, self.units, self.scale = images, units, images.profile.triggers
        things = mentions.filter(columns.is_thing())
        sound = (pl.col("p_false") < images.profile.cuts.supported).sum()
        counts = things.unique(["name", "unit"], keep="first").group_by("name").agg(units=sound)
        counts = counts.filter(pl.col("units") >= MIN_TERM_UNITS)
        ranked = counts.sort("units", "name", descending=[True, False])["name"]
        self.nouns: list[str] = ranked[:CAPTION_TERMS].to_list()
        self._things = things.select("name", "concept", "unit")
        self.terms = list(
            dict.fromkeys([*self.nouns, *images.profile.trigger_words, *hints[:HINT_TERMS]])
        )
        if self.nouns:  # a trigger goes by the captions' own word for it
            repeats = np.triu(images.salience.synonyms(self.nouns, self.terms), 1)
            self.terms = [one for at, one in enumerate(self.terms) if not repeats[:, at].any()]
        self.shown = images.show(units, self.terms)
        self._named = self.named(units, self.terms)
        self._likely = _likely(self.shown + self.scale.named_bonus * self._named, self.scale.shown)

    def named(self, units: np.ndarray, terms: Sequence[str]) -> np.ndarray:
        """Whether each unit's captions name each term, or a synonym of it."""
        named = np.zeros((len(units), len(terms)), bool)
        if self.nouns and terms:
            same = self.images.salience.synonyms(self.nouns, terms)
            known = self._things.filter(pl.col("name").is_in(self.nouns))
            for name, where in known.group_by("name").agg("unit").iter_rows():
                if len(places := np.flatnonzero(same[self.nouns.index(name)])):
                    named[np.ix_(np.isin(units, where), places)] = True
        return named

    def open_to_error(self, group: Group, units: np.ndarray, shown: np.ndarray) -> np.ndarray:
        """How likely each unit could get the claim wrong. `shown` is the claim's salience."""
        if group.subject:  # only a caption that names a bus can call it red
            naming = self._things.filter(concept=group.subject)["unit"].to_numpy()
            return np.isin(units, np.union1d(naming, group.units)).astype(float)
        if not (group.kind.is_thing or group.kind.denies):
            return np.ones(len(units))
        there = _likely(shown.astype(float), self.scale.shown)
        return there if group.kind.denies else 1 - there

    def find(self, contrast: Contrast) -> Trigger | None:
        rows = np.searchsorted(self.units, contrast.units)
        likely, allowed = self._likely[rows], self._allowed(contrast.group, self.terms)
        picks = []
        for own, _ in contrast.halves:
            if not (own.cases.any() and (own.counted & ~own.claimed).any()):
                return None
            rough = np.where(allowed, correlations(likely, own.claimed, own.weights), -np.inf)
            picks += np.argsort(-rough, kind="stable")[: min(SHORTLIST, allowed.sum())].tolist()
        listed, places = np.unique(np.array(picks, int), return_inverse=True)
        at = np.ix_(rows, listed)
        terms = [self.terms[column] for column in listed]
        return self._best(contrast, terms, self.shown[at], self._named[at], np.split(places, 2))

    def test(self, contrast: Contrast, phrases: Sequence[str]) -> Trigger | None:
        """Try phrases from elsewhere as `find` tries its own terms."""
        if not phrases:
            return None
        allowed = self._allowed(contrast.group, phrases)
        terms = [phrase for phrase, fine in zip(phrases, allowed, strict=True) if fine]
        if not (terms and all(own.cases.any() for own, _ in contrast.halves)):
            return None
        shown, named = self.images.show(contrast.units, terms), self.named(contrast.units, terms)
        return self._best(contrast, terms, shown, named, [np.arange(len(terms))] * 2)

    def _best(
        self,
        contrast: Contrast,
        terms: Sequence[str],
        shown: np.ndarray,
        named: np.ndarray,
        shortlists: Sequence[np.ndarray],
    ) -> Trigger | None:
        scale, tests = self.scale, dict[int, Test]()
        measures = shown + scale.named_bonus * named

        def cut(own: Contrast, at: int) -> float:
            return best_cut(measures[:, at], own.claimed, own.weights, scale.lowest_cut)

        for (own, other), listed in zip(contrast.halves, shortlists, strict=True):
            merits = _merits(shown[:, listed], named[:, listed], own, scale)[1]
            for at in listed[np.argsort(-merits, kind="stable")[:PICKED]].tolist():
                test = other.test(measures[:, at] >= cut(own, at))
                if test.p_value <= SIGNIFICANCE / (2 * PICKED):
                    tests.setdefault(at, test)
        if not (passed := sorted(tests)):
            return None
        fits = zip(
            passed, *_merits(shown[:, passed], named[:, passed], contrast, scale), strict=True
        )
        names = []
        for at, gain, merit in sorted(fits, key=lambda fit: -fit[2]):
            level = cut(contrast, at)
            names.append(Name(terms[at], tests[at], level, gain, merit, measures[:, at] >= level))
        return Trigger(self._one_feature(names, contrast))

    def _one_feature(self, names: list[Name], contrast: Contrast) -> list[Name]:
        """The first name, and others that pick out mostly the same errors about as well."""
        first, terms = names[0], [name.term for name in names]
        same = self.images.salience.synonyms(terms, terms)
        return [
            name
            for at, name in enumerate(names)
            if not same[at, :at].any()
            and name.gain >= ALTERNATIVE_SHARE * first.gain
            and 2 * (name.has & first.has)[contrast.cases].sum() >= name.has[contrast.cases].sum()
        ][:MOST_NAMES]

    def _allowed(self, group: Group, terms: Sequence[str]) -> np.ndarray:
        """Neither a claim nor its subject is its own trigger."""
        return ~self.images.salience.related(group.subject or group.claim, terms)


def _likely(saliences: np.ndarray, even: float) -> np.ndarray:
    return sigmoid(2 * (saliences - even))


def _merits(
    shown: np.ndarray, named: np.ndarray, contrast: Contrast, scale: TriggerProfile
) -> tuple[np.ndarray, np.ndarray]:
    """Each term's gain and merit. The encoder and the captions each miss some triggers."""
    used = contrast.weights > 0
    shown, named = shown[used], named[used]
    weights, claimed = contrast.weights[used], contrast.claimed[used].astype(float)
    features = np.stack([sigmoid(1.5 * (shown.T - scale.shown)), named.T], axis=-1)
    gains, hits = logistic_gains(features, claimed, weights), weights * claimed

    def peak(clear: np.ndarray) -> np.ndarray:
        usual = PRIOR_UNITS * hits.sum() / weights.sum()
        return np.log((hits @ clear + usual) / (weights @ clear + PRIOR_UNITS))

    plain = _likely(shown, scale.unmistakable - scale.named_bonus / 2)
    peaks = (peak(plain) + peak(_likely(shown + scale.named_bonus * named, scale.unmistakable))) / 2
    familiarity = np.log1p((named * _likely(shown, scale.familiar_cut)).sum(axis=0))
    merits = np.log1p(gains) + scale.peak_weight * peaks + scale.familiarity_weight * familiarity
    return gains, MERIT_SCALE * merits
