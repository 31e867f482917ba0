"""Measuring the candidates on every image: their rows, prevalence and controls."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from capcheck.auditor.evidence.questioning import Query
from capcheck.auditor.images import Images
from capcheck.auditor.patterns.propose import Candidate
from capcheck.auditor.patterns.triggers import NAMED_BONUS, SHOWN, TriggerSearch
from capcheck.core.findings import Prevalence
from capcheck.detectors.salience import RELATED, vocabulary

# Saliences at which a thing is likely there, surely there, or surely not. Between the first two,
# labelled photos lack the thing in about two cases of five, unless their caption names it too.
LIKELY_SHOWN, SURELY_SHOWN, SURELY_ABSENT = 3.5, 5.0, 0.5
PRESENT_CONTROLS, ABSENT_CONTROLS, MIN_CONTROLS = 4, 2, 2
UNAFFECTED = 6
# At this evidence, a salience of 3, the detector plainly bears a claim out. The judge is not asked
# there, so that a thing's many true mentions cannot drown its false ones.
PLAINLY_TRUE = -2.75
# A thing is faint if under this share of its mentions away from the trigger are plainly true.
FAINT = 0.25


@dataclass(frozen=True)
class Extent:
    candidate: Candidate
    mentions: pl.DataFrame
    """Every mention of the claim in a row that has the trigger."""
    units: int
    draws: pl.DataFrame
    """One of those for each unit where it is not plainly true, in random order."""
    faint: bool
    with_trigger: Prevalence
    without_trigger: Prevalence | None
    unaffected: list[str]
    present: list[Query]
    """Controls that the judge should affirm, clearest first. Empty if there are none to be had."""
    sure: int
    """So many of those surely show the thing. The judge may be right to deny the rest."""
    absent: list[Query]


def measure(
    candidates: Sequence[Candidate], search: TriggerSearch, images: Images, mentions: pl.DataFrame
) -> list[Extent]:
    triggers = sorted({one.trigger.names[0] for one in candidates if one.trigger})
    terms = list(dict.fromkeys([*triggers, *(one.group.claim for one in candidates)]))
    shown = dict(zip(terms, images.show(images.units, terms).T, strict=True))
    named = dict(zip(triggers, search.named(images.units, triggers).T, strict=True))
    extents = []
    for candidate in candidates:
        has = np.ones(len(images.units), bool)
        if trigger := candidate.trigger:
            has = shown[trigger.names[0]] + NAMED_BONUS * named[trigger.names[0]] >= trigger.cut
        extents.append(_extent(candidate, has, shown[candidate.group.claim], images, mentions))
    return extents


def _extent(
    candidate: Candidate, has: np.ndarray, shown: np.ndarray, images: Images, mentions: pl.DataFrame
) -> Extent:
    group, units = candidate.group, images.units
    claimed = np.isin(units, group.units)
    open_to_error = (shown >= SHOWN) == (group.kind == "absence")
    if group.subject:
        open_to_error[:] = True
    rows = group.mentions.filter(np.isin(group.mentions["unit"].to_numpy(), units[has]))
    firsts = rows.unique("unit", keep="first", maintain_order=True)
    # A false colour or pose often scores well, on the strength of its subject.
    draws = firsts if group.subject else firsts.filter(pl.col("evidence") > PLAINLY_TRUE)
    elsewhere = group.evidence[~np.isin(group.units, units[has])]
    # Half a mention is added to each side, so that a thing named nowhere else is not faint.
    plain_share = ((elsewhere <= PLAINLY_TRUE).sum() + 0.5) / (len(elsewhere) + 1)
    faint = not group.subject and plain_share < FAINT

    def prevalence(part: np.ndarray) -> Prevalence:
        part = part & open_to_error
        return Prevalence(images=int(part.sum()), claimed=int((part & claimed).sum()))

    def queries(chosen: np.ndarray) -> list[Query]:
        kind = "object" if group.kind == "absence" else group.kind
        ids = images.table["sample_id"]
        return [
            Query(unit, group.claim, kind, group.subject, ids[unit]) for unit in chosen.tolist()
        ]

    likely = np.flatnonzero(shown >= LIKELY_SHOWN)
    clarity = shown + NAMED_BONUS * claimed
    clearest = likely[np.argsort(-clarity[likely], kind="stable")[:PRESENT_CONTROLS]]
    present, sure = queries(units[clearest]), int((clarity[clearest] >= SURELY_SHOWN).sum())
    if group.subject or len(present) < MIN_CONTROLS:
        present = _stand_in_controls(candidate, images, mentions)
        sure = len(present)
    return Extent(
        candidate,
        rows,
        len(firsts),
        draws,
        faint,
        prevalence(has),
        prevalence(~has) if candidate.trigger else None,
        images.table["sample_id"][units[has & ~claimed][:UNAFFECTED]].to_list(),
        present,
        sure,
        queries(units[(shown <= SURELY_ABSENT) & ~claimed][:ABSENT_CONTROLS]),
    )


def _stand_in_controls(candidate: Candidate, images: Images, mentions: pl.DataFrame) -> list[Query]:
    """Where no image shows the claimed thing, the judge is tried on other claims of its kind.

    That only serves for an everyday thing. Any other word that neither model ever affirms may
    simply not name something visible, and must not become a finding.
    """
    group = candidate.group
    if images.salience.likeness([group.subject or group.claim], vocabulary()).max() < RELATED:
        return []
    others = mentions.filter(
        pl.col("name") != group.claim, pl.col("evidence") < 0, ~pl.col("denied")
    )
    alike = others.filter(kind=group.kind)
    pool = alike if alike["unit"].n_unique() >= MIN_CONTROLS else others
    surest = pool.sort("score", descending=True, maintain_order=True)
    chosen = surest.unique("unit", keep="first", maintain_order=True).head(PRESENT_CONTROLS)
    return [Query.about(mention) for mention in chosen.iter_rows(named=True)]
