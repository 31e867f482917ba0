"""The checks for broken captions: how many they name, how many they accuse, and how fast."""

import math
import time
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from capcheck.benchmarks.measures import share
from capcheck.benchmarks.saving import save_results
from capcheck.benchmarks.timing import hardware
from capcheck.claims.defects import Inspection, inspect
from capcheck.core.errors import CapcheckError
from capcheck.datasets import ReadOptions, open_dataset
from capcheck.reports.tables import Table

SLOT = "CAPTION"
# What goes in a wording's slot, in turn.
FILLERS = (
    "A brown dog runs along the beach with a ball.",
    "The image shows a small kitchen with white cabinets. A kettle stands on the stove.",
    "Two people wait under an umbrella at a bus stop.",
)
# The fastest counts: the first loads the dictionaries, and other programs slow any of them.
PASSES = 5
NOTES = (
    "A wording is named if it gets any defect. It is restored if it held a sound caption, and "
    "mending gives exactly that back.",
    f"Speed is the best of {PASSES} passes, in CPU time. Brackets hold 95% intervals.",
)


class Wordings(BaseModel, extra="forbid"):
    broken: dict[str, list[str]]
    """By the name of their defect."""
    sound: list[str] = []


@dataclass(frozen=True)
class Case:
    defect: str
    text: str
    caption: str | None
    """The sound caption inside it, if it has one."""


def read_wordings(path: Path) -> Wordings:
    try:
        return Wordings.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, ValidationError) as error:
        raise CapcheckError(
            f"Cannot read {path}. It must be TOML in UTF-8, with a [broken] table that lists "
            f"captions under each defect's name. {error}"
        ) from error


def cases(wordings: Wordings) -> Iterator[Case]:
    for defect, texts in wordings.broken.items():
        for index, text in enumerate(texts):
            filler = FILLERS[index % len(FILLERS)]
            yield Case(defect, text.replace(SLOT, filler), filler if SLOT in text else None)


def run_defects(
    data: Sequence[str], reading: ReadOptions, wordings: Path | None, out: Path
) -> list[Table]:
    tables, missed = [], []
    sets = {name: _captions(name, reading) for name in data}
    if wordings:
        written = read_wordings(wordings)
        results = [(case, inspect(case.text)) for case in cases(written)]
        missed = [case.text for case, found in results if not found.defects]
        rows = [
            _recall(name, [r for r in results if r[0].defect == name]) for name in written.broken
        ]
        columns = ["Defect", "Named", "As that defect", "Restored"]
        tables.append(Table("Broken captions", columns, [*rows, _recall("all", results)]))
        sets |= {f"{wordings.name}, sound": written.sound} if written.sound else {}
    if sets:
        columns = ["Data", "With a defect", "Defects", "Mean length", "Captions a second"]
        tables.append(
            Table("Captions", columns, [_rates(*item) for item in sets.items()], hardware())
        )
    save_results(out, "Broken captions", NOTES, tables, {"missed": missed})
    return tables


def _captions(data: str, reading: ReadOptions) -> list[str]:
    with open_dataset(data, reading) as dataset:
        captions = [sample.caption for sample in dataset.samples() if sample.caption]
    if not captions:
        raise CapcheckError(f"{data} has no captions. Name their column with --caption-column.")
    return captions


def _recall(name: str, results: list[tuple[Case, Inspection]]) -> list[object]:
    return [
        name,
        share([bool(found.defects) for _, found in results]),
        share([case.defect in found.defects for case, found in results]),
        share([found.mended == case.caption for case, found in results if case.caption]),
    ]


def _rates(name: str, captions: list[str]) -> list[object]:
    seconds = math.inf
    for _ in range(PASSES):
        started = time.process_time()
        found = [inspect(caption).defects for caption in captions]
        seconds = min(seconds, time.process_time() - started)
    counts = Counter(defect for defects in found for defect in defects)
    return [
        name,
        share([bool(defects) for defects in found]),
        ", ".join(f"{defect} {count}" for defect, count in counts.most_common()) or None,
        sum(map(len, captions)) // len(captions),
        round(len(captions) / seconds) if seconds else None,
    ]
