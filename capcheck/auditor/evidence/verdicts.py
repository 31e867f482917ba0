"""A verdict for each claim and a status for each row, from their probabilities."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from capcheck.auditor.evidence.fusion import Evidence, caption_probabilities
from capcheck.auditor.evidence.unchecked import with_unchecked
from capcheck.auditor.scan.scanner import NOTHING_TO_CHECK
from capcheck.auditor.scan.scores import Scores
from capcheck.claims.foreign.detection import READ
from capcheck.claims.kinds import columns
from capcheck.detectors.adapters import JudgeSource
from capcheck.detectors.encoder import EncoderSource
from capcheck.detectors.judge import EVEN_ODDS
from capcheck.detectors.lettering import LetteringSource
from capcheck.runs.record import UNSEEN

CLAIMS_NAMED = 3
MISMATCH = "the caption does not match the image"
CANNOT_CHECK = "the models cannot check this data"
FOREIGN = f"not in English, and no claim was checked: claims are found in {READ}"
BROKEN = "broken caption"
MEMBERS = pl.Schema(dict.fromkeys(("claim_id", "sample_id", "patterns"), pl.String()))
"""Which claims are in which patterns."""
_WHY_FALSE: dict[str | None, str] = {
    EncoderSource.name: "a rival of it fits the picture better",
    LetteringSource.name: "other words were read in the picture, and not these",
}
_WHY_UNCHECKED: dict[str | None, str] = {
    None: "the models cannot judge this kind of claim",
    EncoderSource.name: "the models cannot judge this claim",
    LetteringSource.name: "no text was read in the picture",
    JudgeSource.name: "only the judge can check it, and gave no answer or was not asked",
}


def decide(
    scores: Scores, evidence: Evidence, fused: pl.DataFrame, members: pl.DataFrame | None = None
) -> Scores:
    """Fill in probabilities, verdicts, statuses, reasons and patterns. `fused` is `claims()`."""
    members = MEMBERS.to_frame() if members is None else members
    claims = _decide_claims(scores.claims, fused, evidence)
    samples = _decide_rows(row_probabilities(scores.samples, fused, evidence), claims, evidence)
    return Scores(
        _with_patterns(
            with_unchecked(samples, claims), members.select("patterns", id="sample_id"), "id"
        ),
        _with_patterns(claims, members, "claim_id"),
        evidence.observations(),
    )


def pass_nothing(scores: Scores) -> Scores:
    """For data that the models cannot check: the scores are kept, and decide nothing."""
    none = pl.lit([], pl.List(pl.String))
    reason = pl.when(pl.col("score").is_null()).then("reason").otherwise(pl.lit(CANNOT_CHECK))
    return Scores(
        _with_defects(
            scores.samples.with_columns(status=pl.lit("unscored"), reason=reason, patterns=none)
        ),
        scores.claims.with_columns(verdict=pl.lit("unchecked"), reason=None, patterns=none),
        scores.observations,
    )


def set_aside(scores: Scores, styles: Sequence[str]) -> Scores:
    """Unscore the rows of the styles that the models cannot check."""
    blind = pl.when(pl.col("style").is_in(list(styles)), pl.col("score").is_not_null())
    samples = scores.samples.with_columns(
        score=blind.then(None).otherwise("score"),
        reason=blind.then(pl.lit(CANNOT_CHECK)).otherwise("reason"),
    )
    return replace(scores, samples=samples)


def row_probabilities(
    samples: pl.DataFrame, fused: pl.DataFrame, evidence: Evidence, shift: float = 0
) -> pl.DataFrame:
    """Add `p_false`: that the caption holds a false claim. Null if none of it was checked."""
    own = caption_probabilities(fused, shift)
    mismatch = pl.when(_mismatched(evidence)).then(evidence.profile.unfitted.mismatch)
    joined = samples.join(own, on="id", how="left", maintain_order="left")
    return joined.with_columns(p_false=pl.max_horizontal("p_false", mismatch).round(4))


def _mismatched(evidence: Evidence) -> pl.Expr:
    return pl.col("score") < evidence.calibration.caption


def _flags(evidence: Evidence) -> pl.Expr:
    """Whether a claim flags its row: it is false in a caption whose length cannot explain that."""
    p, cut, length = pl.col("p_false"), evidence.profile.cuts.unsupported, evidence.profile.length
    if not evidence.fitted:  # thresholds mean what they say
        return p >= cut
    claims = (pl.col("first") & p.is_not_null()).sum().over("sample_id")
    odds = (claims / length.claims) ** length.power
    needed = (odds / (1 + odds)).clip(length.least, length.most)
    return (p >= cut) & (p.max().over("sample_id") >= needed)


def _decide_claims(claims: pl.DataFrame, fused: pl.DataFrame, evidence: Evidence) -> pl.DataFrame:
    judge, p, cuts = pl.col(JudgeSource.name), pl.col("p_false"), evidence.profile.cuts
    truth = columns.truth(judge) if JudgeSource.name in fused else pl.lit(None, pl.Float64)
    known = fused.select("claim_id", "p_false", "shift", judge=truth, flags=_flags(evidence))
    verdict = (
        pl.when(p >= cuts.unsupported)
        .then(pl.lit("unsupported"))
        .when(p < cuts.supported)
        .then(pl.lit("supported"))
        .otherwise(pl.lit("unchecked"))
    )
    own, missing = _by_source(evidence, _WHY_FALSE, 0), _by_source(evidence, _WHY_UNCHECKED, -1)
    why_false = (
        pl.when(own.is_not_null(), judge.fill_null(1) >= EVEN_ODDS)
        .then(own)
        .when(judge < EVEN_ODDS, pl.col("score") < evidence.calibration.doubt)
        .then(pl.lit("the detector and the judge both doubt it"))
        .when(judge < EVEN_ODDS)
        .then(pl.lit("the judge does not see it"))
        .when(pl.col("shift") > 0)
        .then(pl.lit("the detector doubts it, and it is a confirmed error elsewhere"))
        .otherwise(pl.lit("the detector finds too little sign of it"))
    )
    reason = (
        pl.when(p >= cuts.unsupported)
        .then(pl.coalesce("reason", why_false))
        .when(p >= cuts.supported)
        .then(pl.lit("uncertain"))
        .when(p.is_null())
        .then(pl.coalesce("reason", missing))
    )
    joined = claims.join(known, on="claim_id", how="left", maintain_order="left")
    return joined.with_columns(verdict=verdict, reason=reason)


def _by_source(evidence: Evidence, words: Mapping[str | None, str], at: int) -> pl.Expr:
    """For a kind that the profile measured, the words for its cheapest source or its dearest."""
    by_kind = {
        kind: words.get(sources[at] if sources else None)
        for kind, sources in evidence.sources_by_kind().items()
    }
    return pl.col("kind").replace_strict(by_kind, default=None, return_dtype=pl.String)


def _decide_rows(samples: pl.DataFrame, claims: pl.DataFrame, evidence: Evidence) -> pl.DataFrame:
    false_claims = (
        claims.filter("flags")
        .group_by(id="sample_id")
        .agg(false=columns.label().unique(maintain_order=True).head(CLAIMS_NAMED).str.join(", "))
    )
    unscored = pl.col("score").is_null()
    # A caption's score says only that it is about this image.
    foreign = (pl.col("style") == "foreign") & pl.col("p_false").is_null()
    measured = pl.lit(evidence.profile.sight is not None)
    unseen = (measured | (pl.col("style") == "report")) & pl.col("p_false").is_null()
    reason = (
        pl.when(unscored)
        .then("reason")
        .when(_mismatched(evidence))
        .then(pl.concat_str(pl.lit(MISMATCH), "reason", separator=": ", ignore_nulls=True))
        .when(foreign)
        .then(pl.lit(FOREIGN))
        .when(unseen)
        .then(pl.lit(UNSEEN))
        .otherwise("unsupported claim: " + pl.col("false"))
    )
    status = pl.when(unscored | foreign | unseen).then(pl.lit("unscored")).when(reason.is_null())
    rows = samples.join(false_claims, on="id", how="left", maintain_order="left").with_columns(
        reason=reason, status=status.then(pl.lit("passed")).otherwise(pl.lit("flagged"))
    )
    return _with_defects(rows)


def _with_defects(samples: pl.DataFrame) -> pl.DataFrame:
    """Flag the broken captions. A row whose image could not be checked stays unscored."""
    reason, defects = pl.col("reason"), pl.col("defects")
    has_image = pl.col("score").is_not_null() | (reason == NOTHING_TO_CHECK)
    broken = pl.when((defects.list.len() > 0) & has_image)
    other = pl.when(reason != NOTHING_TO_CHECK).then(reason)
    named = pl.concat_str(
        f"{BROKEN}: " + defects.list.join(", "), other, separator="; ", ignore_nulls=True
    )
    return samples.with_columns(
        status=broken.then(pl.lit("flagged")).otherwise("status"),
        reason=broken.then(named).otherwise(reason),
    )


def _with_patterns(table: pl.DataFrame, members: pl.DataFrame, key: str) -> pl.DataFrame:
    lists = members.group_by(key).agg(pl.col("patterns").unique(maintain_order=True))
    joined = table.join(lists, on=key, how="left", maintain_order="left")
    return joined.with_columns(pl.col("patterns").fill_null([]))
