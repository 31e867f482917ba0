"""A person's decisions on a run's findings, and the findings that stand after them."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Literal

import polars as pl
from pydantic import BaseModel, ValidationError

from capcheck.core.errors import CapcheckError
from capcheck.core.files import read_text
from capcheck.core.findings import Pattern, Tally
from capcheck.runs.folder import Run
from capcheck.runs.parts import Part, parts, select
from capcheck.runs.record import CLAIMS, SAMPLES, UNSEEN
from capcheck.runs.reviewed_patterns import REVIEWER, confirmed_by_sample

FORMAT = 1
OVERRULED = "marked false in review"

RunLike = Run | str | os.PathLike[str]
Target = Literal["sample", "claim", "pattern"]

FLAGGED = pl.col("status") == "flagged"
UNSUPPORTED = pl.col("verdict") == "unsupported"
BROKEN = FLAGGED & (pl.col("defects").list.len() > 0).fill_null(False)
_FOUND = {
    "sample": ("id", FLAGGED, pl.col("status") == "passed"),
    "claim": ("claim_id", UNSUPPORTED, pl.col("verdict") == "supported"),
}


class Decision(BaseModel):
    type: Target
    id: str
    decision: Literal["right", "wrong", "true", "false"]
    """Right and wrong are said of capcheck's finding. True and false are said of the claim or the
    caption itself, so they can also settle what capcheck left open."""


class Review(BaseModel):
    format: int
    run: str
    """The `created` stamp of the run that was reviewed."""
    decisions: list[Decision]

    def is_of(self, run: Run) -> bool:
        """A tool that saves the file again may spell the same instant otherwise."""
        try:
            return datetime.fromisoformat(self.run) == datetime.fromisoformat(run.record.created)
        except ValueError:
            return self.run == run.record.created

    def ids(self, target: Target, decision: str | None = None) -> list[str]:
        """What was so decided. Of two decisions on one thing, the later counts."""
        last = {entry.id: entry.decision for entry in self.decisions if entry.type == target}
        return [key for key, value in last.items() if decision in (None, value)]

    def says(self, target: Literal["sample", "claim"], false: bool) -> pl.Expr:
        """For the run's own table: whether the review finds a row or claim false, or true."""
        column, as_false, as_true = _FOUND[target]
        same, opposite = (as_false, as_true) if false else (as_true, as_false)
        return (
            among(column, self.ids(target, "false" if false else "true"))
            | among(column, self.ids(target, "right")) & same
            | among(column, self.ids(target, "wrong")) & opposite
        )


@dataclass(frozen=True)
class Findings:
    """A run's patterns, and its rows and claims or a part of them, as they stand."""

    samples: pl.DataFrame
    """With a column `whole`: flagged for something that no cut or mending can fix."""
    claims: pl.LazyFrame
    patterns: list[Pattern]

    def having(self, status: str) -> list[Pattern]:
        return [pattern for pattern in self.patterns if pattern.status == status]

    def without(self, pattern_ids: Collection[str], pinned: Collection[str] = ()) -> "Findings":
        """Accept the claims of these patterns, but for those pinned or in a confirmed one too."""
        rest = [pattern for pattern in self.patterns if pattern.id not in pattern_ids]
        standing = [pattern.id for pattern in rest if pattern.status == "confirmed"]
        accepted = in_patterns(pattern_ids) & ~in_patterns(standing) & ~among("claim_id", pinned)
        doubted = UNSUPPORTED | pl.col("p_false").is_not_null()
        return replace(self._settle(accepted & doubted, pl.lit(False)), patterns=rest)

    def _settle(self, true: pl.Expr, false: pl.Expr) -> "Findings":
        """Make some claims certain, and let their rows' statuses follow."""
        verdict = pl.when(true).then(pl.lit("supported")).when(false).then(pl.lit("unsupported"))
        claims = self.claims.with_columns(
            verdict=verdict.otherwise("verdict"),
            p_false=pl.when(true).then(0.0).when(false).then(1.0).otherwise("p_false"),
        )
        touched = _of_rows(self.claims.filter(true & UNSUPPORTED | false))
        any_false = _of_rows(claims.filter(UNSUPPORTED))
        return replace(
            self,
            claims=claims,
            samples=_restate(
                self.samples,
                to_pass=touched & FLAGGED & ~any_false & ~pl.col("whole") & ~BROKEN,
                to_flag=touched & any_false & (pl.col("status") == "passed"),
            ),
        )


