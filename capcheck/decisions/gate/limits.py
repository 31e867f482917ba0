"""The gate's one rule: a pass needs evidence that the data is within the limit."""

import math
from dataclasses import dataclass, replace

from capcheck.core.findings import Interval
from capcheck.decisions.changes import exceeds
from capcheck.decisions.gate.result import Rule, RuleStatus


@dataclass(frozen=True)
class Measure:
    """What is known of a share of some rows."""

    interval: Interval | None
    """Allows for everything that is not known. None if the share was not measured."""
    detail: str
    remedy: str = ""
    """The step that would settle an inconclusive rule."""
    chance: Interval | None = None
    """What sampling the rows alone leaves open. None where all were audited."""
    of_faults: bool = True
    """False for a share of what is unknown, too much of which proves nothing wrong."""
    unknown: float = 0
    """How much of the interval's upper end is for what nothing checked or answered."""

    def allowing_for(self, share: float, remedy: str) -> "Measure":
        """Raise the upper end, as if a share of the whole that is unknown were all wrong."""
        if self.interval is None or not share:
            return self
        rise = (1 - self.interval.high) * share
        return replace(
            self,
            interval=self.interval.model_copy(update={"high": self.interval.high + rise}),
            remedy=f"{self.remedy} {remedy}".strip(),
            unknown=self.unknown + rise,
        )


def within(low: float, high: float, limit: float) -> RuleStatus:
    return "pass" if high <= limit else "fail" if low > limit else "inconclusive"


def apply_limit(
    name: str, now: Measure, limit: float, before: Measure | None = None, margin: float = 0
) -> Rule:
    """A baseline's share, `before`, can excuse one that is not within the limit."""
    share, known, detail = now.interval, before and before.interval, now.detail
    status = within(share.low, share.high, limit) if share else within(0, 1, limit)
    if status == "fail" and not now.of_faults:
        status = "inconclusive"
    remedy = now.remedy
    if status != "pass" and share and before and known and known.high > limit:
        if _no_worse(now, before, margin):
            status, detail = "pass", f"{detail} That is no worse than the baseline."
        elif known.estimate > limit and not _worse(now, before, margin):
            status = "inconclusive"
            remedy = "It is not shown to be no worse than the baseline. Repair it, or audit more."
    return Rule(
        name=name,
        status=status,
        value=share.estimate if share else None,
        interval=share,
        limit=limit,
        baseline=known.estimate if known else None,
        detail=f"{detail} {remedy}".strip() if status == "inconclusive" else detail,
    )


def _no_worse(now: Measure, before: Measure, margin: float) -> bool:
    """The margin is for uncertainty only. If the estimate could rise too, baselines would creep."""
    a, b = before.interval, now.interval
    assert a is not None and b is not None
    chance = math.hypot(
        now.chance.high - now.chance.estimate if now.chance else 0,
        before.chance.estimate - before.chance.low if before.chance else 0,
    )
    rise = b.estimate - a.estimate
    return rise <= 0 and max(rise + chance + now.unknown, b.low - a.low, b.high - a.high) <= margin


def _worse(now: Measure, before: Measure, margin: float) -> bool:
    a, b = before.interval, now.interval
    assert a is not None and b is not None
    return exceeds(b, a) and b.estimate - a.estimate > margin
