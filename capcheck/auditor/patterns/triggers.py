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
from capcheck.auditor.patterns.merits import likely, measure_terms, merits
from capcheck.claims.kinds import columns
from capcheck.core.findings import Sighting
from capcheck.profiles.profile import Merit, TriggerProfile
from capcheck.stats.association import best_cut, correlations, enrichment

# Besides the vocabulary, a trigger can be one of the captions' commonest nouns, or a hint.
CAPTION_TERMS, MIN_TERM_UNITS, HINT_TERMS = 400, 4, 100
# A half fits so many terms, and puts so many of them to the other half.
SHORTLIST, PICKED = 24, 6
# A trigger must reach this, shared among all the names that are put to the test. Once one has, each
# of the others need only reach it alone: a small thing is seen in fewer errors than its setting.
SIGNIFICANCE = 0.01
# A further name for the trigger must have this share of the first one's gain.
ALTERNATIVE_SHARE = 0.5
MOST_NAMES = 3
# Within these log odds, two names cannot be told apart.
TIED = np.log(5)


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

    def measure(
        self, shown: np.ndarray, named: np.ndarray, scale: TriggerProfile
    ) -> dict[Merit, np.ndarray]:
        return measure_terms(shown, named, self.claimed, self.weights, scale)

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
        self._likely = likely(self.shown + self.scale.named_bonus * self._named, self.scale.shown)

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
        there = likely(shown.astype(float), self.scale.shown)
        return there if group.kind.denies else 1 - there

    def find(self, contrast: Contrast) -> Trigger | None:
        halves = [own for own, _ in contrast.halves]
        if not all(own.cases.any() and (own.counted & ~own.claimed).any() for own in halves):
            return None
        picks = np.concatenate([self.shortlist(own) for own in halves])
        listed, places = np.unique(picks, return_inverse=True)
        terms = [self.terms[column] for column in listed]
        shown, named = self.columns(contrast, listed)
        return self._best(contrast, terms, shown, named, np.split(places, 2), self.scale)

    def shortlist(self, contrast: Contrast) -> np.ndarray:
        """The places of the terms that go most with the errors."""
        allowed = self._allowed(contrast.group, self.terms)
        rows = np.searchsorted(self.units, contrast.units)
        claimed, weights = np.zeros((2, len(self.units)))
        claimed[rows], weights[rows] = contrast.claimed, contrast.weights
        rough = np.where(allowed, correlations(self._likely, claimed, weights), -np.inf)
        return np.argsort(-rough, kind="stable")[: min(SHORTLIST, allowed.sum())]

    def columns(self, contrast: Contrast, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Some terms' saliences in the contrast's units, and whether the captions name them."""
        at = np.ix_(np.searchsorted(self.units, contrast.units), places)
        return self.shown[at], self._named[at]

    def test(self, contrast: Contrast, phrases: Sequence[str]) -> Trigger | None:
        """Try phrases from elsewhere as `find` tries its own terms."""
        if not phrases:
            return None
        allowed = self._allowed(contrast.group, phrases)
        terms = [phrase for phrase, fine in zip(phrases, allowed, strict=True) if fine]
        if not (terms and all(own.cases.any() for own, _ in contrast.halves)):
            return None
        shown, named = self.images.show(contrast.units, terms), self.named(contrast.units, terms)
        # A phrase is proposed because the captions lack it, so that must not count against it.
        even = self.scale.merits | {"familiarity": 0, "named": 0}
        scale = self.scale.model_copy(update={"merits": even})
        return self._best(contrast, terms, shown, named, [np.arange(len(terms))] * 2, scale)

    def _best(
        self,
        contrast: Contrast,
        terms: Sequence[str],
        shown: np.ndarray,
        named: np.ndarray,
        shortlists: Sequence[np.ndarray],
        scale: TriggerProfile,
    ) -> Trigger | None:
        tests: dict[int, Test] = {}
        measures = shown + scale.named_bonus * named

        def cut(own: Contrast, at: int) -> float:
            return best_cut(measures[:, at], own.claimed, own.weights, scale.lowest_cut)

        for (own, other), listed in zip(contrast.halves, shortlists, strict=True):
            worth = merits(own.measure(shown[:, listed], named[:, listed], scale), scale)
            for at in listed[np.argsort(-worth, kind="stable")[:PICKED]].tolist():
                test = other.test(measures[:, at] >= cut(own, at))
                tests[at] = min(tests.get(at, test), test, key=lambda one: one.p_value)
        if not any(test.p_value <= SIGNIFICANCE / (2 * PICKED) for test in tests.values()):
            return None
        passed = sorted(at for at, test in tests.items() if test.p_value <= SIGNIFICANCE)
        measured = contrast.measure(shown[:, passed], named[:, passed], scale)
        fits = zip(passed, np.expm1(measured["fit"]), merits(measured, scale), strict=True)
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
