"""Step 4: propose candidate patterns from the claims' probabilities. No witness is involved."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from capcheck.auditor.images import Images
from capcheck.auditor.patterns.groups import MIN_UNITS, Group
from capcheck.auditor.patterns.triggers import Contrast, Trigger, TriggerSearch
from capcheck.profiles.profile import TriggerProfile

# Triggers are sought on this many random units, plus some of each claim's doubted and other ones.
SAMPLED_UNITS, DOUBTED_UNITS, BELIEVED_UNITS = 3000, 300, 40
MOST_TRIGGERS = 3
# A substitution needs a rival that outdoes the claim in this share of the claim's images.
OUTDONE_SHARE = 0.15
MOST_SUBSTITUTIONS = 6


@dataclass(frozen=True, eq=False)
class Candidate:
    """Some rows of a claim: those with a trigger, those where a rival outdoes it, or all."""

    contrast: Contrast
    triggers: Sequence[Trigger]
    everywhere: bool = False
    rival: str | None = None

    @property
    def group(self) -> Group:
        return self.contrast.group


def start_search(
    groups: Sequence[Group], mentions: pl.DataFrame, images: Images, hints: Sequence[str]
) -> TriggerSearch:
    units = np.unique(np.concatenate([_sample(group, images) for group in groups]))
    return TriggerSearch(images, mentions, hints, units)


def propose(groups: Sequence[Group], search: TriggerSearch, floor: float) -> list[Candidate]:
    shown = search.images.show(search.units, [group.claim for group in groups]).T
    candidates: list[Candidate] = []
    rivalries: list[tuple[float, str, Contrast]] = []
    for group, column in zip(groups, shown, strict=True):
        rows = np.searchsorted(search.units, _sample(group, search.images))
        contrast = _contrast(group, search.units[rows], column[rows], search)
        if contrast.cases.sum() >= MIN_UNITS / 2:
            candidates += _doubted(contrast, search, floor)
        # A probe was fitted against look-alikes, and must not pick the rows that it may testify to.
        if group.kind.is_thing and not search.images.has_probe(group.claim):
            rivalries += _rivalry(contrast, column[rows], search)
    rivalries.sort(key=lambda rivalry: -rivalry[0])
    return candidates + [
        Candidate(contrast, _triggers(contrast, search), rival=rival)
        for _, rival, contrast in rivalries[:MOST_SUBSTITUTIONS]
    ]


def outdone(claim: np.ndarray, rival: np.ndarray, scale: TriggerProfile) -> np.ndarray:
    """From saliences: where the encoder likely sees the rival, and more of it than of the claim."""
    return (rival >= scale.likely_shown) & (rival > claim)


def _sample(group: Group, images: Images) -> np.ndarray:
    doubted = group.doubts >= images.profile.cuts.open
    own = group.units[doubted][:DOUBTED_UNITS], group.units[~doubted][:BELIEVED_UNITS]
    return np.union1d(images.units[:SAMPLED_UNITS], np.concatenate(own))


def _contrast(
    group: Group, units: np.ndarray, shown: np.ndarray, search: TriggerSearch
) -> Contrast:
    claimed, weights = np.isin(units, group.units), search.open_to_error(group, units, shown)
    counted = weights > 0.5
    doubts, cuts = group.doubts[np.isin(group.units, units)], search.images.profile.cuts
    # Were there a pattern, a claim in doubt would be likelier false than `p_false` says, and the
    # many that are believed would only blur it.
    odds = (doubts * (1 - cuts.supported)) ** 2, ((1 - doubts) * cuts.supported) ** 2
    weights[claimed], counted[claimed] = odds[0] / sum(odds), doubts >= cuts.open
    return Contrast(group, units, claimed, weights, counted)


def _triggers(contrast: Contrast, search: TriggerSearch) -> list[Trigger]:
    """Find a trigger, set its units aside, and look again in the rest."""
    triggers: list[Trigger] = []
    while len(triggers) < MOST_TRIGGERS and contrast.cases.sum() >= MIN_UNITS:
        if (trigger := search.find(contrast)) is None:
            break
        triggers.append(trigger)
        contrast = contrast.among(~trigger.first.has)
    return triggers


def _doubted(contrast: Contrast, search: TriggerSearch, floor: float) -> Iterator[Candidate]:
    """A trigger counts only where enough of the claims beside it are in doubt."""

    def is_doubtful(has: np.ndarray) -> bool:
        doubted, claimed = (contrast.cases & has).sum(), (contrast.claimed & has).sum()
        return bool(claimed >= MIN_UNITS and doubted >= max(floor * claimed, MIN_UNITS / 2))

    triggers = [one for one in _triggers(contrast, search) if is_doubtful(one.first.has)]
    if triggers:
        yield Candidate(contrast, triggers)
    if len(triggers) > 1:  # one of them may be only where true things are hard to see
        yield from (Candidate(contrast, [one]) for one in triggers)
    doubted = contrast.group.doubts >= search.images.profile.cuts.open
    if doubted.mean() >= floor:
        yield Candidate(contrast, triggers, everywhere=True)


def _rivalry(
    contrast: Contrast, shown: np.ndarray, search: TriggerSearch
) -> Iterator[tuple[float, str, Contrast]]:
    """The encoder believes "snowboard" of skis. But it believes "skis" more, image after image."""
    salience, claimed = search.images.salience, contrast.claimed
    likeness = salience.likeness([contrast.group.claim], search.terms)[0]
    near = np.flatnonzero(
        (likeness >= search.scale.rival) & (likeness < salience.profile.encoder.related)
    )
    rivals = search.shown[np.ix_(np.searchsorted(search.units, contrast.units), near)]
    beaten = outdone(shown[:, None], rivals, search.scale)
    margins = ((rivals - shown[:, None]) * beaten)[claimed].sum(axis=0)
    if not len(near):
        return
    has = beaten[:, margins.argmax()]
    believed = claimed & has & ~contrast.counted
    if believed.sum() >= max(MIN_UNITS, OUTDONE_SHARE * claimed.sum()):
        weights, counted = np.where(has, 1, contrast.weights), contrast.counted | has
        own = Contrast(contrast.group, contrast.units, claimed, weights, counted)
        strength = margins.max() / np.sqrt(claimed.sum())
        yield strength, search.terms[near[margins.argmax()]], own.among(has | ~claimed)