def as_run(run: RunLike) -> Run:
    return run if isinstance(run, Run) else Run(run)


def among(column: str, values: Collection[str]) -> pl.Expr:
    return pl.col(column).is_in(pl.Series(list(values), dtype=pl.String).implode())


def in_patterns(ids: Collection[str]) -> pl.Expr:
    """For a table of samples or of claims: whether a row belongs to any of the patterns."""
    found = [pl.col("patterns").list.contains(pl.lit(key)) for key in ids]
    return pl.any_horizontal(found).fill_null(False) if found else pl.lit(False)


def read_review(path: str | os.PathLike[str], *runs: Run) -> Review:
    """Read a review of one of `runs`."""
    try:
        review = Review.model_validate_json(read_text(path, "review"))
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(str(part) for part in fault["loc"]) or "the file"
        raise CapcheckError(
            f"{path} is not a review ({place}: {fault['msg']}). "
            "Download the decisions again from the run's report."
        ) from error
    if review.format > FORMAT:
        raise CapcheckError(
            f"{path} is in review format {review.format}, and this capcheck reads up to {FORMAT}. "
            "Upgrade capcheck."
        )
    reviewed = [run for run in runs if review.is_of(run)]
    if not reviewed:
        stamps = " and ".join(f"{run.path} on {run.record.created or 'no date'}" for run in runs)
        raise CapcheckError(
            f"{path} reviews a run that was made on {review.run}, and findings can change between "
            f"audits. The audit wrote {stamps}. Review that run's own report."
        )
    unknown = min((_unknown(review, run) for run in reviewed), key=len)
    if unknown:
        raise CapcheckError(
            f"{path} decides on {len(unknown)} things that the run does not have, such as "
            f"{unknown[0]}. Download the decisions again from the run's report."
        )
    return review


def _unknown(review: Review, run: Run) -> list[str]:
    def found(target: Target, table: str, column: str) -> Collection[str]:
        ids = review.ids(target)
        return set(select(run, table, among(column, ids), column)[column]) if ids else ()

    known: dict[Target, Collection[str]] = {
        "sample": found("sample", "samples", "id"),
        "claim": found("claim", "claims", "claim_id"),
        "pattern": [pattern.id for pattern in run.patterns],
    }
    return [
        f"{target} {key!r}"
        for target, ids in known.items()
        for key in review.ids(target)
        if key not in ids
    ]


@dataclass(frozen=True)
class Reviewed:
    """A run after a review, if there is one. What stands of a row depends on no other row."""

    run: Run
    review: Review | None = None

    @cached_property
    def outline(self) -> Findings:
        """The patterns, and no row."""
        return self.of(Part(SAMPLES.to_frame(), CLAIMS.to_frame()))

    def parts(self) -> Iterator[Findings]:
        return map(self.of, parts(self.run))

    def of(self, part: Part) -> Findings:
        """Apply decisions on patterns, then claims, then samples, so that the narrowest wins."""
        found, review = _as_audited(self.run, part), self.review
        if review is None:
            return found
        original = found.samples.filter(pl.col("status") != "unscored")
        found = _decide_patterns(found, review, self._sampled)
        true, false = (
            part.claims.filter(review.says("claim", end))["claim_id"] for end in (False, True)
        )
        found = found._settle(among("claim_id", true), among("claim_id", false))
        return _decide_samples(found, original, review)

    @cached_property
    def _sampled(self) -> dict[str, Pattern]:
        assert self.review is not None
        false, true = (self.review.says("claim", end) for end in (True, False))
        return confirmed_by_sample(self.run, false, true)


def findings_of(run: Run, review: Review | None = None) -> Findings:
    """Of a run that fits in memory."""
    return Reviewed(run, review).of(Part(run.samples, run.claims))


