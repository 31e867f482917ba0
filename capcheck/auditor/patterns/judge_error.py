"""What is assumed about a judge's own errors, and rates corrected for them.

Controls are easy cases, so they cannot measure these rates. docs/method.md sets the ranges below
beside what the default judge does on labelled photos.
"""

from dataclasses import dataclass

from capcheck.core.findings import Interval
from capcheck.stats.intervals import wilson
from capcheck.stats.sequential import e_value, exact_tail, p_value

# A thing can be there and be too small for either model. It is taken that true captions name such
# a thing in up to this share of all images, or of those that have a trigger. The last is for a
# thing that is hard to see elsewhere too.
HIDDEN_ANYWHERE, HIDDEN_WITH_TRIGGER, HIDDEN_IF_FAINT = 0.01, 0.025, 0.04


@dataclass(frozen=True)
class Rate:
    low: float
    usual: float
    high: float

    def towards(self, other: "Rate", share: float) -> "Rate":
        pairs = (self.low, other.low), (self.usual, other.usual), (self.high, other.high)
        return Rate(*(mine + share * (theirs - mine) for mine, theirs in pairs))


@dataclass(frozen=True)
class Noes:
    """How often a judge denies a thing that is not there, is there, or is too small to see."""

    false: Rate
    true: Rate
    hidden: Rate


# The second is for the default judge, where a close-up must repeat its no.
ONE_LOOK = Noes(Rate(0.7, 0.88, 0.95), Rate(0.02, 0.15, 0.2), Rate(0.02, 0.5, 0.75))
TWO_LOOKS = Noes(Rate(0.65, 0.84, 0.91), Rate(0.02, 0.09, 0.12), Rate(0.02, 0.38, 0.57))
# The share of false claims that the detector plainly bears out, so that the judge never sees them.
OVERLOOKED = Rate(0.0, 0.03, 0.2)


@dataclass(frozen=True)
class RateTest:
    """Are over `floor` of a pattern's images false? All of it is fixed before any answer.

    The judge is asked only about the doubtful images. The rest count as true in the test, so it
    asks whether the doubtful ones alone hold more than the floor's share of them all.
    """

    floor: float
    images: int
    doubtful: int
    hidden: float = 0.0
    """How many of the claims may be true of things too small to see."""
    noes: Noes = ONE_LOOK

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
            low=self._overall(low, OVERLOOKED.low),
            estimate=self._overall(usual, OVERLOOKED.usual),
            high=self._overall(high, OVERLOOKED.high),
        )

    def _overall(self, rate: float, overlooked: float) -> float:
        """From the false rate in the doubtful images to that in all of them."""
        false = rate * self.doubtful
        unseen = min(false * overlooked / (1 - overlooked), self.images - self.doubtful)
        return round((false + unseen) / self.images, 4)


def hidden_share(triggered: bool, faint: bool) -> float:
    if not triggered:
        return HIDDEN_ANYWHERE
    return HIDDEN_IF_FAINT if faint else HIDDEN_WITH_TRIGGER


def corrected(observed: float, when_true: float, when_false: float) -> float:
    """The Rogan-Gladen estimate of a rate from an imperfect test."""
    return round(min(1.0, max(0.0, (observed - when_true) / (when_false - when_true))), 4)
