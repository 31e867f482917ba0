"""A summarizer's names for a trigger, put to the test that the search's own terms must pass."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from capcheck.auditor.patterns.describe import Finding, named_trigger
from capcheck.auditor.patterns.extent import measure
from capcheck.auditor.patterns.propose import MOST_TRIGGERS
from capcheck.auditor.patterns.triggers import MOST_NAMES, PICKED, Contrast, TriggerSearch
from capcheck.auditor.patterns.triggers import Trigger as Found
from capcheck.core.findings import Trigger


def try_proposals(finding: Finding, names: Sequence[str], seen: np.ndarray) -> dict[str, bool]:
    """Whether each name passed. The units that their proposer has `seen` cannot test them.

    One that passes is another name for a known trigger, or else a further trigger.
    """
    candidate = finding.trial.extent.candidate
    unseen = candidate.contrast.among(~np.isin(candidate.contrast.units, seen))
    known = list(candidate.triggers)
    return {name: _try(name, known, unseen, finding) for name in names[:PICKED]}


def _try(name: str, known: list[Found], left: Contrast, finding: Finding) -> bool:
    pattern, search = finding.pattern, finding.search
    found = None
    for earlier, trigger in zip(known, pattern.triggers, strict=False):
        if name in trigger.terms:
            return True
        if own := search.test(left, [name]):
            found, errors = own, own.first.has & left.cases
            if 2 * (errors & earlier.first.has).sum() >= errors.sum():
                _add_name(name, trigger, earlier.first.term, left, search)
                pattern.trigger_terms = pattern.triggers[0].terms
                return True
        left = left.among(~earlier.first.has)
    further = search.test(left, [name])
    # The rows of any other pattern are those with its triggers, and they were confirmed as such.
    if further and pattern.everywhere and len(known) < MOST_TRIGGERS:
        _add_trigger(further, known, finding)
    return bool(further or found)


def _add_name(
    name: str, trigger: Trigger, first: str, left: Contrast, search: TriggerSearch
) -> None:
    if search.images.salience.synonyms([name], trigger.terms).any():
        return
    both = search.test(left, [first, name])
    tied = both is not None and name in (one.term for one in (both.first, *both.tied))
    rest = [term for term in trigger.terms if term not in (first, *trigger.tied)]
    trigger.terms = [first, *trigger.tied, name, *rest][:MOST_NAMES]
    if tied and name in trigger.terms:
        trigger.tied = [*trigger.tied, name]


def _add_trigger(found: Found, known: list[Found], finding: Finding) -> None:
    pattern, candidate = finding.pattern, finding.trial.extent.candidate
    left = whole = candidate.contrast
    for earlier in known:
        left = left.among(~earlier.first.has)
    having = candidate.group.firsts.filter(pl.col("unit").is_in(whole.units[found.first.has]))
    # A group of look-alike images goes once it has a name.
    nameless = [
        one
        for one in pattern.triggers[len(known) :]
        if 2 * having["sample_id"].is_in(one.examples).sum() < len(one.examples)
    ]
    triggers = [*pattern.triggers[: len(known)], named_trigger(found, left, whole), *nameless]
    known.append(found)
    pattern.triggers = triggers[:MOST_TRIGGERS]
    pattern.trigger, pattern.trigger_terms = triggers[0].name, triggers[0].terms
    (extent,) = measure(
        [replace(candidate, triggers=known)], finding.search, candidate.group.mentions
    )
    pattern.with_trigger, pattern.without_trigger = extent.with_trigger, extent.without_trigger
    pattern.unaffected = extent.unaffected
