"""What an audit finds, as stored in `audit.json`."""

from typing import Literal

from pydantic import BaseModel

PatternStatus = Literal["confirmed", "suspected", "dismissed"]


class Interval(BaseModel):
    low: float
    estimate: float
    high: float


class Cuts(BaseModel, frozen=True):
    """The probabilities of being false at which something changes for a claim."""

    open: float
    """From here up, it is worth a second look."""
    supported: float
    """Below this, it is supported."""
    repair: float
    """From here up, a repair cuts it. Losing a true word costs less than keeping a false one."""
    unsupported: float
    """From here up, it is unsupported. Between this and `supported` it is uncertain."""


class Tally(BaseModel):
    """The judge's answers, each on a different image."""

    yes: int = 0
    no: int = 0
    unanswered: int = 0
    unsure: int = 0
    """It leant to no, but not firmly enough to count."""

    @property
    def answers(self) -> int:
        return self.yes + self.no + self.unsure


class Prevalence(BaseModel):
    """Among distinct images that do not seem to show the claimed thing, how many claim it."""

    images: int
    claimed: int


class Home(BaseModel):
    """A group of rows that holds nearly all of a pattern's false claims."""

    column: str
    value: str | None
    share: float


class Pattern(BaseModel):
    """A false claim that recurs, with the visual feature that goes with it, if any."""

    id: str
    claim: str
    kind: str = "object"
    trigger: str | None = None
    trigger_terms: list[str] = []
    status: PatternStatus
    reason: str = ""
    """Why it has this status, as a sentence."""
    unanswered: bool = False
    """It is large enough to be confirmed, and is suspected only for want of a judge's answers."""
    rows: int
    """How many rows have both the claim and the trigger."""
    false_rate: Interval | None = None
    """The share of those rows in which the claim is false."""
    belongs_to: list[Home] = []
    summary: str = ""
    summary_source: Literal["template", "model"] = "template"
    with_trigger: Prevalence | None = None
    """Over all images when there is no trigger."""
    without_trigger: Prevalence | None = None
    tally: Tally = Tally()
    """Is the claim true, in a random sample of the rows that the detector doubts at all?"""
    controls_present: Tally = Tally()
    """The same question on images that should show the thing."""
    controls_absent: Tally = Tally()
    examples: list[str] = []
    """Sample ids of rows in which the claim is false, the surest first."""
    counter_examples: list[str] = []
    """Sample ids of rows that make the claim and are right."""
    unaffected: list[str] = []
    """Sample ids of rows that have the trigger and do not make the claim."""
