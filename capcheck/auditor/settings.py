"""Everything that a user can set about an audit, with the defaults."""

import math
import sys
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any, Literal

from capcheck.core.errors import CapcheckError
from capcheck.detectors.protocols import Detector, Judge
from capcheck.detectors.registry import DETECTORS
from capcheck.models.hosted import Hosted
from capcheck.models.specs import DEFAULT_ENCODER, DEFAULT_JUDGE
from capcheck.summarizers.protocols import Summarizer

ENGINES = ("local", "ray")
# A second look costs about four scans of an image, so only the most doubtful get one.
SECOND_LOOK_IMAGES = 1000


@dataclass(frozen=True, kw_only=True)
class Settings:
    encoder: str = DEFAULT_ENCODER
    judge: str | Judge | None = DEFAULT_JUDGE
    summarizer: str | Summarizer | None = None
    """None uses the judge's model."""
    detector: str | Detector = "encoder"
    extractor: str | None = None
    """A chat model to split captions into claims. None uses the word lists."""
    judge_budget: int = 600
    """Questions for the judge, whatever the size of the data. Cached answers count."""
    row_budget: int | Literal["all"] | None = None
    """Questions on single claims, besides what is left of the judge's budget. 0 asks none."""
    profile: str | None = None
    """A profile's file. None uses the shipped one."""
    floor: float = 0.25
    """A pattern is confirmed if its claim is false in more than this share of its rows."""
    caption_threshold: float | None = None
    claim_threshold: float | None = None
    trusted: str | None = None
    """A dataset of correct pairs, to calibrate the thresholds on."""
    ignore: tuple[str, ...] = ()
    seed: int = 0
    engine: str = "local"
    parts: str | None = None
    """A folder or URL for the scan's results, which every worker reaches. None uses the run's."""
    hosted: Hosted = field(default_factory=Hosted)

    def __post_init__(self) -> None:
        thresholds = [value for value in (self.caption_threshold, self.claim_threshold) if value]
        known = self.detector in list(DETECTORS) or hasattr(self.detector, "assess")
        rules = {
            f"The detector must be {', '.join(DETECTORS)}, or an object with assess().": known,
            "The judge must be a SPEC, none, or an object with answer().": _fits(
                self.judge, "answer"
            ),
            "The summarizer must be a SPEC, template, or an object with summarize().": _fits(
                self.summarizer, "summarize"
            ),
            "--detector judge needs a judge model. Give one with --judge SPEC.": (
                self.detector != "judge" or self.judge not in (None, "none")
            ),
            "The encoder must be a SPEC, such as hf:MODEL.": isinstance(self.encoder, str),
            "The extractor must be a SPEC, such as openai:MODEL.": isinstance(
                self.extractor, str | None
            ),
            "--extractor does not run on Ray. Use --engine local, with a higher --concurrency.": (
                self.extractor is None or self.engine != "ray"
            ),
            f"The engine must be {' or '.join(ENGINES)}.": self.engine in ENGINES,
            "A budget must be 0 or more.": _is_count(self.judge_budget),
            "The row budget must be 0 or more, or all.": self.row_budget in (None, "all")
            or _is_count(self.row_budget),
            "The floor must be at least 0 and less than 1.": 0 <= self.floor < 1,
            "A threshold must be a finite number.": all(map(math.isfinite, thresholds)),
            "The seed must be 0 or more.": self.seed >= 0,
        }
        for message, holds in rules.items():
            if not holds:
                raise CapcheckError(message)

    @property
    def judge_detects(self) -> bool:
        """Whether one model is both, so that its answers are no second opinion."""
        return self.detector == "judge" or self.detector is self.judge

    @property
    def most_questions(self) -> int:
        """For the judge, in a whole audit."""
        further = sys.maxsize if self.row_budget == "all" else self.row_budget or 0
        return self.judge_budget + int(further)

    @property
    def most_second_looks(self) -> int | None:
        """Images, for each source."""
        return None if self.row_budget == "all" else SECOND_LOOK_IMAGES

    def stored(self) -> dict[str, Any]:
        """For the run's record. Models are recorded apart. A SPEC or URL may hold a password."""
        apart = ("encoder", "judge", "summarizer", "extractor", "hosted", "parts")
        values = {
            one.name: getattr(self, one.name) for one in fields(self) if one.name not in apart
        }
        if not isinstance(self.detector, str):
            values["detector"] = type(self.detector).__name__
        return values


def _is_count(value: object) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < math.inf


def _fits(value: object, method: str) -> bool:
    return value is None or isinstance(value, str) or hasattr(value, method)
