"""Scoring one set's audit against what was planted, and summing up the sets."""

from collections.abc import Callable, Sequence
from statistics import fmean, median

import polars as pl
from pydantic import BaseModel

from capcheck.auditor.evidence.questioning import CLOSE_UP
from capcheck.auditor.pipeline import Audit
from capcheck.benchmarks.labels import Labels
from capcheck.benchmarks.measures import bootstrap, rows_of, share
from capcheck.benchmarks.symbal.baselines import Guess
from capcheck.benchmarks.symbal.planting import STRENGTHS, THOROUGH
from capcheck.benchmarks.symbal.sets import Photo, Plant, PlantedSet
from capcheck.benchmarks.symbal.things import WAYS
from capcheck.core.findings import Interval, Pattern
from capcheck.reports.tables import Table

AUDIT = "capcheck"
TOP = 5
# A trigger is barely visible if the encoder's AUROC for it, against the labels, is below this.
CLEARLY_VISIBLE = 0.95


class Hits(BaseModel):
    """The rank, from 1, of the first guess with the right claim, and with both right."""

    claim: int | None = None
    both: int | None = None


class SetResult(BaseModel):
    name: str
    plant: Plant | None
    planted_rows: int
    cramers_v: float | None
    trigger_auroc: float | None = None
    patterns: list[Pattern]
    questions: int
    hits: dict[str, Hits] = {}
    trigger_among_names: bool = False
    row_precision: float | None = None
    row_recall: float | None = None
    false_rate: Interval | None = None
    labelled_false_rate: float | None = None
    planted_flagged: float | None = None
    others_flagged: float

    @property
    def confirmed(self) -> list[Pattern]:
        return [pattern for pattern in self.patterns if pattern.status == "confirmed"]


def score_set(
    made: PlantedSet,
    audit: Audit,
    guesses: dict[str, list[Guess]],
    photos: Sequence[Photo],
    labels: Labels,
) -> SetResult:
    flagged = set(audit.tables["samples"].filter(pl.col("status") == "flagged")["row"])
    answers = audit.tables.get("answers")
    question = "image_key", "concept", pl.col("purpose") == CLOSE_UP
    result = SetResult(
        name=made.name,
        plant=made.plant,
        planted_rows=len(made.planted),
        cramers_v=made.cramers_v,
        patterns=audit.record.patterns,
        questions=0 if answers is None else answers.select(question).n_unique(),
        others_flagged=len(flagged - made.planted) / (len(photos) - len(made.planted)),
    )
    plant, error, found = made.plant, made.error, result.confirmed
    if plant is None or error is None:
        return result
    result.planted_flagged = len(flagged & made.planted) / len(made.planted)
    marks = {AUDIT: [(error.is_claim(p, plant), error.has_trigger(p, plant)) for p in found]}
    for method, some in guesses.items():
        classes = (map(labels.class_of, guess) for guess in some)
        marks[method] = [(one == plant.claim, other == plant.trigger) for one, other in classes]
    result.hits = {method: _hits(some) for method, some in marks.items()}
    if rank := result.hits[AUDIT].claim:
        pattern = found[rank - 1]
        rows = rows_of(audit, pattern.id)
        names = map(labels.class_of, pattern.trigger_terms)
        result.trigger_among_names = rank == 1 and plant.trigger in names
        result.row_precision = fmean(row in made.planted for row in rows)
        result.row_recall = len(made.planted.intersection(rows)) / len(made.planted)
        if plant.kind in WAYS:
            result.false_rate = pattern.false_rate
            result.labelled_false_rate = fmean(
                plant.claim not in photos[row].classes for row in rows
            )
    return result


def _hits(marks: Sequence[tuple[bool, bool]]) -> Hits:
    """From whether each guess has the right claim, and the right trigger."""
    ranked = [(rank, trigger) for rank, (claim, trigger) in enumerate(marks, 1) if claim]
    both = (rank for rank, trigger in ranked if trigger)
    return Hits(claim=ranked[0][0] if ranked else None, both=next(both, None))


def summary_tables(results: Sequence[SetResult]) -> list[Table]:
    objects = [one for one in results if one.plant and one.plant.kind in WAYS]
    others = [one for one in results if one.plant and one.plant.kind not in WAYS]
    tables = [_methods(objects), _breakdown(objects), _others(others), _quality(objects, results)]
    return [table for table in tables if table.rows]


