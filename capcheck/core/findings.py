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
    """A witness's answers, each on a different image."""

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


class Sighting(BaseModel):
    """Among distinct images, how many show a trigger."""

    images: int
    showing: int


class Trigger(BaseModel):
    """A visual feature that goes with an error. Some images chose it, and others tested it."""

    name: str | None
    """None for a group of look-alike images that no word was found for."""
    terms: list[str] = []
    """Up to three names for it, the best first. For a nameless one, the nearest words."""
    tied: list[str] = []
    """Those of the other names that these images cannot tell apart from the first."""
    with_error: Sighting
    """The test: images that took no part in the choice, and whose claim is in doubt."""
    without_error: Sighting
    """The same, of images that could have had the error and do not."""
    p_value: float
    """That the two would differ so much by chance."""
    share: float
    """Of all the claim's errors, how many go with this trigger and with no earlier one."""
    examples: list[str] = []
    """Sample ids of such rows."""


class Commentary(BaseModel):
    """What a summarizer made of a pattern. Its words are its own, and nothing has checked them."""

    model: str
    explanation: str | None = None
    prompt_line: str | None = None
    """To add to the captioning prompt."""
    proposals: dict[str, bool] = {}
    """Its names for a trigger, and whether each passed the test."""


class Pattern(BaseModel):
    """A false claim that recurs, with the visual features that go with it, if any."""

    id: str
    claim: str
    kind: str = "object"
    subject: str | None = None
    value: str | None = None
    instead_of: str | None = None
    """For a substitution, the like thing that the images show."""
    trigger: str | None = None
    """The name of the first of `triggers`."""
    trigger_terms: list[str] = []
    triggers: list[Trigger] = []
    """Empty in runs of earlier releases, which list a pattern for each trigger."""
    everywhere: bool = False
    """Its rows are all that make the claim, with a trigger or without."""
    status: PatternStatus
    reason: str = ""
    """Why it has this status, as a sentence."""
    witness: str | None = None
    """What gave the answers in `tally`, such as "judge". It took no part in proposing."""
    confidence: float | None = None
    """The probability that more than the floor's share of its rows are false."""
    unanswered: bool = False
    """It is large enough to be confirmed, and is suspected only for want of a judge's answers."""
    rows: int
    """How many rows make the claim and have a trigger, unless it is `everywhere`."""
    false_rate: Interval | None = None
    """The share of those rows in which the claim is false."""
    belongs_to: list[Home] = []
    summary: str = ""
    summary_source: Literal["template", "model"] = "template"
    commentary: Commentary | None = None
    with_trigger: Prevalence | None = None
    """Over all images when there is no trigger."""
    without_trigger: Prevalence | None = None
    tally: Tally = Tally()
    """Is the claim true, in a random sample of its rows, drawn mostly from those in doubt?"""
    controls_present: Tally = Tally()
    """The same question on images that should show the thing."""
    controls_absent: Tally = Tally()
    examples: list[str] = []
    """Sample ids of rows in which the claim is false, the surest first."""
    counter_examples: list[str] = []
    """Sample ids of rows that make the claim and are right."""
    unaffected: list[str] = []
    """Sample ids of rows that have the trigger and do not make the claim."""

    def named_triggers(self) -> list[str]:
        """The name of each trigger that has one, in a run of any release."""
        names = [self.trigger, *(trigger.name for trigger in self.triggers)]
        return [name for name in dict.fromkeys(names) if name]