def _as_audited(run: Run, part: Part) -> Findings:
    calibration = run.record.calibration
    low = (pl.col("score") < calibration.caption).fill_null(False) if calibration else False
    claims = part.claims.lazy()
    # Once mended, these would be unscored, or as wrong as before.
    beyond_mending = BROKEN & (
        pl.col("score").is_null()
        | (run.record.alignment.status == "failed")
        | (pl.col("style") == "foreign") & pl.col("p_false").is_null()
        | pl.col("reason").str.contains(UNSEEN, literal=True).fill_null(False)
        | pl.col("defects").list.contains("boilerplate")
    )
    whole = FLAGGED & (~(_of_rows(claims.filter(UNSUPPORTED)) | BROKEN) | low | beyond_mending)
    return Findings(part.samples.with_columns(whole=whole), claims, run.patterns)


def _decide_patterns(found: Findings, review: Review, sampled: dict[str, Pattern]) -> Findings:
    right, wrong = [*review.ids("pattern", "right"), *sampled], review.ids("pattern", "wrong")
    vouched = {"status": "confirmed", "reason": "Confirmed in review.", "witness": REVIEWER}
    patterns = [
        sampled.get(pattern.id) or pattern.model_copy(update=vouched | {"tally": Tally()})
        if pattern.status == "suspected" and pattern.id in right
        else pattern
        for pattern in found.patterns
    ]
    # A dismissed pattern is no finding, so there is nothing in it to overrule.
    rejected = [p.id for p in patterns if p.id in wrong and p.status != "dismissed"]
    pinned = review.ids("claim")
    # The audit gives each claim a verdict of its own only in the patterns that it confirmed.
    promoted = [_in_doubt(p) for p in found.having("suspected") if p.id in right]
    unsettled = pl.any_horizontal(False, *promoted) & ~UNSUPPORTED & pl.col("judge").is_null()
    reopened = pl.when(unsettled & ~among("claim_id", pinned))
    claims = found.claims.with_columns(
        verdict=reopened.then(pl.lit("unchecked")).otherwise("verdict"),
        p_false=reopened.then(None).otherwise("p_false"),
    )
    return Findings(found.samples, claims, patterns).without(rejected, pinned)


def _in_doubt(pattern: Pattern) -> pl.Expr:
    """The claims of a pattern, less those that seem true. The detector believes a substitution."""
    true = among("sample_id", pattern.counter_examples)
    if pattern.instead_of is None:
        true |= (pl.col("verdict") == "supported") & pl.col("p_false").is_not_null()
    return in_patterns([pattern.id]) & ~true


def _decide_samples(found: Findings, original: pl.DataFrame, review: Review) -> Findings:
    passed = pl.col("status") == "passed"
    # A claim that the review found false stands, whatever it said of the row in general.
    named = _of_rows(found.claims.filter(among("claim_id", review.ids("claim")) & UNSUPPORTED))
    true = original.filter(review.says("sample", False) & ~named)["id"].to_list()
    # A caption can be true and still broken. Only overruling the flag itself clears that.
    broken = BROKEN & among("id", review.ids("sample", "true"))
    false = original.filter(review.says("sample", True))["id"].to_list()
    sound = among("id", true) & ~broken
    unexplained = among("id", false) & passed
    # Mending a caption does not make it true.
    uncut = among("id", review.ids("sample", "false")) & BROKEN
    uncut &= ~_of_rows(found.claims.filter(UNSUPPORTED))
    samples = _restate(
        found.samples.with_columns(whole=(pl.col("whole") | unexplained | uncut) & ~sound),
        to_pass=sound,
        to_flag=unexplained,
    )
    cleared = among("sample_id", true)
    claims = found.claims.with_columns(
        verdict=pl.when(cleared).then(pl.lit("supported")).otherwise("verdict"),
        p_false=pl.when(cleared).then(0.0).otherwise("p_false"),
    )
    return replace(found, samples=samples, claims=claims)


def _of_rows(claims: pl.LazyFrame) -> pl.Expr:
    """For the samples table: whether a row makes any of these claims."""
    return pl.col("id").is_in(claims.select("sample_id").collect().to_series().implode())


def _restate(samples: pl.DataFrame, *, to_pass: pl.Expr, to_flag: pl.Expr) -> pl.DataFrame:
    def choose(passed: str | None, flagged: str, column: str) -> pl.Expr:
        chosen = pl.when(to_pass).then(pl.lit(passed)).when(to_flag).then(pl.lit(flagged))
        return chosen.otherwise(column)

    return samples.with_columns(
        status=choose("passed", "flagged", "status"), reason=choose(None, OVERRULED, "reason")
    )
