"""The search for patterns, from the claims' probabilities to the findings."""

from collections.abc import Sequence

import polars as pl

from capcheck.auditor.images import Images
from capcheck.auditor.patterns.confirm import confirm
from capcheck.auditor.patterns.describe import Finding, describe, one_for_each_claim
from capcheck.auditor.patterns.docket import Docket
from capcheck.auditor.patterns.extent import measure
from capcheck.auditor.patterns.groups import MIN_UNITS, groups_of
from capcheck.auditor.patterns.image_map import ImageMap
from capcheck.auditor.patterns.look_alikes import look_alike_triggers
from capcheck.auditor.patterns.propose import Candidate, propose, start_search
from capcheck.auditor.patterns.small_triggers import settle_names
from capcheck.auditor.patterns.third_opinion import ThirdOpinion
from capcheck.auditor.patterns.trial import Trial
from capcheck.auditor.patterns.witnesses import Witness
from capcheck.claims.kinds import columns

# So many claims are examined for each reason that one may stand out.
EXAMINED = 50
# So many are then measured on every image, so many tested, and so many listed though too small.
MOST_MEASURED, MOST_TESTED, MOST_TOO_SMALL = 45, 30, 5
# By the detector alone, a candidate must be this likely a pattern, unless its claims look bad.
WORTH_TESTING = 0.02


class PatternSearch:
    """Making one proposes the candidates."""

    def __init__(
        self,
        mentions: pl.DataFrame,
        images: Images,
        hints: Sequence[str],
        witnesses: Sequence[Witness],
        floor: float,
        third: ThirdOpinion | None,
    ) -> None:
        """For each claim, the first of the `witnesses` that can speak to it is asked."""
        self._mentions, self._cuts = mentions, images.profile.cuts
        self._trials: list[Trial] = []
        self._unlikely: set[str] = set()
        self._proposed: list[Candidate] = []
        if not (groups := groups_of(mentions, self._cuts.supported, EXAMINED)):
            return
        self._search = start_search(groups, mentions, images, hints)
        self._proposed = propose(groups, self._search, floor)
        docket = Docket(groups, witnesses, images, floor, third)
        extents = measure(_largest(self._proposed), self._search, mentions)
        trials = [Trial(extent, docket) for extent in extents if len(extent.mentions)]
        for trial in trials:
            trial.weigh()
        likely = sorted(filter(self._is_worth_testing, trials), key=lambda one: -one.confidence)
        self._unlikely = {one.group.label for one in trials} - {one.group.label for one in likely}
        large = list(dict.fromkeys(one.group for one in likely if one.testable))
        small = list(dict.fromkeys(one.group for one in likely if one.group not in large))
        kept = {*large[:MOST_TESTED], *small[:MOST_TOO_SMALL]}
        self._trials = [trial for trial in likely if trial.group in kept]

    @property
    def untested(self) -> list[str]:
        """The candidates beyond the limits, and any other claim that is mostly unsupported."""
        mostly_false = (
            self._mentions.unique(["name", "denied", "unit"], keep="first")
            .with_columns(concept="name")
            .group_by(label=columns.label())
            .agg(pl.len(), pl.col("p_false").median())
            .filter(pl.col("len") >= MIN_UNITS, pl.col("p_false") >= self._cuts.unsupported)
            .sort("len", "label", descending=[True, False])
        )
        labels = [
            *mostly_false["label"],
            *(one.group.label for one in self._proposed if not one.group.unseen),
        ]
        done = self._unlikely | {trial.group.label for trial in self._trials}
        return [label for label in dict.fromkeys(labels) if label not in done]

    def confirm(self, image_map: ImageMap) -> list[Finding]:
        confirm(self._trials)
        findings = []
        for trial in map(self._renamed, one_for_each_claim(list(filter(_is_listed, self._trials)))):
            finding = describe(trial, trial.extent.candidate.triggers, self._search)
            finding.pattern.triggers += look_alike_triggers(finding, image_map)
            findings.append(finding)
        return findings

    def _renamed(self, trial: Trial) -> Trial:
        """Another name picks out other rows, which must be confirmed in their turn."""
        settled = trial.status == "confirmed" and settle_names(trial, self._search.images)
        if not settled:
            return trial
        again = Trial(measure([settled], self._search, self._mentions)[0], trial.docket)
        again.weigh()
        confirm([again])
        return again if again.status == "confirmed" else trial

    def _is_worth_testing(self, trial: Trial) -> bool:
        """Without a witness, only what the verdicts themselves show is worth a mention."""
        doubts, floor = trial.firsts["p_false"].to_numpy(), trial.docket.floor
        if trial.witness is None:
            return bool((doubts >= self._cuts.unsupported).mean() > floor)
        likely = trial.confidence >= WORTH_TESTING or doubts.mean() >= self._cuts.repair
        return likely and trial.doubted_share > floor


def _largest(candidates: Sequence[Candidate]) -> list[Candidate]:
    """The claims with the most errors, each weighed by how surely it is one."""

    def errors(candidate: Candidate) -> float:
        return float((candidate.contrast.weights[candidate.contrast.claimed] ** 2).sum())

    groups = list(dict.fromkeys(one.group for one in sorted(candidates, key=errors, reverse=True)))
    return [one for one in candidates if one.group in groups[:MOST_MEASURED]]


def _is_listed(trial: Trial) -> bool:
    """A rival or a number is only a reason to ask. Only a witness's noes can speak against it."""
    doubted = not (trial.extent.candidate.rival or trial.group.unseen)
    return doubted or (trial.borne_out and trial.confidence >= 0.5)
