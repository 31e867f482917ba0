"""What changed from one run to another: for choosing a captioner or a judge, or checking a fix."""

import os
from typing import Literal

from pydantic import BaseModel

from capcheck.core.errors import CapcheckError
from capcheck.core.findings import Interval
from capcheck.core.groups import Ranking
from capcheck.decisions.changes import PatternChange, exceeds, pattern_changes, share_of_checked
from capcheck.decisions.compare.changed_rows import ChangedRows, changed_rows
from capcheck.decisions.compare.judge_agreement import JudgeAgreement, judge_agreement
from capcheck.decisions.compare.ranked_runs import rank_runs
from capcheck.decisions.gate.rules import interrupted, same_detector
from capcheck.runs.folder import Run
from capcheck.runs.parts import count_defects, has_defect_lists
from capcheck.runs.record import NO_FINDER
from capcheck.runs.review import RunLike, as_run, read_review
from capcheck.stats.intervals import wilson


class ShareChange(BaseModel):
    name: str
    """false_share, flagged_share, unscored_share or false_claim_share, or a defect's name."""
    a: Interval | None
    b: Interval | None
    change: Literal["worse", "same", "better", "unknown"]
    """`same` is within noise. `unknown` was not measured twice in one way."""


class Comparison(BaseModel):
    format: int = 1
    run_a: str
    run_b: str
    shares: list[ShareChange]
    defects: list[ShareChange] = []
    """The share of rows with each defect that either run has."""
    patterns: list[PatternChange]
    """New, worse, unknown, same, better, then gone."""
    judges: JudgeAgreement | None = None
    """Where two judges answered the same random claims."""
    ranking: Ranking | None = None
    """Of all the runs, where their probabilities compare."""
    changed: list[ChangedRows] = []
    """From the first run to each later one that shares images with it."""
    notes: list[str] = []


def compare(
    run_a: RunLike, run_b: RunLike, *more: RunLike, review: str | os.PathLike[str] | None = None
) -> Comparison:
    """Say what is better or worse in `run_b` than in `run_a`, and rank them with any `more`.

    `review` holds decisions on either of the first two, against which both judges are scored.
    """
    a, b, *_ = runs = [as_run(run) for run in (run_a, run_b, *more)]
    for run in runs:
        if interrupted(run):
            raise CapcheckError(f"The audit of {run.path} did not finish. Run it again first.")
    decisions = None if review is None else read_review(review, a, b)
    notes = [*_caveats("A", a), *_caveats("B", b)]
    judges = judge_agreement(a, b, decisions)
    if judges is None and _two_judges(a, b):
        notes.append(
            "The judges answered none of the same random claims. That takes the same data and "
            "--seed, and two runs that both went on to estimate the false share."
        )
    elif judges and not (_two_judges(a, b) or judges.disagreements or judges.reviewed):
        judges = None  # One judge that agrees with itself.
    if decisions is not None and not (judges and judges.reviewed):
        notes.append("The review decides no claim that both runs' judges answered.")
    if not same_detector(a, b):
        notes.append(
            "The runs had different detectors or thresholds, so their flags do not compare."
        )
    ranking, caveats = rank_runs(runs)
    return Comparison(
        run_a=str(a.path),
        run_b=str(b.path),
        shares=_shares(a, b),
        defects=_defects(a, b),
        patterns=pattern_changes(a, a.patterns, b, b.patterns),
        judges=judges,
        ranking=ranking,
        changed=[rows for run in runs[1:] if (rows := changed_rows(a, run))],
        notes=notes + caveats,
    )


def _two_judges(a: Run, b: Run) -> bool:
    judges = (run.record.models.get("judge") for run in (a, b))
    return len({(judge.spec, judge.revision) for judge in judges if judge}) == 2


def _shares(a: Run, b: Run) -> list[ShareChange]:
    checkable = all(run.record.alignment.status != "failed" for run in (a, b))
    flagged = [share_of_checked(run.counts.flagged, run) for run in (a, b)]
    unscored = [wilson(run.counts.unscored, run.counts.rows) for run in (a, b)]
    return [
        _share("false_share", a.false_share, b.false_share, checkable),
        _share("flagged_share", flagged[0], flagged[1], checkable and same_detector(a, b)),
        _share("unscored_share", unscored[0], unscored[1], True),
        _share("false_claim_share", a.false_claim_share, b.false_claim_share, checkable),
    ]


def _defects(a: Run, b: Run) -> list[ShareChange]:
    def share(run: Run, rows: int) -> Interval | None:
        return wilson(rows, run.counts.rows) if has_defect_lists(run) else None

    in_a, in_b = count_defects(a), count_defects(b)
    return [
        _share(name, share(a, in_a.get(name, 0)), share(b, in_b.get(name, 0)), True)
        for name in in_b | in_a
    ]


def _share(name: str, a: Interval | None, b: Interval | None, comparable: bool) -> ShareChange:
    change = "unknown"
    if a is not None and b is not None and comparable:
        change = "worse" if exceeds(b, a) else "better" if exceeds(a, b) else "same"
    return ShareChange.model_validate({"name": name, "a": a, "b": b, "change": change})


def _caveats(letter: str, run: Run) -> list[str]:
    record = run.record
    caveats = {
        "could not read all of its data": bool(record.dataset.problems),
        "covers only its first rows (--limit)": record.dataset.selection == "limit",
        "has data that its models cannot check": record.alignment.status == "failed",
        "had no judge, so its patterns are only suspected": "judge" not in record.models,
        "could not load the finder, so its patterns are less sure": any(
            note.code == NO_FINDER for note in record.notes
        ),
    }
    return [f"Run {letter} {text}." for text, applies in caveats.items() if applies]
