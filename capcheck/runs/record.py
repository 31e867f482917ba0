"""The stored form of a run: `audit.json` and the columns of its tables."""

from typing import Any, Literal

import polars as pl
from pydantic import BaseModel

from capcheck.core.findings import Cuts, Interval, Pattern
from capcheck.core.groups import Group, Ranking
from capcheck.core.types import ModelInfo

FORMAT = 1
UNSEEN = "nothing checked: the caption makes no claim that the models were shown to see"
"""The reason of a row that would otherwise pass with no claim checked."""

SAMPLES = pl.Schema(
    {
        "id": pl.String(),
        "image": pl.String(),
        "caption": pl.String(),
        "status": pl.String(),  # passed, flagged or unscored
        "reason": pl.String(),  # "short cause" or "short cause: details"; null when passed
        "score": pl.Float64(),
        "patterns": pl.List(pl.String),  # whatever their status
        "image_key": pl.String(),  # names the image's bytes; null if they could not be read
        "style": pl.String(),  # prose, tags, report, foreign, or subject for a lone trigger word
        "p_false": pl.Float64(),  # that the caption holds a false claim; null if none was checked
        "defects": pl.List(pl.String),  # names from claims.defects.NAMES
        # The real caption's sentences or tags that hold no claim with a `p_false`.
        "unchecked": pl.List(pl.Struct({"start": pl.Int32, "end": pl.Int32})),
        "groups": pl.List(pl.Struct({"column": pl.String, "value": pl.String})),
    }
)
CLAIMS = pl.Schema(
    {
        "claim_id": pl.String(),
        "sample_id": pl.String(),
        "text": pl.String(),
        "start": pl.Int32(),
        "end": pl.Int32(),
        "concept": pl.String(),
        "score": pl.Float64(),
        "verdict": pl.String(),  # supported, unsupported or unchecked
        "patterns": pl.List(pl.String),
        "kind": pl.String(),
        "subject": pl.String(),
        "sentence_start": pl.Int32(),  # the sentence or tag that holds the claim
        "sentence_end": pl.Int32(),
        "judge": pl.Float64(),  # the judge's probability that the claim is true, if it was asked
        "reason": pl.String(),  # why it is unsupported or was not checked, or "uncertain"
        "value": pl.String(),  # what is said of the subject, in the kinds that have rivals
        "p_false": pl.Float64(),  # null if nothing checked it
    }
)
# What the sources measured of each claim, besides its `score`.
OBSERVATIONS = pl.Schema(
    {
        "claim_id": pl.String(),
        "source": pl.Categorical(),
        "measure": pl.Categorical(),
        "value": pl.Float32(),  # null if the source could not tell
    }
)
ANSWERS = pl.Schema(
    {
        "sample_id": pl.String(),
        "image_key": pl.String(),
        "concept": pl.String(),
        "kind": pl.String(),
        "purpose": pl.String(),  # sample (at random), pattern, close-up, trigger, control or row
        "pattern": pl.String(),
        "probability": pl.Float64(),  # that the image shows the concept; null if unanswered
        "reason": pl.String(),
    }
)
# A layout of a seeded sample of the images, with the first row of each.
MAP = pl.Schema(
    {"sample_id": pl.String(), "image_key": pl.String(), "x": pl.Float32(), "y": pl.Float32()}
)
MapMethod = Literal["PCA", "UMAP"]


class Counts(BaseModel):
    rows: int = 0
    passed: int = 0
    flagged: int = 0
    unscored: int = 0


class DatasetRecord(BaseModel):
    data: list[str] = []
    """The DATA arguments, made absolute. Empty for pairs passed from Python."""
    layout: str = ""
    options: dict[str, Any] = {}
    """The `ReadOptions` that read it."""
    selection: Literal["all", "limit", "sample"] = "all"
    total_rows: int | None = None
    """Rows in the whole dataset, where known."""
    fingerprints: dict[str, str] = {}
    """For each file that holds captions, a value that changes when the file does."""
    problems: list[str] = []
    """Why some of the data could not be read. Any of these makes the run incomplete."""


