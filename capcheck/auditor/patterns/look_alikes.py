"""Triggers that no word names: clusters of look-alike images in which an error gathers."""

from collections.abc import Iterator

import numpy as np

from capcheck.auditor.patterns.describe import Finding, nameless_trigger
from capcheck.auditor.patterns.image_map import ImageMap
from capcheck.auditor.patterns.propose import MOST_TRIGGERS
from capcheck.auditor.patterns.trial import FEWEST_ANSWERS
from capcheck.auditor.patterns.triggers import MOST_NAMES, SIGNIFICANCE, Contrast, TriggerSearch
from capcheck.core.findings import Trigger

# Clusters are sought if the triggers leave this share of a claim's errors unexplained.
UNEXPLAINED_SHARE = 0.25
# A cluster is picked if the error is so many times commoner in it than overall, and is there twice.
PICKED_LIFT, PICKED_CASES = 3, 2
# The quick test asks whether errors gather in this share of the images, the most like the others.
NEAREST_SHARE = 0.05


def look_alike_triggers(finding: Finding, image_map: ImageMap) -> Iterator[Trigger]:
    """The map is clustered only if the errors that words leave over are many, and look alike."""
    pattern, search = finding.pattern, finding.search
    whole = left = finding.trial.extent.candidate.contrast
    if (
        pattern.status != "confirmed"
        or not pattern.everywhere
        or len(pattern.triggers) >= MOST_TRIGGERS
    ):
        return
    for trigger in finding.trial.extent.candidate.triggers:
        left = left.among(~trigger.first.has)
    left = left.among(mapped := np.isin(left.units, image_map.units))
    enough = max(FEWEST_ANSWERS, UNEXPLAINED_SHARE * (whole.cases & mapped).sum())
    if left.cases.sum() < enough or not _look_alike(left, search):
        return
    clusters = np.full(len(mapped), -1)
    clusters[mapped] = image_map.clusters
    for own, other in left.halves:
        test = other.test(has := np.isin(clusters, _picked(own, clusters)))
        if test.p_value <= SIGNIFICANCE / 2:
            found = nameless_trigger(has, test, left, whole)
            found.terms = _nearest_words(left, has, search)
            yield found
            return


def _look_alike(contrast: Contrast, search: TriggerSearch) -> bool:
    vectors = search.images.vectors[contrast.units].astype(np.float32)
    vectors -= vectors.mean(axis=0)
    for own, other in contrast.halves:
        likeness = vectors @ vectors[own.cases].mean(axis=0)
        nearest = likeness >= np.quantile(likeness[other.counted], 1 - NEAREST_SHARE)
        if other.test(nearest).p_value <= SIGNIFICANCE / 2:
            return True
    return False


def _picked(contrast: Contrast, clusters: np.ndarray) -> np.ndarray:
    cases, sizes = (np.bincount(clusters + 1, one) for one in (contrast.cases, contrast.counted))
    common = cases >= np.maximum(PICKED_LIFT * sizes * cases.sum() / sizes.sum(), PICKED_CASES)
    return np.flatnonzero(common[1:])


def _nearest_words(contrast: Contrast, has: np.ndarray, search: TriggerSearch) -> list[str]:
    rows = np.searchsorted(search.units, contrast.units[has])
    lift = search.shown[rows].mean(axis=0) - search.shown.mean(axis=0)
    return [search.terms[at] for at in np.argsort(-lift, kind="stable")[:MOST_NAMES]]
