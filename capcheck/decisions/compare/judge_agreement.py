"""Two judges on the same claims: how often they agree, and how often each is right."""

import polars as pl
from pydantic import BaseModel

from capcheck.claims.kinds import columns
from capcheck.core.findings import Interval
from capcheck.runs.folder import Run
from capcheck.runs.parts import select
from capcheck.runs.review import Review, among
from capcheck.stats.intervals import wilson
from capcheck.stats.metrics import kappa

QUESTION = ["image_key", "concept", "kind"]
YES = 0.5


class Disagreement(BaseModel):
    sample_id: str
    """In run A."""
    image_key: str
    caption: str | None
    concept: str
    kind: str
    probability_a: float
    """That the image shows the concept."""
    probability_b: float
    reason_a: str | None = None
    reason_b: str | None = None
    shown: bool | None = None
    """Whether the image shows the concept, if the review says."""


class JudgeAgreement(BaseModel):
    judge_a: str
    judge_b: str
    claims: int
    """The randomly drawn claims that both judges answered."""
    agreement: Interval
    kappa: float | None
    """Cohen's. None when both judges always gave one and the same answer."""
    disagreements: list[Disagreement]
    """The widest first."""
    reviewed: int = 0
    """The claims, drawn for any purpose, that both answered and the review decided."""
    accuracy_a: Interval | None = None
    accuracy_b: Interval | None = None


def judge_agreement(run_a: Run, run_b: Run, review: Review | None) -> JudgeAgreement | None:
    """None unless the judges answered some of the same random claims."""
    truth = _truth(review, run_a, run_b)
    both = (
        _answers(run_a, truth)
        .join(_answers(run_b, truth), on=QUESTION, suffix="_b", maintain_order="left")
        .join(truth, on=QUESTION, how="left", maintain_order="left")
    )
    drawn = both.filter(pl.col("drawn") & pl.col("drawn_b"))
    if drawn.is_empty():
        return None
    agreed = drawn.filter(pl.col("yes") == pl.col("yes_b")).height
    reviewed = both.drop_nulls("shown")

    def accuracy(column: str) -> Interval | None:
        right = reviewed.filter(pl.col(column) == pl.col("shown")).height
        return wilson(right, reviewed.height) if reviewed.height else None

    return JudgeAgreement(
        judge_a=_judge(run_a),
        judge_b=_judge(run_b),
        claims=drawn.height,
        agreement=wilson(agreed, drawn.height),
        kappa=kappa(drawn["yes"].to_numpy(), drawn["yes_b"].to_numpy()),
        disagreements=_disagreements(drawn, run_a),
        reviewed=reviewed.height,
        accuracy_a=accuracy("yes"),
        accuracy_b=accuracy("yes_b"),
    )


def _judge(run: Run) -> str:
    model = run.record.models.get("judge")
    return model.spec if model else "unnamed judge"


def _answers(run: Run, truth: pl.DataFrame) -> pl.DataFrame:
    drawn, reviewed = pl.col("purpose") == "sample", truth["image_key"].implode()
    return (
        select(run, "answers", drawn | pl.col("image_key").is_in(reviewed))
        .drop_nulls("probability")
        .with_columns(drawn=drawn, yes=pl.col("probability") >= YES)
        .sort("drawn", descending=True, maintain_order=True)
        .unique(QUESTION, keep="first", maintain_order=True)
    )


def _truth(review: Review | None, *runs: Run) -> pl.DataFrame:
    """What the review says that each image shows. Contradictory decisions say nothing."""
    if review is None:
        return pl.DataFrame(schema={**dict.fromkeys(QUESTION, pl.String()), "shown": pl.Boolean()})
    run = next(run for run in runs if review.is_of(run))
    true_captions = select(run, "samples", review.says("sample", False), "id")
    true = (
        pl.when(review.says("claim", True))
        .then(False)
        .when(review.says("claim", False) | among("sample_id", true_captions["id"].to_list()))
        .then(True)
    )
    claims = select(run, "claims", true.is_not_null())
    return (
        claims.with_columns(shown=true != columns.denies())
        .drop_nulls("shown")
        .join(_rows_of(run, claims, "image_key"), on="sample_id")
        .select(*QUESTION, "shown")
        .unique()
        .unique(QUESTION, keep="none")
    )


def _rows_of(run: Run, table: pl.DataFrame, column: str) -> pl.DataFrame:
    own = among("id", table["sample_id"])
    return select(run, "samples", own, pl.col("id").alias("sample_id"), column)


def _disagreements(answers: pl.DataFrame, run_a: Run) -> list[Disagreement]:
    gap = (pl.col("probability") - pl.col("probability_b")).abs()
    rows = (
        answers.filter(pl.col("yes") != pl.col("yes_b"))
        .join(_rows_of(run_a, answers, "caption"), on="sample_id", how="left")
        .sort(-gap, "sample_id", "concept")
        .rename({"probability": "probability_a", "reason": "reason_a"})
    )
    return [Disagreement(**row) for row in rows.iter_rows(named=True)]
