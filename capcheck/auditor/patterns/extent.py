"""Measuring the candidates on every image: their rows, prevalence and controls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from capcheck.auditor.evidence.questioning import Query
from capcheck.auditor.patterns.groups import Group
from capcheck.auditor.patterns.propose import Candidate, outdone
from capcheck.auditor.patterns.triggers import TriggerSearch
from capcheck.claims.kinds.objects import Object
from capcheck.core.findings import Prevalence
from capcheck.profiles.profile import TriggerProfile
from capcheck.stats.association import sigmoid

PRESENT_CONTROLS, ABSENT_CONTROLS, MIN_CONTROLS = 4, 2, 2
UNAFFECTED = 6


@dataclass(frozen=True)
class Controls:
    """Questions on the very thing whose answers are known, as far as they can be."""

    present: list[Query]
    """Those that a witness should affirm, clearest first. Empty if there are none to be had."""
    sure: int
    """So many of those surely show the thing. A witness may be right to deny the rest."""
    absent: list[Query]


@dataclass(frozen=True, eq=False)
class Extent:
    candidate: Candidate
    mentions: pl.DataFrame
    """The candidate's rows. `triggered` says whether each has a trigger."""
    images: int
    """How many units could have had such a row."""
    with_trigger: Prevalence
    without_trigger: Prevalence | None
    unaffected: list[str]
    controls: Controls
    sightings: float = 1
    """Of all the images in which the encoder sees the claimed thing, the share among those."""


@dataclass(frozen=True)
class Reach:
    """The rule for which images have a candidate's trigger. It can be applied to any image."""

    claim: str
    rival: str | None
    cuts: list[tuple[str, float]]
    scale: TriggerProfile

    @classmethod
    def of(cls, candidate: Candidate, search: TriggerSearch) -> "Reach":
        cuts = [(one.first.term, one.first.cut) for one in candidate.triggers]
        return cls(candidate.group.claim, candidate.rival, cuts, search.scale)

    def has(self, shown: Mapping[str, np.ndarray], named: Mapping[str, np.ndarray]) -> np.ndarray:
        """From each term's salience in each image, and whether its captions name the term."""
        if self.rival:
            return outdone(shown[self.claim], shown[self.rival], self.scale)
        has = np.zeros(len(shown[self.claim]), bool)
        for term, cut in self.cuts:
            has |= shown[term] + self.scale.named_bonus * named[term] >= cut
        return has


def measure(
    candidates: Sequence[Candidate], search: TriggerSearch, mentions: pl.DataFrame
) -> list[Extent]:
    images = search.images
    triggers = sorted({one.first.term for each in candidates for one in each.triggers})
    claims = (term for one in candidates for term in (one.group.claim, one.rival) if term)
    terms = list(dict.fromkeys([*triggers, *claims]))
    shown = dict(zip(terms, images.show(images.units, terms).T, strict=True))
    named = dict(zip(triggers, search.named(images.units, triggers).T, strict=True))
    return [
        _extent(
            one, Reach.of(one, search).has(shown, named), shown[one.group.claim], search, mentions
        )
        for one in candidates
    ]


def _extent(
    candidate: Candidate,
    has: np.ndarray,
    shown: np.ndarray,
    search: TriggerSearch,
    mentions: pl.DataFrame,
) -> Extent:
    group, units = candidate.group, search.images.units
    claimed = np.isin(units, group.units)
    open_to_error = search.open_to_error(group, units, shown) > 0.5
    if candidate.rival:
        open_to_error |= has
    could = open_to_error if group.subject else np.ones(len(units), bool)
    rows = group.mentions.with_columns(
        triggered=np.isin(group.mentions["unit"].to_numpy(), units[has])
    )
    inside = has | (not has.any())

    def prevalence(part: np.ndarray) -> Prevalence:
        part = part & open_to_error
        return Prevalence(images=int(part.sum()), claimed=int((part & claimed).sum()))

    if group.kind.is_thing or group.kind.denies:
        controls = _shown_controls(group, shown, claimed, open_to_error | group.kind.denies, search)
    else:
        controls = _sound_controls(group, mentions, search.images.profile.cuts.open)
    unaffected = units[has & could & ~claimed][:UNAFFECTED]
    seen = sigmoid(2 * (shown.astype(float) - search.scale.shown)) + 1e-9
    return Extent(
        candidate,
        rows if candidate.everywhere else rows.filter("triggered"),
        int((could & (has | candidate.everywhere)).sum()),
        prevalence(inside),
        prevalence(~has) if has.any() else None,
        search.images.table["sample_id"][unaffected].to_list(),
        controls,
        float(seen[has | candidate.everywhere].sum() / seen.sum()) if group.kind.is_thing else 1,
    )


def _shown_controls(
    group: Group, shown: np.ndarray, claimed: np.ndarray, lacking: np.ndarray, search: TriggerSearch
) -> Controls:
    """The images that show the thing best and worst, by the encoder."""
    scale, units, ids = search.scale, search.images.units, search.images.table["sample_id"]
    kind = Object.name if group.kind.denies else group.kind.name

    def queries(chosen: np.ndarray) -> list[Query]:
        return [Query(unit, group.claim, kind, None, ids[unit]) for unit in chosen.tolist()]

    likely = np.flatnonzero((shown >= scale.shown) & (group.kind.denies | ~lacking))
    clearest = likely[np.argsort(-shown[likely], kind="stable")[:PRESENT_CONTROLS]]
    absent = (shown <= scale.surely_absent) & (group.kind.denies | ~claimed)
    return Controls(
        queries(units[clearest]) if len(clearest) >= MIN_CONTROLS else [],
        int((shown[clearest] >= scale.surely_shown).sum()),
        queries(units[absent][:ABSENT_CONTROLS]),
    )


def _sound_controls(group: Group, mentions: pl.DataFrame, below: float) -> Controls:
    """No image may show a pink bus. Other pink things serve then, or buses of other colours."""
    same = [pl.col(name).eq_missing(getattr(group, name)) for name in ("value", "subject")]
    # Nothing supports an exact number. The same number of other things is mostly right.
    likely = (pl.col("p_false") < below) | (pl.col("unseen") & ~same[1])
    sound = mentions.filter(likely, same[0] | same[1], kind=group.kind.name)
    ordered = sound.sort(*(~one for one in same), "p_false", maintain_order=True)
    chosen = ordered.unique("unit", keep="first", maintain_order=True).head(PRESENT_CONTROLS)
    present = [Query.about(mention) for mention in chosen.iter_rows(named=True)]
    return Controls(present if len(present) >= MIN_CONTROLS else [], 0, [])
