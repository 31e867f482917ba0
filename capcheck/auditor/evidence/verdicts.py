"""A verdict for each claim and a status for each row, from all that is known of them."""

import math
from collections.abc import Sequence

import polars as pl

from capcheck.auditor.evidence.mentions import EVIDENCE_AT_THRESHOLD, evidence
from capcheck.auditor.evidence.questioning import Panel, Query
from capcheck.auditor.patterns.trial import Trial
from capcheck.auditor.scan.scores import Scores
from capcheck.claims.kinds import columns
from capcheck.profiles.profile import JudgeProfile
from capcheck.runs.record import Calibration

# A claim is unsupported when its evidence, summed over the detector, the judge and any confirmed
# pattern that it belongs to, reaches EVIDENCE_AT_THRESHOLD.
MOST_PATTERN_RATE = 0.9
# The same claim outside the pattern's trigger is suspect too: the trigger is not always seen.
SAME_CLAIM = 1.5
CLAIMS_NAMED = 3
MISMATCH = "the caption does not match the image"
CANNOT_CHECK = "the models cannot check this data"


def judge_evidence(truth: pl.Expr, judge: JudgeProfile) -> pl.Expr:
    """Evidence that a claim is false, from the judge's probability that it is true."""
    bounded = truth.clip(1e-4, 1 - 1e-4)
    return (judge.weight * ((1 - bounded) / bounded).log()).clip(*judge.limits)


def with_priors(mentions: pl.DataFrame, trials: Sequence[Trial]) -> pl.DataFrame:
    """Add `prior`: what the confirmed patterns say of each mention."""
    parts = [pl.DataFrame(schema={"claim_id": pl.String, "prior": pl.Float64})]
    for trial in trials:
        if trial.status == "confirmed":
            rate = min(max(trial.false_rate.estimate, 0.05), MOST_PATTERN_RATE)
            inside = EVIDENCE_AT_THRESHOLD + math.log(rate / (1 - rate)) - 0.5
            group = trial.extent.candidate.group
            for rows, prior in ((trial.extent.mentions, inside), (group.mentions, SAME_CLAIM)):
                parts.append(rows.select("claim_id", prior=pl.lit(prior, pl.Float64)))
    priors = pl.concat(parts).group_by("claim_id").agg(pl.col("prior").max())
    joined = mentions.join(priors, on="claim_id", how="left", maintain_order="left")
    return joined.with_columns(pl.col("prior").fill_null(0))


def check_rows(mentions: pl.DataFrame, panel: Panel, judge: JudgeProfile) -> None:
    """Spend the budget on the claims whose verdict the judge is likeliest to change."""
    margin = pl.col("evidence") + pl.col("prior") - EVIDENCE_AT_THRESHOLD
    open_claims = (
        mentions.filter(margin >= -judge.limits[1], margin < -judge.limits[0])
        .sort(margin.abs(), maintain_order=True)
        .unique(["position", "concept"], keep="first", maintain_order=True)
    )
    queries: list[Query] = []
    for mention in open_claims.iter_rows(named=True):
        if len(queries) >= panel.left:
            break
        if not panel.knows(query := Query.about(mention)):
            queries.append(query)
    panel.ask(queries, "row")


def decide(
    scores: Scores,
    mentions: pl.DataFrame,
    answers: pl.DataFrame,
    trials: Sequence[Trial],
    calibration: Calibration,
    profile: JudgeProfile,
) -> Scores:
    """Fill in the verdicts, statuses, reasons and patterns."""
    members = pl.concat(
        [
            pl.DataFrame(
                schema={"claim_id": pl.String, "sample_id": pl.String, "patterns": pl.String}
            )
        ]
        + [
            trial.extent.mentions.select(
                "claim_id", "sample_id", patterns=pl.lit(trial.extent.candidate.id)
            )
            for trial in trials
        ]
    )
    claims = _decide_claims(scores, mentions, answers, calibration, profile)
    samples = _decide_rows(scores.samples, claims, calibration)
    return Scores(
        _with_patterns(samples, members.select("patterns", id="sample_id"), "id"),
        _with_patterns(claims, members, "claim_id"),
    )


def pass_nothing(scores: Scores) -> Scores:
    """For data that the models cannot check: the scores are kept, and decide nothing."""
    none = pl.lit([], pl.List(pl.String))
    reason = pl.when(pl.col("score").is_null()).then("reason").otherwise(pl.lit(CANNOT_CHECK))
    return Scores(
        scores.samples.with_columns(status=pl.lit("unscored"), reason=reason, patterns=none),
        scores.claims.with_columns(
            verdict=pl.lit("unchecked"), judge=None, reason=None, patterns=none
        ),
    )


def _decide_claims(
    scores: Scores,
    mentions: pl.DataFrame,
    answers: pl.DataFrame,
    calibration: Calibration,
    profile: JudgeProfile,
) -> pl.DataFrame:
    keys = ["image_key", "concept"]
    judged = answers.group_by(keys).agg(judge=pl.col("probability").max())  # of it and its close-up
    claims = (
        scores.claims.join(
            scores.samples.select("image_key", sample_id="id"),
            on="sample_id",
            maintain_order="left",
        )
        .join(judged, on=keys, how="left", maintain_order="left")
        .join(
            mentions.select("claim_id", "prior"), on="claim_id", how="left", maintain_order="left"
        )
    )
    judge, score = pl.col("judge"), pl.col("score")
    claims = claims.with_columns(judge=columns.truth(judge))
    prior, second = pl.col("prior").fill_null(0), judge_evidence(judge, profile).fill_null(0)
    unsupported = evidence(score, calibration) + prior + second > EVIDENCE_AT_THRESHOLD
    verdict = pl.when(score.is_null()).then(pl.lit("unchecked")).when(unsupported)
    reason = (
        pl.when(second > 0)
        .then(pl.lit("the detector and the judge both doubt it"))
        .when(prior > 0)
        .then(pl.lit("the detector doubts it, and it is a confirmed error elsewhere"))
        .otherwise(pl.lit("the detector finds no sign of it"))
    )
    return claims.with_columns(
        verdict=verdict.then(pl.lit("unsupported")).otherwise(pl.lit("supported")),
        reason=pl.when(unsupported).then(pl.coalesce("reason", reason)),
    )


def _decide_rows(
    samples: pl.DataFrame, claims: pl.DataFrame, calibration: Calibration
) -> pl.DataFrame:
    named = columns.label()
    false_claims = (
        claims.filter(verdict="unsupported")
        .group_by(id="sample_id")
        .agg(false=named.unique(maintain_order=True).head(CLAIMS_NAMED).str.join(", "))
    )
    score = pl.col("score")
    reason = (
        pl.when(score.is_null())
        .then("reason")
        .when(score < calibration.caption)
        .then(pl.concat_str(pl.lit(MISMATCH), "reason", separator=": ", ignore_nulls=True))
        .otherwise("unsupported claim: " + pl.col("false"))
    )
    status = pl.when(score.is_null()).then(pl.lit("unscored")).when(reason.is_null())
    return samples.join(false_claims, on="id", how="left", maintain_order="left").with_columns(
        reason=reason, status=status.then(pl.lit("passed")).otherwise(pl.lit("flagged"))
    )


def _with_patterns(table: pl.DataFrame, members: pl.DataFrame, key: str) -> pl.DataFrame:
    lists = members.group_by(key).agg(pl.col("patterns").unique(maintain_order=True))
    joined = table.join(lists, on=key, how="left", maintain_order="left")
    return joined.with_columns(pl.col("patterns").fill_null([]))