def _within(results: Sequence[SetResult], method: str, part: str, top: int) -> str | None:
    return share([0 < (getattr(one.hits[method], part) or 0) <= top for one in results])


def _methods(results: Sequence[SetResult]) -> Table:
    return Table(
        "Planted objects",
        ["Method", "Claim first", f"Claim in top {TOP}", "Both first", f"Both in top {TOP}"],
        [
            [method, *(_within(results, method, p, k) for p in ("claim", "both") for k in (1, TOP))]
            for method in (results[0].hits if results else ())
        ],
        "Both: the claim and its trigger. Only confirmed patterns count for capcheck.",
    )


def _breakdown(results: Sequence[SetResult]) -> Table:
    def where(test: Callable[[Plant, float], bool]) -> list[SetResult]:
        return [one for one in results if one.plant and test(one.plant, one.trigger_auroc or 0)]

    parts = {
        **{way: [one for one in results if one.plant and one.plant.kind == way] for way in WAYS},
        **{
            f"strength {strength:.0%}": [
                one for one in results if one.plant and one.plant.strength == strength
            ]
            for strength in STRENGTHS
        },
        "random claim": where(lambda plant, _: not plant.co_occurring),
        "co-occurring claim": where(lambda plant, _: plant.co_occurring),
        "clearly visible trigger": where(lambda _, visible: visible >= CLEARLY_VISIBLE),
        "barely visible trigger": where(lambda _, visible: visible < CLEARLY_VISIBLE),
        "all objects": list(results),
    }
    return Table(
        "capcheck's first confirmed pattern",
        ["Sets", "Claim", "Claim and trigger", "Claim, and trigger among three names"],
        [
            [
                name,
                _within(part, AUDIT, "claim", 1),
                _within(part, AUDIT, "both", 1),
                share([one.trigger_among_names for one in part]),
            ]
            for name, part in parts.items()
            if part
        ],
    )


def _others(results: Sequence[SetResult]) -> Table:
    parts: dict[str, list[SetResult]] = {}
    for one in results:
        parts.setdefault(one.plant.kind if one.plant else "", []).append(one)
    parts |= {"all": list(results)} if len(parts) > 1 else {}
    return Table(
        "Other planted errors",
        ["Sets", "Claim first", "Both first"],
        [
            [name, *(_within(part, AUDIT, which, 1) for which in ("claim", "both"))]
            for name, part in parts.items()
        ],
        "Both: the claim, and what it is said of or in place of.",
    )


def _quality(objects: Sequence[SetResult], results: Sequence[SetResult]) -> Table:
    def mean(some: Sequence[SetResult], name: str) -> str | None:
        return bootstrap(
            [value for one in some if (value := getattr(one, name)) is not None], fmean
        )

    thorough = [one for one in results if one.name.startswith(THOROUGH)]
    clean = [one for one in results if one.plant is None and one not in thorough]
    rates = [(one.false_rate, one.labelled_false_rate or 0) for one in objects if one.false_rate]
    rows = {
        "Clean sets with a confirmed pattern": share([bool(one.confirmed) for one in clean]),
        "Rows flagged in clean sets, decoys included": mean(clean, "others_flagged"),
        "Thorough sets with a confirmed pattern": share([bool(one.confirmed) for one in thorough]),
        "Rows flagged in thorough sets": mean(thorough, "others_flagged"),
        "Planted sets with some other confirmed pattern": share(
            [len(one.confirmed) > bool(one.hits[AUDIT].claim) for one in results if one.plant]
        ),
        "Precision of a found pattern's rows": mean(objects, "row_precision"),
        "Recall of a found pattern's rows": mean(objects, "row_recall"),
        "Planted rows flagged": mean(objects, "planted_flagged"),
        "Other rows flagged": mean(objects, "others_flagged"),
        "False-rate intervals that cover the labels' value": share(
            [rate.low <= truth <= rate.high for rate, truth in rates]
        ),
        "Their median width": bootstrap([rate.high - rate.low for rate, _ in rates], median),
        "Questions for the judge in a set": mean(results, "questions"),
    }
    return Table(
        "False findings, rows and rates",
        ["Measure", "Value"],
        [row for row in rows.items() if row[1]],
    )
