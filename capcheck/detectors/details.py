"""The encoder on what is said of a thing: its colour, number, deed or place, or on the setting.

A claim is compared with its rivals, in the regions that show its subject. These features take no
pass over the image, and next to no new text.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache

import numpy as np

from capcheck.claims.kinds import KINDS, kind_of
from capcheck.claims.kinds.counts import Count, bounds
from capcheck.claims.kinds.positions import Position
from capcheck.claims.kinds.relations import Relation, parts
from capcheck.core.types import Claim
from capcheck.detectors import sides
from capcheck.detectors.protocols import Item
from capcheck.detectors.salience import Salience
from capcheck.detectors.source import Cost, Observation, Source

MARGIN = "margin on the subject"
LEADS = ("lead in the whole", "lead on the subject", "margin in the whole", MARGIN)
"""A lead is over the average rival, and a margin over the best."""
SUBJECT = "subject in its region"
# "Red" is what "red car" and "red shirt" add to their nouns. That mean tells colours apart better
# than "red bus" does against "blue bus", and is the same for every subject.
ANCHORS = ("person", "dog", "car", "shirt", "chair", "umbrella")
# An encoder tells one from several, and not three from five.
ROUGH_COUNTS = {
    bounds("one"): ("one", "several"),
    bounds("several"): ("several", "one"),
    bounds("many"): ("several", "one"),
}
VALUES_IN_MEMORY = 1000


class DetailSource(Source):
    """`EncoderSource` reports these with its own. It stands alone only in a fit."""

    name = "encoder"
    cost = Cost.LOOKUP
    features = (*LEADS, SUBJECT, *sides.PLACE, *sides.ORDER)

    def __init__(self, salience: Salience, kinds: Collection[str] = KINDS) -> None:
        self.salience, self.kinds = salience, kinds
        self._meaning = lru_cache(VALUES_IN_MEMORY)(self._embed_value)

    def observe(self, items: Sequence[Item]) -> Iterator[Observation]:
        images = self.salience.encoder.embed_images([item.picture for item in items])
        for index, views in enumerate(self.salience.standardize(images.views)):
            if index not in images.errors:
                yield from self.of(index, items[index].parsed.claims, views)

    def of(self, index: int, claims: Sequence[Claim], views: np.ndarray) -> Iterator[Observation]:
        """`views` are one image's, standardized."""
        for number, claim in enumerate(claims):
            if claim.kind in self.kinds and claim.value and len(views) > 1:
                for feature, value in self._features(claim, claim.value, views).items():
                    yield Observation(index, number, feature, round(float(value), 4))

    def _features(self, claim: Claim, value: str, views: np.ndarray) -> dict[str, float]:
        def regions(thing: str) -> np.ndarray:
            return self.salience.by_view(views[1:], self.salience.embed([thing]))[:, 0]

        kind = kind_of(claim.kind)
        if isinstance(kind, Position):
            return sides.place(regions(claim.subject), value) if claim.subject else {}
        if isinstance(kind, Relation):
            if (found := parts(claim.concept)) and sides.has_direction(value):
                return sides.order(regions(found[0]), regions(found[2]), value)
            return {}
        if not len(meanings := self._with_rivals(claim, value)):
            return {}
        shown = views @ meanings.T
        subject = regions(claim.subject) if claim.subject else np.zeros(len(views) - 1)
        both = np.stack([shown[0], sides.focus(subject) @ shown[1:]])
        leads = [*(both[:, 0] - both[:, 1:].mean(axis=1)), *(both[:, 0] - both[:, 1:].max(axis=1))]
        return dict(zip(LEADS, leads, strict=True)) | {SUBJECT: subject.max()}

    def _with_rivals(self, claim: Claim, value: str) -> np.ndarray:
        """The vector of the claim's value and then those of its rivals, if it has any."""
        kind = kind_of(claim.kind)
        if isinstance(kind, Count):  # several trees do not look like several dogs
            both = [kind.concept(claim.subject, one) for one in ROUGH_COUNTS.get(bounds(value), ())]
            return self.salience.embed(both) if both else np.empty(0)
        values = [value, *rivals] if (rivals := kind.rival_values(value)) else []
        return np.array([self._meaning(claim.kind, one, bool(claim.subject)) for one in values])

    def _embed_value(self, kind: str, value: str, has_subject: bool) -> np.ndarray:
        subjects = ANCHORS if has_subject else (None,)
        return self.salience.embed([kind_of(kind).concept(s, value) for s in subjects]).mean(axis=0)
