"""Checking captions whose false words are known, each pair on its own."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from capcheck.auditor.checker import Checker
from capcheck.auditor.settings import Settings
from capcheck.benchmarks.kinds.cases import Case, labelled, planted
from capcheck.benchmarks.kinds.figures import (
    CAPTION_COLUMNS,
    ERROR_COLUMNS,
    Outcome,
    caption_row,
    error_rows,
)
from capcheck.benchmarks.kinds.inputs import Inputs
from capcheck.benchmarks.kinds.oracle import Oracle
from capcheck.benchmarks.runner.rows import write_rows
from capcheck.benchmarks.saving import save_results
from capcheck.core.errors import CapcheckError
from capcheck.core.progress import track
from capcheck.reports.tables import Table

NOTES = (
    "An error is checked if a claim in its words got a probability, and caught if that claim is "
    "unsupported. A planted claim must also be read as its own kind.",
    "The last column moves the cut, on this very data, until a tenth of the true claims are above "
    "it. Brackets hold 95% intervals.",
)
WITH_ORACLE = "The judge was a stand-in that knows what was planted, and no real model."


def run_kinds(
    inputs: Inputs, settings: Settings, oracle: bool, out: Path
) -> tuple[list[Table], list[str]]:
    """The tables, and their notes."""
    plants = list(planted(inputs))
    files = [case for path in inputs.labelled for case in labelled(path, inputs)]
    if not plants and not files:
        raise CapcheckError(f"The {inputs.part} part of these files is empty. Try --part all.")
    checker = Checker(
        encoder=settings.encoder,
        judge=Oracle(plants) if oracle else settings.judge,
        detector=settings.detector,
        profile=settings.profile,
        hosted=settings.hosted,
    )
    outcomes = _check([*plants, *files], checker)
    by_error, by_file = _by_title(outcomes[: len(plants)]), _by_title(outcomes[len(plants) :])
    tables = [
        Table(title, ERROR_COLUMNS, [row for one in found for row in error_rows(*one)])
        for title, found in (("Planted claims", by_error), ("Labelled errors", by_file))
    ]
    tables.append(Table("Whole captions", CAPTION_COLUMNS, [caption_row(*one) for one in by_file]))
    tables = [table for table in tables if table.rows]
    notes = [*NOTES, *[WITH_ORACLE] * oracle]
    write_rows(out / "records.jsonl", [_record(one) for one in outcomes])
    details = {"benchmark": "kinds", "part": inputs.part, "size": inputs.size, "seed": inputs.seed}
    save_results(out, "Errors of each kind", notes, tables, details)
    return tables, notes


def _check(cases: Sequence[Case], checker: Checker) -> list[Outcome]:
    """A photo's captions go in together, which is faster, and come out in the given order."""
    order = sorted(range(len(cases)), key=lambda at: cases[at].image)
    results = checker.check_many((cases[at].image, cases[at].caption) for at in order)
    outcomes = {}
    with track("Checking captions", len(cases)) as advance:
        for at, result in zip(order, results, strict=True):
            outcomes[at] = Outcome(cases[at], result)
            advance(1)
    return [outcomes[at] for at in range(len(cases))]


def _by_title(outcomes: Sequence[Outcome]) -> list[tuple[str, list[Outcome]]]:
    found = defaultdict(list)
    for one in outcomes:
        found[one.case.title].append(one)
    return sorted(found.items())


def _record(one: Outcome) -> dict[str, object]:
    case = one.case
    known = {"set": case.title, "image": case.image.name, "false": case.false}
    return known | asdict(one.result)
