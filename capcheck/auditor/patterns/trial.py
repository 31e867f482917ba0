"""One candidate before the judge: its answers so far, and what they show."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from capcheck.auditor.evidence.questioning import Panel
from capcheck.auditor.patterns.extent import MIN_CONTROLS, Extent
from capcheck.auditor.patterns.judge_error import RateTest, hidden_share
from capcheck.core.findings import Interval, PatternStatus, Tally
from capcheck.detectors.judge import EVEN_ODDS
from capcheck.profiles.profile import JudgeProfile
from capcheck.stats.intervals import wilson
from capcheck.stats.sequential import FALSE_DISCOVERY_RATE

MOST_DRAWS = 48
# A few true claims about small things can draw nothing but "no".
FEWEST_ANSWERS = 10
DRAWS_PER_ROUND = 4
# A candidate is given up once the judge's share of "no" is, with 90% confidence, below the null
# share plus this, or too low for the draws that are left to pass. One round is enough only if it
# has no "no" at all. Giving up early can lose a pattern, but never makes a false one.
HOPELESS_MARGIN, HOPELESS_Z = 0.1, 1.28
# The share of controls that the judge must get right.
CONTROLS_RIGHT = 0.7

Side = Literal["present", "absent"]


@dataclass(eq=False)
class Trial:
    extent: Extent
    floor: float
    errors: JudgeProfile
    firm_below: float = EVEN_ODDS
    close_up_from: float | None = None
    """A firm no at this probability or more counts only if a close-up draws it again."""
    truths: list[float | None] = field(default_factory=list)
    """For each draw so far, the judge's probability that the claim is true."""
    controls: dict[Side, list[float | None]] = field(default_factory=dict)
    """The same for each side's controls, once they have been asked."""
    status: PatternStatus = "suspected"
    reason: str = "No judge could be used, so this rests on the detector alone."

    @classmethod
    def before(
        cls, panel: Panel | None, extent: Extent, floor: float, errors: JudgeProfile
    ) -> "Trial":
        if panel is None:
            return cls(extent, floor, errors)
        seen, kind = extent.with_trigger, extent.candidate.group.kind
        small = kind.is_thing and seen.claimed < errors.close_up_share * seen.images
        return cls(extent, floor, errors, panel.firm_below, panel.close_up_from if small else None)

    @cached_property
    def test(self) -> RateTest:
        extent, candidate = self.extent, self.extent.candidate
        share = hidden_share(self.errors, candidate.trigger is not None, extent.faint)
        if candidate.group.kind.denies:
            share = 0  # overlooking a thing cannot make its denial look false
        hidden = share * extent.with_trigger.images
        noes = self.errors.two_looks if self.close_up_from else self.errors.one_look
        return RateTest(
            self.floor, extent.units, len(extent.draws), noes, self.errors.overlooked, hidden
        )

    def count(self, truths: Sequence[float | None]) -> Tally:
        given = [truth for truth in truths if truth is not None]
        yes = sum(truth >= EVEN_ODDS for truth in given)
        no = sum(truth < self.firm_below for truth in given)
        unsure = len(given) - yes - no
        return Tally(yes=yes, no=no, unsure=unsure, unanswered=len(truths) - len(given))

    @property
    def tally(self) -> Tally:
        return self.count(self.truths)

    @property
    def present(self) -> Tally:
        return self.count(self.controls.get("present", []))

    @property
    def absent(self) -> Tally:
        return self.count(self.controls.get("absent", []))

    @property
    def false_rate(self) -> Interval:
        return self.test.false_rate(self.tally.no, self.tally.answers)

    @property
    def draws_left(self) -> int:
        return min(len(self.extent.draws), MOST_DRAWS) - len(self.truths)

    @property
    def sees_it(self) -> bool:
        """It affirms the thing, and seldom gives a firm no where the thing surely is."""
        present = self.present
        spared = present.answers - present.no
        missed = self.count(self.controls.get("present", [])[: self.extent.sure]).no
        return present.yes >= MIN_CONTROLS and spared >= CONTROLS_RIGHT * (spared + missed)

    @property
    def yields(self) -> bool:
        """It says yes even where the thing is not."""
        return 2 * self.absent.yes > self.absent.answers

    @property
    def testable(self) -> bool:
        return self.test.doubtful >= max(FEWEST_ANSWERS, self.test.allowed + 1)

    @property
    def hopeless(self) -> bool:
        noes, answers = self.tally.no, self.tally.answers
        if not answers or (noes and len(self.truths) <= DRAWS_PER_ROUND and self.draws_left):
            return False
        best, left = wilson(noes, answers, HOPELESS_Z).high, self.draws_left
        if best < min(self.test.null + HOPELESS_MARGIN, 1):
            return True
        if not (left and self.testable):
            return False
        hoped = self.test.p_value(noes + math.ceil(best * left), answers + left, whole=True)
        return hoped > FALSE_DISCOVERY_RATE

    @property
    def unanswered(self) -> bool:
        if self.status != "suspected" or not self.testable:
            return False
        tally = self.tally
        too_few = tally.answers < max(FEWEST_ANSWERS, tally.unanswered)
        # The controls are asked as soon as the draws suffice, if the budget lasts.
        starved = bool(self.extent.present and self.draws_left) and "present" not in self.controls
        leaning = starved and 2 * tally.no > tally.answers
        return self.yields or (not self.hopeless and (too_few or leaning))

    @property
    def p_value(self) -> float:
        if (tally := self.tally).answers < FEWEST_ANSWERS:
            return 1.0
        return self.test.p_value(tally.no, tally.answers, not self.draws_left)
