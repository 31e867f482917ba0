"""Step 4: propose candidate patterns from the weak claims. No judge is involved."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from capcheck.auditor.evidence.mentions import EVIDENCE_LIMITS
from capcheck.auditor.images import Images
from capcheck.auditor.patterns.triggers import Contrast, Trigger, TriggerSearch
from capcheck.claims.kinds import Kind, kind_of
from capcheck.core.text import digest
from capcheck.profiles.profile import TriggerProfile
from capcheck.stats.association import mixture, sigmoid

# Triggers are sought on this many random units, plus some of those that make each claim.
SAMPLED_UNITS, CLAIMED_UNITS = 3000, 300
# So many claims are examined for having the most weak mentions, and so many for the weakest.
EXAMINED = 35
MOST_TRIGGERS = 3
MOST_CANDIDATES = 32
# A candidate needs this many units, and the detector's scores must suggest that many are false.
MIN_UNITS = 6
MIN_APPARENT_RATE = 0.3
MIN_STRENGTH = 3.0
# A claim also stands with no trigger if its triggers leave this share of its errors unexplained.
# It has more rows that way, so it may be confirmed where no one trigger has enough.
UNEXPLAINED_SHARE = 0.25


@dataclass(frozen=True)
class Group:
    """All the mentions of one claim."""

    claim: str
    kind: Kind
    subject: str | None
    mentions: pl.DataFrame
    units: np.ndarray
    evidence: np.ndarray
    """For each of the units, that the claim is false there."""


@dataclass(frozen=True)
class Candidate:
    group: Group
    trigger: Trigger | None
    contrast: Contrast
    strength: float
    """The detector's evidence for it, as a log-likelihood ratio."""
    own_share: float = 1.0
    """The share of its errors that no stronger trigger of the same claim explains."""

    @property
    def id(self) -> str:
        claim = self.group.kind.label(self.group.claim)
        return digest(claim, self.trigger.names[0] if self.trigger else "")[:10]


def propose(
    mentions: pl.DataFrame, images: Images, hints: Sequence[str], points: np.ndarray, floor: float
) -> tuple[list[Candidate], TriggerSearch | None]:
    """The candidates, strongest first, and the search that found their triggers."""
    scale = images.profile.triggers
    groups = _examined(mentions, scale)
    if not groups:
        return [], None
    base = images.units[:SAMPLED_UNITS]
    samples = [
        np.union1d(base, group.units[group.evidence > scale.weak][:CLAIMED_UNITS])
        for group in groups
    ]
    units = np.unique(np.concatenate(samples))
    search = TriggerSearch(images, mentions, hints, units, points)
    shown = images.show(units, [group.claim for group in groups])
    min_rate = min(MIN_APPARENT_RATE, 1.2 * floor)
    candidates: list[Candidate] = []
    for group, sample, column in zip(groups, samples, shown.T, strict=True):
        own = column[np.searchsorted(units, sample)]
        candidates += _candidates(
            group, _contrast(group, sample, own, scale), own, search, min_rate
        )
    candidates.sort(key=lambda candidate: (-candidate.strength, candidate.id))
    return candidates[:MOST_CANDIDATES], search


def _examined(mentions: pl.DataFrame, scale: TriggerProfile) -> list[Group]:
    keys = ["name", "denied"]
    by_unit = mentions.group_by(*keys, "unit").agg(pl.col("evidence").first())
    weak = (pl.col("evidence") > scale.weak).sum()
    totals = (
        by_unit.group_by(keys)
        .agg(weak=weak, excess=weak - pl.len() * MIN_APPARENT_RATE, units=pl.len())
        .filter(pl.col("units") >= MIN_UNITS, pl.col("weak") >= MIN_UNITS / 2)
    )
    tops = [totals.sort(-pl.col(by).cast(float), *keys).head(EXAMINED) for by in ("weak", "excess")]
    groups = []
    for name, denied in pl.concat(tops).select(keys).unique().sort(keys).iter_rows():
        own = mentions.filter(name=name, denied=denied)
        first = own.unique("unit", keep="first", maintain_order=True)
        kind, subject = first.select("kind", "subject").row(0)
        units, evidence = first["unit"].to_numpy(), first["evidence"].to_numpy()
        groups.append(Group(name, kind_of(kind), subject, own, units, evidence))
    return groups


def _contrast(
    group: Group, units: np.ndarray, shown: np.ndarray, scale: TriggerProfile
) -> Contrast:
    absent = sigmoid(2 * (scale.shown - shown.astype(float)))
    weights = 1 - absent if group.kind.denies else absent
    # "Red bus" is salient in any bus, so its salience cannot say where it is false.
    if group.subject:
        weights = np.ones(len(units))
    return Contrast(units, np.isin(units, group.units), weights, group.claim, group.subject)


def _candidates(
    group: Group, contrast: Contrast, shown: np.ndarray, search: TriggerSearch, min_rate: float
) -> Iterator[Candidate]:
    """Find a trigger, set its units aside, and look again in the rest."""
    claimed = contrast.claimed
    evidence = np.zeros(len(claimed))
    evidence[claimed] = group.evidence[np.isin(group.units, contrast.units)]
    left, explained = np.ones(len(claimed), bool), np.zeros(len(claimed), bool)

    def strength(values: np.ndarray, rows: np.ndarray) -> float:
        rate, gain = mixture(values[rows & claimed])
        enough = (rows & claimed).sum() >= MIN_UNITS and gain >= MIN_STRENGTH
        return gain if enough and rate >= min_rate else 0.0

    def share(values: np.ndarray, rows: np.ndarray) -> float:
        errors = sigmoid(values) * claimed * rows
        return float(errors[~explained].sum() / errors.sum())

    for _ in range(MOST_TRIGGERS):
        rest = replace(contrast, weights=contrast.weights * left)
        if (trigger := search.find(rest)) is None:
            break
        has = search.has(trigger, contrast.units)
        if not (has & left).any():
            break
        local = _in_context(group, evidence, shown, has & ~claimed, search.scale)
        if (gain := strength(local, has & left)) and strength(local, has):
            yield Candidate(group, trigger, rest, gain, share(local, has))
            explained |= has
        left &= ~has
    unexplained = share(evidence, np.ones_like(left))
    widespread = unexplained >= UNEXPLAINED_SHARE and mixture(group.evidence)[0] >= min_rate
    if widespread and (gain := strength(evidence, ~explained)):
        yield Candidate(group, None, contrast, gain, unexplained)


def _in_context(
    group: Group, evidence: np.ndarray, shown: np.ndarray, peers: np.ndarray, scale: TriggerProfile
) -> np.ndarray:
    """Evidence against a claim, given the images that have the trigger and do not make it.

    A likely companion of the trigger gets a fair score from the scene alone: any desk looks a
    little like a phone. So the claim is also weak where it scores no better than in those peers.
    """
    if group.subject or group.kind.denies or peers.sum() < MIN_UNITS:
        return evidence
    even = min(float(np.median(shown[peers])) + scale.context_margin, scale.highest_even)
    return np.maximum(evidence, np.clip(scale.context_slope * (even - shown), *EVIDENCE_LIMITS))
