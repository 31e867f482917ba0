"""Which trusted images show each concept, which lack it, and where it would be easy to believe."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from capcheck.calibrator.labels import claim_of
from capcheck.calibrator.trusted import Known
from capcheck.claims.kinds import kind_of
from capcheck.claims.radiology.recognition import is_report
from capcheck.claims.radiology.terms import REGIONS, members
from capcheck.core.types import Claim
from capcheck.profiles.sight import family

MIN_UNITS = 8
"""With fewer examples on either side, not even a perfect score could show sight."""
# An image's look-alikes are the nearest sixteenth of the others.
ALIKE_SHARE, FEWEST_ALIKE = 1 / 16, 10
# Of false claims, this share is taken to be made anywhere, and the rest where they are plausible.
ANYWHERE = 0.1
# So many of the commonest concepts serve as the surroundings of each other one.
COMPANIONS = 60
# From this share of captions, the data is radiology's.
REPORTS_SHARE = 0.2

Images = dict[Claim, set[int]]


@dataclass(frozen=True)
class Examples:
    """Images to test one concept on."""

    images: np.ndarray
    shown: np.ndarray
    plausible: np.ndarray
    """How likely a false claim is on each image that lacks it."""
    is_exact: bool
    """Whether those surely lack it. Otherwise it only went unnamed."""


class Truth:
    """Concepts are known by their index in `claims`, the commonest first."""

    def __init__(self, known: Sequence[Known], units: np.ndarray, vectors: np.ndarray) -> None:
        self.units, self._vectors = units, vectors
        self.reports = _is_radiology(known)
        shown: Images = defaultdict(set)
        lacking: Images = defaultdict(set)
        for image, one in enumerate(known):
            for claim, is_shown in self._said(one):
                (shown if is_shown else lacking)[_bare(claim)].add(image)
        settled = self._unlabelled(known)
        for claim, images in shown.items():
            for rival in kind_of(claim.kind).rivals(claim):
                settled[rival] |= images
        for claim, images in _elsewhere(shown if self.reports else {}):
            settled[claim] |= images
        self.claims = sorted(
            shown, key=lambda one: (-len(shown[one]), one.concept, one.kind, repr(one))
        )
        self.shown, self._lacking, self._settled = (
            _table(len(known), [found.get(claim, set()) for claim in self.claims])
            for found in (shown, lacking, settled)
        )
        # Where the sources disagree, the image is no example at all.
        self._disputed = self.shown & (self._lacking | self._settled)
        self.shown &= ~self._disputed

    def count(self, images: np.ndarray) -> int:
        """The units among these images."""
        return len(np.unique(self.units[images]))

    def examples(self, concept: int) -> Examples:
        """A caption names little of what is there, so labels and rivals come first."""
        shown, agreed = self.shown[:, concept], ~self._disputed[:, concept]
        is_exact = self.count(self._settled[:, concept] & agreed) >= MIN_UNITS
        lacking = self._settled[:, concept] | self._lacking[:, concept] if is_exact else ~shown
        images = np.flatnonzero((shown | lacking) & agreed)
        shown = shown[images]
        share = self.shown[self._alike[images], concept].mean(axis=1)
        if self.is_measurable(concept, images[~shown]):
            share = self._guessed(concept, images, shown, share)
        plausible = (1 - ANYWHERE) * share + ANYWHERE * max(share.mean(), 1e-6)
        return Examples(images, shown, plausible, is_exact)

    def is_measurable(self, concept: int, lacking: np.ndarray) -> bool:
        """What is said of a subject is measured with the rest of its kind."""
        counts = self.count(self.shown[:, concept]), self.count(lacking)
        return self.claims[concept].subject is None and min(counts) >= MIN_UNITS

    def _said(self, known: Known) -> Iterator[tuple[Claim, bool]]:
        for reading in known.captions:
            yield from ((claim, not kind_of(claim.kind).denies) for claim in reading.parsed.claims)
        for labels in known.labels.values():
            yield from ((claim_of(label, self.reports), True) for label in labels)
        yield from known.decided

    def _unlabelled(self, known: Sequence[Known]) -> Images:
        """An image lacks what a column lists for others and not for it."""
        rows = [
            (image, column, {_bare(claim_of(label, self.reports)) for label in labels})
            for image, one in enumerate(known)
            for column, labels in one.labels.items()
        ]
        listed: dict[str, set[Claim]] = defaultdict(set)
        for _, column, own in rows:
            listed[column] |= own
        lacking: Images = defaultdict(set)
        for image, column, own in rows:
            for claim in listed[column] - own:
                lacking[claim].add(image)
        return lacking

    @cached_property
    def _alike(self) -> np.ndarray:
        """For each image, the nearest ones of other units."""
        moved = self._vectors - self._vectors.mean(axis=0)
        moved /= np.maximum(np.linalg.norm(moved, axis=1, keepdims=True), 1e-9)
        distances = np.where(self.units[:, None] == self.units, np.inf, -moved @ moved.T)
        count = max(round(ALIKE_SHARE * len(moved)), FEWEST_ALIKE)
        return np.argpartition(distances, count, axis=1)[:, :count]

    def _guessed(
        self, concept: int, images: np.ndarray, shown: np.ndarray, share: np.ndarray
    ) -> np.ndarray:
        """The chance of the concept, going by look-alikes and by what else the image shows."""
        from sklearn.linear_model import LogisticRegression

        name = self.claims[concept].concept
        others = [
            at
            for at, claim in enumerate(self.claims[:COMPANIONS])
            if name not in (claim.concept, claim.subject)
        ]
        clues = np.column_stack(
            [np.log(share + 1 / self._alike.shape[1]), self.shown[:, others][images]]
        )
        return LogisticRegression(max_iter=1000).fit(clues, shown).predict_proba(clues)[:, 1]


def _bare(claim: Claim) -> Claim:
    """The same for every mention of a concept, and for its denial."""
    return replace(claim, text="", start=0, end=0, kind=family(claim.kind))


def _elsewhere(shown: Images) -> Iterator[tuple[Claim, set[int]]]:
    """Few captions of a head name the brain, so an organ is set against the other regions alone."""
    regions = [[one for one in shown if one.concept in members(name)] for name in REGIONS]
    placed = [set().union(*(shown[organ] for organ in organs)) for organs in regions]
    for organs, own in zip(regions, placed, strict=True):
        yield from ((organ, set().union(*placed) - own) for organ in organs)


def _table(rows: int, columns: Sequence[set[int]]) -> np.ndarray:
    table = np.zeros((rows, len(columns)), bool)
    for column, images in enumerate(columns):
        table[list(images), column] = True
    return table


def _is_radiology(known: Sequence[Known]) -> bool:
    styles = [reading.parsed.style for one in known for reading in one.captions]
    if styles:
        return styles.count("report") >= REPORTS_SHARE * len(styles)
    labels = {label for one in known for listed in one.labels.values() for label in listed}
    return is_report(", ".join(sorted(labels)))
