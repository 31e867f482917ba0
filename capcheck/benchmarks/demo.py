"""The demo: the ordinary audit, on drawn pictures with one planted error."""

from dataclasses import dataclass
from pathlib import Path

from capcheck.api import audit
from capcheck.benchmarks.demo_data import Planted, make_demo
from capcheck.core.progress import say
from capcheck.runs.folder import Run
from capcheck.runs.writing import writing_run

# Enough for one pattern and the estimate, in minutes on two cores.
JUDGE_BUDGET = 140


@dataclass(frozen=True)
class Demo:
    planted: Planted
    run: Run

    def comparison(self) -> str:
        lines = [_line("Planted:", self.planted.claim, self.planted.trigger, self.planted.rows)]
        lines += [_line("Found:", one.claim, one.trigger, one.rows) for one in self.run.confirmed]
        return "\n".join(lines if self.run.confirmed else [*lines, "Found:    nothing"])


def run_demo(out: Path) -> Demo:
    with writing_run(out):  # claims the folder, so that nothing of the user's is drawn over
        say("Drawing the dataset")
        planted = make_demo(out / "dataset")
    return Demo(planted, audit(planted.table, out, judge_budget=JUDGE_BUDGET))


def _line(label: str, claim: str, trigger: str | None, rows: int) -> str:
    return f"{label:<9} claim {claim!r}, trigger {trigger!r}, {rows} rows"
