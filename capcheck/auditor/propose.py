"""Step 4: propose candidate patterns from the weak claims. No judge is involved."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from capcheck.auditor.association import mixture, sigmoid
from capcheck.auditor.images import Images
from capcheck.auditor.triggers import SHOWN, Contrast, Trigger, TriggerSearch
from capcheck.core.text import digest
from capcheck.core.types import ClaimKind

# Triggers are sought on this many random units, plus some of those that make each claim.
SAMPLED_UNITS, CLAIMED_UNITS = 3000, 300
# So many claims are examined for having the most weak mentions, and so many for the weakest.
EXAMINED = 35
MOST_TRIGGERS = 3
MOST_CANDIDATES = 20
# A candidate needs this many units, and the detector's scores must suggest that many are false.
MIN_UNITS = 6
MIN_APPARENT_RATE = 0.4
MIN_STRENGTH = 3.0
# A claim also stands with no trigger if its triggers leave this share of its errors unexplained.
UNEXPLAINED_SHARE = 0.4


@dataclass(frozen=True)
class Group:
    """All the mentions of one claim."""

    claim: str
    kind: ClaimKind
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
        claim = f"no {self.group.claim}" if self.group.kind == "absence" else self.group.claim
        return digest(claim, self.trigger.names[0] if self.trigger else "")[:10]


def propose(
    mentions: pl.DataFrame, images: Images, hints: Sequence[str], points: np.ndarray, floor: float
) -> tuple[list[Candidate], TriggerSearch | None]:
    """The candidates, strongest first, and the search that found their triggers."""
    groups = _examined(mentions)
    if not groups:
        return [], None
    base = images.units[:SAMPLED_UNITS]
    samples = [
        np.union1d(base, group.units[group.evidence > -1][:CLAIMED_UNITS]) for group in groups
    ]
    units = np.unique(np.concatenate(samples))
    search = TriggerSearch(images, mentions, hints, units, points)
    shown = images.show(units, [group.claim for group in groups])
    candidates = [
        candidate
        for index, (group, sample) in enumerate(zip(groups, samples, strict=True))
        for candidate in _candidates(
            group,
            _contrast(group, sample, shown[np.searchsorted(units, sample), index]),
            search,
            min(MIN_APPARENT_RATE, 1.6 * floor),
        )
    ]
    candidates.sort(key=lambda candidate: (-candidate.strength, candidate.id))
    return candidates[:MOST_CANDIDATES], search


def _examined(mentions: pl.DataFrame) -> list[Group]:
    keys = ["name", "denied"]
    by_unit = mentions.group_by(*keys, "unit").agg(pl.col("evidence").first())
    weak = (pl.col("evidence") > 0).sum()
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
        groups.append(Group(name, kind, subject, own, units, evidence))
    return groups


def _contrast(group: Group, units: np.ndarray, shown: np.ndarray) -> Contrast:
    absent = sigmoid(2 * (SHOWN - shown.astype(float)))
    weights = 1 - absent if group.kind == "absence" else absent
    if (
        group.subject
    ):  # "red bus" is salient in any bus, so its salience cannot say where it is false
        weights = np.ones(len(units))
    return Contrast(units, np.isin(units, group.units), weights, group.claim, group.subject)


def _candidates(
    group: Group, contrast: Contrast, search: TriggerSearch, min_rate: float
) -> Iterator[Candidate]:
    """Find a trigger, set its units aside, and look again in the rest."""
    evidence = np.zeros(len(contrast.units))
    evidence[contrast.claimed] = group.evidence[np.isin(group.units, contrast.units)]
    errors = contrast.claimed * sigmoid(evidence)
    left = np.ones(len(contrast.units), bool)

    def strength(rows: np.ndarray) -> float:
        rate, gain = mixture(evidence[rows & contrast.claimed])
        enough = (rows & contrast.claimed).sum() >= MIN_UNITS and gain >= MIN_STRENGTH
        return gain if enough and rate >= min_rate else 0.0

    explained = np.zeros(len(left), bool)
    for _ in range(MOST_TRIGGERS):
        rest = replace(contrast, weights=contrast.weights * left)
        if (trigger := search.find(rest)) is None:
            break
        has = search.has(trigger, contrast.units)
        if not (has & left).any():
            break
        if (gain := strength(has & left)) and strength(has):
            share = errors[has & ~explained].sum() / errors[has].sum()
            yield Candidate(group, trigger, rest, gain, share)
            explained |= has
        left &= ~has
    share = errors[~explained].sum() / errors.sum()
    rate, _ = mixture(group.evidence)
    if share >= UNEXPLAINED_SHARE and rate >= min_rate and (gain := strength(~explained)):
        yield Candidate(group, None, contrast, gain, share)