class Calibration(BaseModel):
    caption: float
    claim: float
    doubt: float
    source: Literal["detector", "trusted", "mismatched", "profile"]
    """Shipped with the detector, fitted to trusted or to mismatched pairs, or calibrated before."""
    fitted: bool = False
    """Whether the profile's fitted model gave things their probabilities, and not `claim`."""

    def overridden(self, caption: float | None, claim: float | None) -> "Calibration":
        """With the user's own thresholds. `doubt` keeps its distance from `claim`."""
        changes = {} if caption is None else {"caption": caption}
        if claim is not None:
            changes |= {"claim": claim, "doubt": claim + self.doubt - self.claim, "fitted": False}
        return self.model_copy(update=changes)


NO_FINDER = "no_finder"
NEEDS_PROFILE = (
    "Radiology captions are not checked until it is known what the models see in such images. "
    "Measure that with `capcheck calibrate` on a few hundred pairs that you trust, and give the "
    "result as --profile."
)


class Alignment(BaseModel):
    """Can the detector tell this dataset's pairs from shuffled ones?"""

    auroc: float | None = None
    status: Literal["ok", "failed", "untested"] = "untested"
    """`untested` for a set that is too small or too narrow for shuffling to show anything."""
    failed_styles: list[str] = []
    """Each style of caption is tested apart, and the rows of these are unscored. `status` and
    `auroc` are those of the largest one that did not fail, if there is any."""
    needs_profile: bool = False
    """Whether radiology captions failed for want of a calibrated profile, whatever their AUROC."""


class JudgeCheck(BaseModel):
    """The judge's answers to easy questions. If it failed them, none of its answers was used."""

    status: Literal["ok", "failed", "untested"]
    right: int = 0
    wrong: int = 0
    unanswered: int = 0


class ReviewSample(BaseModel):
    """Ids drawn at random, for a person to decide in this order."""

    claims: list[str] = []
    samples: list[str] = []


class Note(BaseModel):
    """Something that a reader of the results should know."""

    code: str
    text: str


class RunRecord(BaseModel):
    format: int = FORMAT
    version: str = ""
    created: str = ""
    complete: bool = False
    """False while the audit runs, and when some of the data could not be read."""
    counts: Counts = Counts()
    patterns: list[Pattern] = []
    false_share: Interval | None = None
    """The estimated share of captions that hold a false claim, where it can be estimated."""
    false_claim_share: Interval | None = None
    """The same of the claims that were checked. A thing that a caption names twice is one."""
    false_claim_share_after_repair: Interval | None = None
    """The same of the claims that `export --repair` would leave."""
    unchecked_text_share: float | None = None
    """Of the text of the rows that are not unscored, the share that is in `unchecked` spans."""
    groups: list[Group] = []
    """For each column that the data was grouped by, its values, the worst first."""
    ranking: Ranking | None = None
    """Of the caption columns, where there were several."""
    cuts: Cuts | None = None
    """None in a run whose claims have no probabilities."""
    review_sample: ReviewSample = ReviewSample()
    judge_check: JudgeCheck | None = None
    smallest_pattern: int | None = None
    """The fewest images that a confirmed pattern could have had. None if none could be found."""
    alignment: Alignment = Alignment()
    calibration: Calibration | None = None
    map_method: MapMethod | None = None
    """What laid out the map. None in older runs: see `Run.map_method`."""
    notes: list[Note] = []
    dataset: DatasetRecord = DatasetRecord()
    settings: dict[str, Any] = {}
    models: dict[str, ModelInfo] = {}
    """By role: encoder, detector, judge, summarizer, extractor, and the finder if it was used."""
    timings: dict[str, float] = {}

    @property
    def image_hosts(self) -> list[str]:
        """Where images went, if they left this machine. An extractor is sent only captions."""
        models = (info for role, info in self.models.items() if role != "extractor")
        return sorted({info.sends_to for info in models if info.sends_to})
