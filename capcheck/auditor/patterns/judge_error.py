"""What is assumed about a judge's own errors, and rates corrected for them.

Controls are easy cases, so they cannot measure these rates. docs/method.md sets the profile's
ranges beside what the default judge does on labelled photos.
"""

from dataclasses import dataclass

from capcheck.core.findings import Interval
from capcheck.profiles.profile import JudgeProfile, Noes, Rate
from capcheck.stats.intervals import corrected, wilson
from capcheck.stats.sequential import e_value, exact_tail, p_value


@dataclass(frozen=True)
class RateTest:
    """Are over `floor` of a pattern's images false? All of it is fixed before any answer.

    The judge is asked only about the doubtful images. The rest count as true in the test, so it
    asks whether the doubtful ones alone hold more than the floor's share of them all.
    """

    floor: float
    images: int
    doubtful: int
    noes: Noes
    overlooked: Rate
    hidden: float = 0.0
    """How many of the claims may be true of things too small to see."""

    @property
    def allowed(self) -> int:
        """The most false claims that the floor lets pass."""
        return min(int(self.floor * self.images), self.doubtful)

    @property
    def when_true(self) -> Rate:
        share = self.hidden / max(self.doubtful - self.allowed, 1)
        return self.noes.true.towards(self.noes.hidden, min(share, 1))

    @property
    def null(self) -> float:
        """The highest share of "no" that claims at the floor could draw."""
        false = self.allowed / max(self.doubtful, 1)
        return false * self.noes.false.high + (1 - false) * self.when_true.high

    def p_value(self, noes: int, answers: int, whole: bool) -> float:
        """With the judge at its readiest to deny. `whole` says that the planned sample is done."""
        if self.allowed == self.doubtful:
            return 1.0
        rates = self.noes.false.high, self.when_true.high
        tail = exact_tail(noes, answers, self.allowed, self.doubtful, rates) if whole else None
        return p_value(e_value(noes, answers, self.null), tail)

    def false_rate(self, noes: int, answers: int) -> Interval:
        share, when_true = wilson(noes, answers), self.when_true
        low = corrected(share.low, when_true.high, self.noes.false.high)
        usual = corrected(share.estimate, when_true.usual, self.noes.false.usual)
        high = corrected(share.high, when_true.low, self.noes.false.low)
        return Interval(
            low=self._overall(low, self.overlooked.low),
            estimate=self._overall(usual, self.overlooked.usual),
            high=self._overall(high, self.overlooked.high),
        )

    def _overall(self, rate: float, overlooked: float) -> float:
        """From the false rate in the doubtful images to that in all of them."""
        false = rate * self.doubtful
        unseen = min(false * overlooked / (1 - overlooked), self.images - self.doubtful)
        return round((false + unseen) / self.images, 4)


def hidden_share(judge: JudgeProfile, triggered: bool, faint: bool) -> float:
    if not triggered:
        return judge.hidden_anywhere
    return judge.hidden_if_faint if faint else judge.hidden_with_trigger
