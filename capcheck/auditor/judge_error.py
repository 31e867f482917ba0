"""What is assumed about a judge's own errors, and rates corrected for them.

Controls are easy cases, so they cannot measure these rates. docs/method.md sets the ranges below
beside what the default judge does on labelled photos, where it is at or just beyond their top.
"""

from dataclasses import dataclass

from capcheck.auditor.sequential import e_value, exact_tail, p_value
from capcheck.auditor.stats import wilson
from capcheck.core.findings import Interval

NO_BELOW = 0.5
# A thing can be there and be too small for either model. It is taken that true captions name such
# a thing in up to this share of the images that have a trigger, and of all images.
HIDDEN_WITH_TRIGGER, HIDDEN_ANYWHERE = 0.03, 0.01
# Where that could explain over half of a pattern's rows, only a firm "no" counts. The judge is
# less often so sure about a small thing than about a missing one.
FIRM_NO_BELOW = 0.05


@dataclass(frozen=True)
class Rate:
    low: float
    usual: float
    high: float

    def towards(self, other: "Rate", share: float) -> "Rate":
        pairs = (self.low, other.low), (self.usual, other.usual), (self.high, other.high)
        return Rate(*(mine + share * (theirs - mine) for mine, theirs in pairs))


NO_WHEN_FALSE = Rate(0.7, 0.88, 0.97)
NO_WHEN_TRUE, NO_WHEN_HIDDEN = Rate(0.02, 0.12, 0.3), Rate(0.02, 0.45, 0.8)
FIRM_NO_WHEN_TRUE, FIRM_NO_WHEN_HIDDEN = Rate(0.01, 0.08, 0.25), Rate(0.01, 0.3, 0.6)


@dataclass(frozen=True)
class JudgeError:
    """How the judge's answers on some claims are read, and how often it rejects a true one."""

    no_below: float = NO_BELOW
    when_true: Rate = NO_WHEN_TRUE

    @classmethod
    def for_claim(cls, claimed: int, images: int, triggered: bool) -> "JudgeError":
        """The rarer a claim is among the images, the more of it small true things can explain."""
        share = HIDDEN_WITH_TRIGGER if triggered else HIDDEN_ANYWHERE
        hidden = min(1.0, share * images / max(claimed, 1))
        if hidden > 0.5:
            return cls(FIRM_NO_BELOW, FIRM_NO_WHEN_TRUE.towards(FIRM_NO_WHEN_HIDDEN, hidden))
        return cls(NO_BELOW, NO_WHEN_TRUE.towards(NO_WHEN_HIDDEN, hidden))

    def says_no(self, probability: float | None) -> bool:
        return probability is not None and probability < self.no_below

    def p_value(self, noes: int, answers: int, rows: int, floor: float, whole: bool) -> float:
        """Against at most `floor` of the rows being false, with the judge at its readiest to deny.

        `whole` says that the planned sample is complete.
        """
        rates = NO_WHEN_FALSE.high, self.when_true.high
        tail = exact_tail(noes, answers, int(floor * rows), rows, rates) if whole else None
        return p_value(e_value(noes, answers, self.most_noes_at(floor)), tail)

    def most_noes_at(self, false_rate: float) -> float:
        """The highest share of "no" that claims with this false rate could draw."""
        return false_rate * NO_WHEN_FALSE.high + (1 - false_rate) * self.when_true.high

    def false_rate(self, noes: int, answers: int) -> Interval:
        share = wilson(noes, answers)
        return Interval(
            low=corrected(share.low, self.when_true.high, NO_WHEN_FALSE.high),
            estimate=corrected(share.estimate, self.when_true.usual, NO_WHEN_FALSE.usual),
            high=corrected(share.high, self.when_true.low, NO_WHEN_FALSE.low),
        )


PLAIN = JudgeError()
"""For things in plain sight."""


def corrected(observed: float, when_true: float, when_false: float) -> float:
    """The Rogan-Gladen estimate of a rate from an imperfect test."""
    return round(min(1.0, max(0.0, (observed - when_true) / (when_false - when_true))), 4)
