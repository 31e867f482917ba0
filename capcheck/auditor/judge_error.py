"""What is assumed about a judge's own errors, and rates corrected for them.

Controls are easy cases, so they cannot measure these rates. The ranges below span what the
default judge does on labelled photos (docs/method.md), and are cautious for stronger judges.
"""

from dataclasses import dataclass

from capcheck.auditor.stats import wilson
from capcheck.core.findings import Interval

# An answer counts as "no" below this probability. A small judge that misses a small object is
# seldom as sure as this, whereas it is of a thing that is not there.
NO_BELOW = 0.5


@dataclass(frozen=True)
class Rate:
    low: float
    usual: float
    high: float


NO_WHEN_TRUE = Rate(0.02, 0.12, 0.3)
NO_WHEN_FALSE = Rate(0.7, 0.88, 0.97)


def says_no(probability: float) -> bool:
    return probability < NO_BELOW


def most_noes_at(false_rate: float) -> float:
    """The highest share of "no" that claims with this false rate could draw."""
    return false_rate * NO_WHEN_FALSE.high + (1 - false_rate) * NO_WHEN_TRUE.high


def corrected(observed: float, when_true: float, when_false: float) -> float:
    """The Rogan-Gladen estimate of a rate from an imperfect test."""
    return round(min(1.0, max(0.0, (observed - when_true) / (when_false - when_true))), 4)


def false_rate(noes: int, answers: int) -> Interval:
    share = wilson(noes, answers)
    return Interval(
        low=corrected(share.low, NO_WHEN_TRUE.high, NO_WHEN_FALSE.high),
        estimate=corrected(share.estimate, NO_WHEN_TRUE.usual, NO_WHEN_FALSE.usual),
        high=corrected(share.high, NO_WHEN_TRUE.low, NO_WHEN_FALSE.low),
    )
