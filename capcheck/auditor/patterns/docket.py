"""All of a dataset's claims, and what the answers on each say of the others."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from capcheck.auditor.images import Images
from capcheck.auditor.patterns.extent import Extent
from capcheck.auditor.patterns.groups import Group
from capcheck.auditor.patterns.third_opinion import ThirdOpinion
from capcheck.auditor.patterns.witnesses import Witness
from capcheck.profiles.errors import ASSUMED, ErrorRates, Hidden
from capcheck.stats import habits
from capcheck.stats.outcomes import Counts

LIKENESS_SAMPLE = 2000
# The share of a thing's hidden cases with a trigger may be so many times that of plain ones.
GATHERED = 3
# Neither that nor terse captions bring the expected number below this. Where the detector sees a
# thing says little of where it hides, unless it has shown that it knows the word, by believing it.
FEWEST_HIDDEN, FEWEST_HIDDEN_IF_KNOWN = 2, 0.5
KNOWN_FROM = 3


class Docket:
    """The dataset's claims and all answers on them. Each is judged in the light of the others."""

    def __init__(
        self,
        groups: Sequence[Group],
        witnesses: Sequence[Witness],
        images: Images,
        floor: float,
        third: ThirdOpinion | None = None,
    ) -> None:
        self.groups, self.witnesses, self.floor, self.third = groups, witnesses, floor, third
        self._images = len(images.units)
        mean = images.vectors[images.units[:LIKENESS_SAMPLE]].astype(np.float32).mean(axis=0)
        self.likeness = float(mean @ mean)
        self.answers: dict[Group, dict[int, float | None]] = defaultdict(dict)
        """For each claim, by unit: the probability that it is true."""
        self.reweighed: dict[Group, dict[int, float | None]] = defaultdict(dict)
        """The same answers, for the claims on which the third opinion was heard."""
        self._known: dict[tuple[Group, int, int], np.ndarray] = {}
        self._errors: dict[Group, ErrorRates] = {}

    def witness(self, group: Group) -> Witness | None:
        return next((one for one in self.witnesses if one.cost(group)), None)

    def errors(self, group: Group) -> ErrorRates:
        if group not in self._errors:
            witness = self.witness(group)
            self._errors[group] = witness.errors(group) if witness else ASSUMED
        return self._errors[group]

    def peers(self, group: Group) -> list[np.ndarray]:
        """What the other doubted claims say of the captioner. A plain sky says nothing of cups."""
        peers = (one for one in self._doubted if one is not group and _alike(one, group))
        return list(map(self._evidence, peers))

    @cached_property
    def _doubted(self) -> list[Group]:
        return [
            one
            for one in self.groups
            if np.mean(one.doubts >= self.errors(one).doubts[0]) > self.floor
        ]

    def hidden(self, extent: Extent, rates: Hidden, counts: Counts) -> float:
        """How many of a candidate's claims are expected to be true, and missed by both models."""
        candidate = extent.candidate
        hidden = rates.expected(extent.images, self.likeness if candidate.everywhere else 1, counts)
        if candidate.rival or not rates.doubted:
            return hidden
        anywhere = rates.expected(self._images, self.likeness, counts)
        gathered = min(hidden, anywhere * min(GATHERED * extent.sightings, 1))
        others = sum(n for one, n in self._doubted_things.items() if one is not candidate.group)
        believed = (candidate.group.doubts < self.errors(candidate.group).doubts[0]).sum()
        fewest = FEWEST_HIDDEN_IF_KNOWN if believed >= KNOWN_FROM else FEWEST_HIDDEN
        return max(gathered * rates.thoroughness(others / self._images), min(hidden, fewest))

    @cached_property
    def _doubted_things(self) -> dict[Group, int]:
        things = (one for one in self.groups if one.kind.is_thing)
        return {one: int((one.doubts >= self.errors(one).doubts[0]).sum()) for one in things}

    def _evidence(self, group: Group) -> np.ndarray:
        """A dataset may just be rich in things that are too small for the witness.

        So how many it misses counts against the captioner only where the finder misses them too.
        """
        answers, reweighed = self.answers[group], self.reweighed[group]
        if (key := (group, len(answers), len(reweighed))) not in self._known:
            errors = self.third.errors if self.third and reweighed else self.errors(group)
            counts = errors.count(group.doubts, truths_of(group.units, reweighed or answers, 1))
            # With no allowance for terse captions, which would add up over many claims.
            hidden = errors.hidden.expected(self._images, self.likeness, counts)
            likelihood = errors.model.likelihood(counts, hidden if reweighed else None)
            priors = habits.priors(group.doubts, errors.model.doubting(counts))
            self._known[key] = habits.evidence(priors, likelihood)
        return self._known[key]


def _alike(one: Group, other: Group) -> bool:
    """A captioner that invents things need not miscount them too."""
    return one.kind is other.kind or (one.kind.is_thing and other.kind.is_thing)


def truths_of(units: np.ndarray, answers: Mapping[int, float | None], silence: float) -> np.ndarray:
    """NaN for a unit that was not asked about."""
    truths, asked = np.full(len(units), np.nan), np.isin(units, list(answers))
    given = (answers[unit] for unit in units[asked].tolist())
    truths[asked] = [silence if truth is None else truth for truth in given]
    return truths
