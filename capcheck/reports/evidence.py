"""What each source said of a claim, in words for a reviewer."""

import math
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from capcheck.reports.words import percent
from capcheck.runs.record import Calibration


class Observation(NamedTuple):
    source: str
    says: str
    leans: Literal["true", "false"] | None
    """Which way it speaks of the claim. None if it is undecided."""


def observations(
    claim: dict[str, Any], calibration: Calibration | None, asked: bool
) -> Iterator[Observation]:
    """`asked` is whether the claim was put to the judge, which may not have answered."""
    score, judge = claim["score"], claim["judge"]
    if score is not None and math.isfinite(score):
        yield _detector(score, calibration)
    if judge is not None and math.isfinite(judge):
        leans: Literal["true", "false"] = "false" if judge < 0.5 else "true"
        says = f"{percent(max(judge, 1 - judge))} sure that it is {leans}"
        yield Observation("Judge", says, leans)
    elif asked:
        yield Observation("Judge", "gave no answer", None)


def _detector(score: float, calibration: Calibration | None) -> Observation:
    if calibration is None:
        return Observation("Detector", f"score {score:.3g}", None)
    if score < calibration.claim:
        return Observation("Detector", f"rejects it (score {score:.3g})", "false")
    if score < calibration.doubt:
        return Observation("Detector", f"doubts it (score {score:.3g})", None)
    return Observation("Detector", f"accepts it (score {score:.3g})", "true")
