"""Measuring the candidates on every image: their rows, prevalence and controls."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from capcheck.auditor.evidence.questioning import Query
from capcheck.auditor.images import Images
from capcheck.auditor.patterns.propose import Candidate
from capcheck.auditor.patterns.triggers import TriggerSearch
from capcheck.claims.kinds.objects import Object
from capcheck.core.findings import Prevalence

PRESENT_CONTROLS, ABSENT_CONTROLS, MIN_CONTROLS = 4, 2, 2
UNAFFECTED = 6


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
            name = trigger.names[0]
            has = shown[name] + search.scale.named_bonus * named[name] >= trigger.cut
        extents.append(_extent(candidate, has, shown[candidate.group.claim], images, mentions))
    return extents


def _extent(
    candidate: Candidate, has: np.ndarray, shown: np.ndarray, images: Images, mentions: pl.DataFrame
) -> Extent:
    group, units, scale = candidate.group, images.units, images.profile.triggers
    claimed = np.isin(units, group.units)
    open_to_error = (shown >= scale.shown) == group.kind.denies
    if group.subject:
        open_to_error[:] = True
    rows = group.mentions.filter(np.isin(group.mentions["unit"].to_numpy(), units[has]))
    firsts = rows.unique("unit", keep="first", maintain_order=True)
    # A false colour or pose often scores well, on the strength of its subject.
    draws = firsts if group.subject else firsts.filter(pl.col("evidence") > scale.plainly_true)
    elsewhere = group.evidence[~np.isin(group.units, units[has])]
    # Half a mention is added to each side, so that a thing named nowhere else is not faint.
    plain_share = ((elsewhere <= scale.plainly_true).sum() + 0.5) / (len(elsewhere) + 1)
    faint = not group.subject and plain_share < scale.faint_share

    def prevalence(part: np.ndarray) -> Prevalence:
        part = part & open_to_error
        return Prevalence(images=int(part.sum()), claimed=int((part & claimed).sum()))

    def queries(chosen: np.ndarray) -> list[Query]:
        kind = Object.name if group.kind.denies else group.kind.name
        ids = images.table["sample_id"]
        return [
            Query(unit, group.claim, kind, group.subject, ids[unit]) for unit in chosen.tolist()
        ]

    likely = np.flatnonzero(shown >= scale.likely_shown)
    clarity = shown + scale.named_bonus * claimed
    clearest = likely[np.argsort(-clarity[likely], kind="stable")[:PRESENT_CONTROLS]]
    present, sure = queries(units[clearest]), int((clarity[clearest] >= scale.surely_shown).sum())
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
        queries(units[(shown <= scale.surely_absent) & ~claimed][:ABSENT_CONTROLS]),
    )


def _stand_in_controls(candidate: Candidate, images: Images, mentions: pl.DataFrame) -> list[Query]:
    """Where no image shows the claimed thing, the judge is tried on other claims of its kind.

    That only serves for an everyday thing. Any other word that neither model ever affirms may
    simply not name something visible, and must not become a finding.
    """
    group = candidate.group
    if not images.salience.related(group.subject or group.claim, images.profile.vocabulary).any():
        return []
    others = mentions.filter(
        pl.col("name") != group.claim, pl.col("evidence") < 0, ~pl.col("denied")
    )
    alike = others.filter(kind=group.kind.name)
    pool = alike if alike["unit"].n_unique() >= MIN_CONTROLS else others
    surest = pool.sort("score", descending=True, maintain_order=True)
    chosen = surest.unique("unit", keep="first", maintain_order=True).head(PRESENT_CONTROLS)
    return [Query.about(mention) for mention in chosen.iter_rows(named=True)]
