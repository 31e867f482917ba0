"""A detector that compares each caption with a trusted one, and not with the pixels."""

from collections.abc import Sequence

import numpy as np

from capcheck.claims.kinds import FIRST_KINDS, kind_of
from capcheck.claims.parsing import parse_caption
from capcheck.claims.radiology.findings import BILATERAL, parts_of_denial
from capcheck.core.types import Claim
from capcheck.detectors.adapters import DetectorSource
from capcheck.detectors.encoder import caption_score
from capcheck.detectors.passages import passages
from capcheck.detectors.protocols import Assessment, Item
from capcheck.detectors.salience import Salience
from capcheck.detectors.source import Cost, Source, Toolkit

STATED, CONTRADICTED = 1.0, -1.0


def reference_source(tools: Toolkit) -> Source:
    return DetectorSource(ReferenceDetector(tools), "reference", Cost.LOOKUP)


class ReferenceDetector:
    """A claim scores 1 if the reference states it, -1 if it denies it, else by nearest meaning."""

    batch_size = 64
    kinds = FIRST_KINDS | {"setting"}

    def __init__(self, tools: Toolkit) -> None:
        self.encoder = tools.encoder
        self.salience = Salience(tools.encoder, tools.profile)
        self.info = tools.encoder.info
        self.thresholds = tools.profile.thresholds("reference", self.info)

    def assess(self, items: Sequence[Item]) -> list[Assessment]:
        return [self._assess(item) for item in items]

    def _assess(self, item: Item) -> Assessment:
        if not (item.reference and item.reference.strip()):
            return Assessment(None, reason="no reference caption")
        reference = parse_caption(item.reference)
        said = self.salience.direction(
            self.encoder.embed_texts(passages(item.caption, item.parsed))
        )
        known = self.salience.direction(
            self.encoder.embed_texts(passages(item.reference, reference))
        )
        score = caption_score((said @ known.T).max(axis=1))
        if not item.parsed.claims:
            return Assessment(score)
        if present := [claim.concept for claim in reference.claims if not _denies(claim)]:
            known = np.concatenate([known, self.salience.direction(self.salience.embed(present))])
        claimed = self.salience.embed([claim.concept for claim in item.parsed.claims])
        nearest = (self.salience.direction(claimed) @ known.T).max(axis=1).tolist()
        pairs = zip(item.parsed.claims, nearest, strict=True)
        return Assessment(
            score, [_claim_score(claim, reference.claims, near) for claim, near in pairs]
        )


def said_of(claim: Claim, reference: Sequence[Claim]) -> bool | None:
    """Whether a reference's claims bear this one out or contradict it. None if they do neither."""
    stated, sides = _stated(reference), _sides(claim)
    denied = {other.concept for other in reference if _denies(other)}
    if _denies(claim):
        if stated.issuperset(parts_of_denial(claim.concept)):
            return False
        return claim.concept in denied or None
    if claim.concept in stated or (sides and stated >= sides):
        return True
    rivals = {rival.concept for rival in kind_of(claim.kind).rivals(claim)}
    return False if claim.concept in denied or rivals & stated else None


def _claim_score(claim: Claim, reference: Sequence[Claim], nearest: float) -> float | None:
    if (said := said_of(claim, reference)) is not None:
        return STATED if said else CONTRADICTED
    if _denies(claim):  # a trusted report lists what is there
        return None if parts_of_denial(claim.concept)[0] in _stated(reference) else STATED
    if claim.subject or claim.value:
        return None  # a reference that is silent on a colour or a pose says nothing about it
    return round(nearest, 4)


def _stated(reference: Sequence[Claim]) -> set[str]:
    present = (other for other in reference if not _denies(other))
    return {name for other in present for name in (other.concept, *_sides(other))}


def _denies(claim: Claim) -> bool:
    return kind_of(claim.kind).denies


def _sides(claim: Claim) -> set[str]:
    """What is on both sides is on each."""
    sides = kind_of(claim.kind).rivals(claim) if claim.value == BILATERAL else ()
    return {side.concept for side in sides}
