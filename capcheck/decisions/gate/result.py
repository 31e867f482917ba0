"""What the gate says of a run."""

from typing import Literal

from pydantic import BaseModel

from capcheck.core.findings import Interval
from capcheck.decisions.gate.policy import Waiver

Status = Literal["pass", "fail", "inconclusive"]
RuleStatus = Literal["pass", "fail", "inconclusive", "skipped"]

EXIT_CODES = {"pass": 0, "fail": 1, "inconclusive": 3}


class Rule(BaseModel):
    name: str
    """complete, coverage, alignment, or a policy's key without its `max_`."""
    status: RuleStatus
    """A skipped rule does not apply. One that should have been measured is inconclusive."""
    value: int | float | None = None
    """A share from 0 to 1 where the name ends in `_share`."""
    interval: Interval | None = None
    """Has no width where every row was counted."""
    limit: int | float | None = None
    baseline: int | float | None = None
    detail: str = ""


class Waived(BaseModel):
    pattern: str
    claim: str
    kind: str = "object"
    trigger: str | None
    reason: str


class Verdict(BaseModel):
    format: int = 1
    run: str
    status: Status
    rules: list[Rule]
    waived: list[Waived] = []
    unused_waivers: list[Waiver] = []
    notes: list[str] = []

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status]

    @property
    def passed(self) -> bool:
        return self.status == "pass"

    @property
    def reasons(self) -> list[str]:
        """Why it did not pass: the details of the rules that decided it."""
        return [] if self.passed else [r.detail for r in self.rules if r.status == self.status]
