"""A policy's limits for each group of rows, so that one bad source cannot hide in the average."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import polars as pl

from capcheck.core.groups import CAPTION_COLUMN, Group
from capcheck.decisions.gate.limits import Measure, apply_limit
from capcheck.decisions.gate.policy import GroupLimits
from capcheck.decisions.gate.result import Rule
from capcheck.decisions.gate.shares import Shares
from capcheck.decisions.gate.standing import Standing, is_whole
from capcheck.decisions.gate.totals import KEY, UNSCORED, GroupKey, Totals, add_rows
from capcheck.runs.folder import Run
from capcheck.runs.groups import memberships
from capcheck.runs.ranking import distinct_claims
from capcheck.runs.reviewed_shares import Share
from capcheck.runs.spill import by_key

NAMED_AT_MOST = 5
WORST_FIRST = ("fail", "inconclusive", "pass")


@dataclass(frozen=True, kw_only=True)
class _Part(Standing):
    """One group of a run."""

    group: Group
    own: Shares

    @cached_property
    def shares(self) -> Shares:
        return self.own

    def flagged_share(self) -> Measure:
        return self.own.flagged(self.group.flagged)

    def false_claim_share(self) -> Measure:
        sums = self.own.totals.sums
        settled = sums["settled"] / max(sums["claims"], 1)
        measure = self._estimate(Share(self.group.false_claim_share), "claims are false", settled)
        # The whole run's remedy is to review its random sample, which settles no group.
        remedy = "Audit this group by itself to learn more, or leave out small ones with min_rows."
        return replace(measure, remedy=remedy)

    def defect_share(self) -> Measure:
        """Of its commonest defect."""
        seen = self.own.defects()
        name = max(seen, key=seen.__getitem__, default=None)
        return self.own.defect(name, seen[name] if name else 0)


_MEASURES: dict[str, Callable[[_Part], Measure]] = {
    "false_claim_share": _Part.false_claim_share,
    "flagged_share": _Part.flagged_share,
    "unscored_share": lambda part: part.own.unscored(),
    "defect_share": _Part.defect_share,
}


def group_rules(now: Standing) -> Iterator[Rule]:
    """One for each limit, with the figures of the group that stands worst."""
    if not now.policy.group:
        return
    parts = _parts(now)
    for entry in now.policy.group:
        of_column = [part for part in parts if part.group.column == entry.column]
        for name, limit in entry.limits.items():
            apart = {
                e.value for e in now.policy.group if e.column == entry.column and name in e.limits
            }
            covered = [
                part
                for part in of_column
                if (
                    part.group.value not in apart - {None}
                    if entry.value is None
                    else part.group.value == entry.value
                )
            ]
            rule = _worst(entry, name, covered) if of_column else _ungrouped(entry, name)
            yield rule.model_copy(update={"name": f"group_{name}", "limit": limit})


def _parts(now: Standing) -> list[_Part]:
    """Each row says how many claims it has, and how much a review and waivers took off them."""
    wanted = pl.col("column").is_in({entry.column for entry in now.policy.group})
    totals: defaultdict[GroupKey, Totals] = defaultdict(Totals)
    p, settled = pl.col("p_false"), pl.col("before") - pl.col("after")
    for part, _, found in now.parts():
        before = distinct_claims(part.claims).group_by(id="sample_id")
        after = distinct_claims(found.claims).group_by(id="sample_id")
        rows = found.samples
        for sums in (before.agg(before=p.sum(), claims=pl.len()), after.agg(after=p.sum())):
            rows = rows.join(sums, on="id", how="left")
        rows = memberships(rows).filter(wanted)
        add_rows(totals, rows, unknown=now.unknown, claims=pl.col("claims"), settled=settled)
    counted = cache(partial(_checked_images, now.run, wanted))

    def shares(key: GroupKey) -> Shares:
        return Shares(totals[key], not is_whole(now.run), lambda: counted()[key])

    return [
        _Part(now.run, now.policy, group=group, own=shares(key))
        for group in now.run.groups
        if (key := (group.column, group.value)) in totals
    ]


def _checked_images(run: Run, wanted: pl.Expr) -> Counter[GroupKey]:
    tables = run.slices("samples", "image_key", "groups", where=~UNSCORED)
    counts: Counter[GroupKey] = Counter()
    for rows in by_key((memberships(one).filter(wanted).unique() for one in tables), "image_key"):
        for column, value, images in rows.unique().group_by(KEY).len().iter_rows():
            counts[column, value] += images
    return counts


def _ungrouped(entry: GroupLimits, name: str) -> Rule:
    option = (
        "several --caption-column"
        if entry.column == CAPTION_COLUMN
        else f"--group-by {entry.column}"
    )
    detail = f"The run has no groups by {entry.column}. Audit again with {option}."
    return Rule(name=name, status="inconclusive", detail=detail)


def _worst(entry: GroupLimits, name: str, parts: list[_Part]) -> Rule:
    large = [part for part in parts if part.group.rows >= entry.min_rows]
    small = len(parts) - len(large)
    rest = f" Groups of under {entry.min_rows:,} rows are left out: {small:,}." if small else ""
    if not large:
        what = entry.column if entry.value is None else f"{entry.column} {entry.value}"
        return Rule(name=name, status="skipped", detail=f"No group to judge for {what}.{rest}")
    judged = [
        (apply_limit(name, _MEASURES[name](part), entry.limits[name]), part) for part in large
    ]
    judged.sort(key=lambda pair: (WORST_FIRST.index(pair[0].status), -(pair[0].value or 0)))
    rule = judged[0][0]
    names = [part.group.name for other, part in judged if other.status == rule.status]
    detail = f"In {judged[0][1].group.label}: {rule.detail}"
    if rule.status == "pass" and names[1:]:
        detail += f" That is the highest of {len(names):,} groups."
    elif names[1:]:
        more = len(names) - 1 - NAMED_AT_MOST
        detail += f" The same verdict goes for {', '.join(names[1 : NAMED_AT_MOST + 1])}"
        detail += f" and {more:,} more." if more > 0 else "."
    return rule.model_copy(update={"detail": detail + rest})
