"""Which claims are in each pattern, and what a confirmed pattern says of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from capcheck.auditor.evidence.fusion import SAME_CLAIM
from capcheck.auditor.evidence.verdicts import MEMBERS
from capcheck.auditor.images import Images
from capcheck.auditor.patterns.describe import Finding
from capcheck.auditor.patterns.extent import Reach
from capcheck.auditor.patterns.trial import Trial
from capcheck.claims.kinds import columns
from capcheck.profiles.fusion import LOG_ODDS
from capcheck.stats.shift import matching_shift

# The same claim outside the pattern's trigger is suspect too: the trigger is not always seen.
SHARE_OUTSIDE = 0.5


@dataclass(frozen=True)
class Members:
    pattern: str
    inside: pl.DataFrame
    everywhere: pl.DataFrame
    """All the mentions of its claim."""
    shift: float | None
    """What it adds to its claims' log odds, if it is confirmed."""

    @classmethod
    def of(cls, trial: Trial, claims: pl.DataFrame) -> "Members":
        inside = trial.extent.mentions
        return cls(trial.group.id, inside, trial.group.mentions, _shift(trial, claims))


@dataclass(frozen=True)
class Rule:
    """A pattern, in a form that finds its members among rows that the search never saw."""

    pattern: str
    concepts: list[str]
    denied: bool
    reach: Reach | None
    """None if every mention of the claim is a member."""
    naming: dict[str, list[str]]
    """For each of the reach's terms, the concepts with which a caption names it."""
    shift: float | None

    @classmethod
    def of(cls, finding: Finding, shift: float | None, mentions: pl.DataFrame) -> "Rule":
        group, candidate = finding.trial.group, finding.trial.extent.candidate
        search, reach = finding.search, Reach.of(candidate, finding.search)
        names = mentions.filter(columns.is_thing()).select("name", "concept").unique()
        naming: dict[str, list[str]] = {term: [] for term, _ in reach.cuts}
        for term in naming if search.nouns else ():
            same = search.images.salience.synonyms(search.nouns, [term])[:, 0]
            nouns = pl.Series(search.nouns).filter(same).implode()
            naming[term] = names.filter(pl.col("name").is_in(nouns))["concept"].to_list()
        concepts = group.mentions["concept"].unique().to_list()
        everywhere = candidate.everywhere
        return cls(
            group.id, concepts, group.kind.denies, None if everywhere else reach, naming, shift
        )

    def members(self, mentions: pl.DataFrame, images: Images) -> Members:
        own = mentions.filter(
            pl.col("concept").is_in(self.concepts), columns.denies() == self.denied
        )
        if self.reach is None:
            return Members(self.pattern, own, own, self.shift)
        places = images.table.filter(pl.col("image_key").is_in(own["image_key"].implode()))
        terms = [term for term in (self.reach.claim, self.reach.rival, *self.naming) if term]
        shown = dict(zip(terms, images.show(places["position"].to_numpy(), terms).T, strict=True))
        things = mentions.filter(columns.is_thing())

        def named(concepts: list[str]) -> np.ndarray:
            keys = things.filter(pl.col("concept").is_in(concepts))["image_key"]
            return places["image_key"].is_in(keys.implode()).to_numpy()

        has = self.reach.has(shown, {term: named(one) for term, one in self.naming.items()})
        inside = own.filter(pl.col("image_key").is_in(places["image_key"].filter(has).implode()))
        return Members(self.pattern, inside, own, self.shift)


def members_table(patterns: Sequence[Members]) -> pl.DataFrame:
    parts = (
        one.inside.select("claim_id", "sample_id", patterns=pl.lit(one.pattern)) for one in patterns
    )
    return pl.concat([MEMBERS.to_frame(), *parts])


def shifts_table(patterns: Sequence[Members]) -> pl.DataFrame:
    parts = (
        rows.select("claim_id", shift=pl.lit(share * one.shift, pl.Float64))
        for one in patterns
        if one.shift is not None
        for rows, share in ((one.inside, 1), (one.everywhere, SHARE_OUTSIDE))
    )
    empty = pl.DataFrame(schema={"claim_id": pl.String, "shift": pl.Float64})
    return pl.concat([empty, *parts]).group_by("claim_id").agg(pl.col("shift").max())


def _shift(trial: Trial, claims: pl.DataFrame) -> float | None:
    """Raise a confirmed pattern's log odds until they bear out the false rate that was measured.

    A pattern is confirmed because its sample looked bad, so its likely rate leans high. Midway to
    the interval's low end allows for that.
    """
    if trial.status != "confirmed":
        return None
    inside, rate = trial.extent.mentions, trial.false_rate
    own = claims.join(inside, on="claim_id", how="semi").unique(SAME_CLAIM)[LOG_ODDS].drop_nulls()
    if own.is_empty():
        return None
    return max(matching_shift(own.to_numpy(), (rate.low + rate.estimate) / 2), 0)
