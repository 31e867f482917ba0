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
from capcheck.benchmarks.symbal.planting import (
    OBJECT_KINDS,
    STRENGTHS,
    THOROUGH,
    Photo,
    Plant,
    PlantedSet,
)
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
    if (plant := made.plant) is None:
        return result
    result.planted_flagged = len(flagged & made.planted) / len(made.planted)
    found: list[Guess] = [(pattern.claim, pattern.trigger) for pattern in result.confirmed]
    result.hits = {
        name: _hits(some, plant, labels) for name, some in {AUDIT: found, **guesses}.items()
    }
    if rank := result.hits[AUDIT].claim:
        pattern = result.confirmed[rank - 1]
        rows = rows_of(audit, pattern.id)
        names = map(labels.class_of, pattern.trigger_terms)
        result.trigger_among_names = rank == 1 and plant.trigger in names
        result.row_precision = fmean(row in made.planted for row in rows)
        result.row_recall = len(made.planted.intersection(rows)) / len(made.planted)
        if plant.kind != "attribute":
            result.false_rate = pattern.false_rate
            result.labelled_false_rate = fmean(
                plant.claim not in photos[row].classes for row in rows
            )
    return result


def _hits(guesses: Sequence[Guess], plant: Plant, labels: Labels) -> Hits:
    def right(claim: str) -> bool:
        first, _, rest = claim.partition(" ")
        if plant.kind == "attribute":
            return first == plant.claim and labels.class_of(rest) == plant.trigger
        return labels.class_of(claim) == plant.claim

    ranked = [(rank, trigger) for rank, (claim, trigger) in enumerate(guesses, 1) if right(claim)]
    both = (rank for rank, trigger in ranked if labels.class_of(trigger) == plant.trigger)
    return Hits(claim=ranked[0][0] if ranked else None, both=next(both, None))


def summary_tables(results: Sequence[SetResult]) -> list[Table]:
    objects = [one for one in results if one.plant and one.plant.kind != "attribute"]
    tables = [_methods(objects), _breakdown(results), _quality(objects, results)]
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
    def objects(test: Callable[[Plant, float], bool]) -> list[SetResult]:
        planted = [one for one in results if one.plant and one.plant.kind in OBJECT_KINDS]
        return [one for one in planted if one.plant and test(one.plant, one.trigger_auroc or 0)]

    parts = {
        **{
            kind: [one for one in results if one.plant and one.plant.kind == kind]
            for kind in OBJECT_KINDS
        },
        **{
            f"strength {strength:.0%}": [
                one
                for one in objects(lambda *_: True)
                if one.plant and one.plant.strength == strength
            ]
            for strength in STRENGTHS
        },
        "random claim": objects(lambda plant, _: not plant.co_occurring),
        "co-occurring claim": objects(lambda plant, _: plant.co_occurring),
        "clearly visible trigger": objects(lambda _, visible: visible >= CLEARLY_VISIBLE),
        "barely visible trigger": objects(lambda _, visible: visible < CLEARLY_VISIBLE),
        "all objects": objects(lambda *_: True),
        "changed attribute": [
            one for one in results if one.plant and one.plant.kind == "attribute"
        ],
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
