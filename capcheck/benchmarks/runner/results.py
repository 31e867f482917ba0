"""A benchmark's results as JSON, as tables with the models side by side, and as a page."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any

from PIL.Image import Image

from capcheck.benchmarks.runner.asking import Models, Record
from capcheck.benchmarks.runner.figures import Figure
from capcheck.benchmarks.runner.rows import write_rows
from capcheck.core.errors import BadImage
from capcheck.core.files import write_atomic
from capcheck.core.types import Picture
from capcheck.reports.results import results_page
from capcheck.reports.tables import Failure, Table

FAILURES_PICTURED = 12
SYNTHETIC = (
    "Synthetic data: these examples were drawn by code. "
    "The figures cannot be compared with a paper's."
)
READING = (
    "Brackets hold 95% intervals, which count items and not questions. A miss is a reply with no "
    "answer in it, and an error is a question that got no reply."
)


@dataclass(frozen=True)
class Section:
    title: str
    figures: Sequence[Figure]
    note: str = ""
    mode: str | None = None

    def table(self) -> Table:
        models = list(dict.fromkeys(figure.model for figure in self.figures))
        rows: dict[str, dict[str, Figure]] = defaultdict(dict)
        for figure in self.figures:
            rows[figure.name][figure.model] = figure
        return Table(
            f"{self.title} ({self.mode})" if self.mode else self.title,
            ["", "Items", "Chance", *_short_names(models)],
            [_cells(name, row, models) for name, row in rows.items()],
            self.note,
        )


@dataclass(kw_only=True)
class Results:
    benchmark: str
    title: str
    models: Models
    settings: Mapping[str, Any]
    synthetic: bool = False
    notes: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    records: list[dict[str, Any]] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)

    @property
    def answered(self) -> bool:
        return any(record.get("status") not in ("miss", "error") for record in self.records)

    def figures(self) -> list[Figure]:
        return [figure for section in self.sections for figure in section.figures]

    def tables(self) -> list[Table]:
        return [section.table() for section in self.sections if section.figures]

    def all_notes(self) -> list[str]:
        return [*([SYNTHETIC] if self.synthetic else []), *self.notes, *self.refusals(), READING]

    def refusals(self) -> list[str]:
        """A sentence for each model and reason that left figures without a value."""
        names: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        for figure in self.figures():
            if figure.reason:
                names[figure.model, figure.reason][figure.name] = None
        return [
            f"{model} has no figure for {_some(list(found))}: {reason.rstrip('.')}."
            for (model, reason), found in names.items()
        ]

    def save(self, out: Path) -> None:
        document = {
            "format": 1,
            "benchmark": self.benchmark,
            "synthetic": self.synthetic,
            "settings": self.settings,
            "models": [asdict(model.info) for model in self.models.all()],
            "notes": self.all_notes(),
            "figures": [
                {"table": section.title, "mode": section.mode, **figure.model_dump()}
                for section in self.sections
                for figure in section.figures
            ],
        }
        title = f"{self.title} (synthetic)" if self.synthetic else self.title
        page = results_page(title, self.all_notes(), self.tables(), self.failures)
        write_rows(out / "records.jsonl", self.records)
        write_atomic(out / "results.html", page)
        write_atomic(out / "results.json", json.dumps(document, indent=1, default=str) + "\n")


def worst_failures(records: Iterable[Record]) -> list[Failure]:
    """Each model's most confident wrong answers, one for each item."""
    worst: dict[str, dict[str, Record]] = defaultdict(dict)
    for record in sorted(records, key=lambda record: -(record.confidence or 0)):
        if record.status == "wrong":
            worst[record.model].setdefault(record.item, record)
    in_turn = zip_longest(*(found.values() for found in worst.values()))
    chosen = [record for turn in in_turn for record in turn if record]
    return [_failure(record) for record in chosen[:FAILURES_PICTURED]]


def loaded(pictures: Iterable[Picture]) -> list[Image]:
    try:
        return [picture.load() for picture in pictures]
    except BadImage:
        return []


def _failure(record: Record) -> Failure:
    lines = [("Model", record.model), ("Asked", record.prompt), ("Answered", record.answer or "")]
    if record.reply != record.answer:
        lines.append(("Reply", record.reply))
    title = ", ".join(filter(None, [record.task, record.mode, record.item]))
    return Failure(title, loaded(record.pictures), [*lines, ("Truth", record.truth or "")])


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")


def _short_names(models: Sequence[str]) -> Sequence[str]:
    short = [name.rstrip("/").rpartition("/")[2] if name[:3] == "hf:" else name for name in models]
    return short if len(set(short)) == len(short) else models


def _cells(name: str, row: Mapping[str, Figure], models: Sequence[str]) -> list[object]:
    counts = sorted({figure.items for figure in row.values()})
    items = counts[0] if len(counts) == 1 else f"{counts[0]:,}-{counts[-1]:,}"
    chance = next((_number(f.chance, f) for f in row.values() if f.chance is not None), None)
    return [name, items, chance, *(_cell(row[m]) if m in row else None for m in models)]


def _cell(figure: Figure) -> str:
    if figure.value is None:
        return "n/a"
    low, high = (_number(end, figure).rstrip("%") for end in (figure.value.low, figure.value.high))
    lost = [f"{figure.misses:,} missed"] * bool(figure.misses)
    lost += [f"{figure.errors:,} in error"] * bool(figure.errors)
    return ", ".join([f"{_number(figure.value.estimate, figure)} [{low}, {high}]", *lost])


def _number(value: float, figure: Figure) -> str:
    if figure.unit == "difference":
        return f"{100 * value:+z.1f}"
    if figure.unit == "number":
        return f"{value:z.3f}"
    return f"{value:.2%}" if 0.00005 < value < 0.001 else f"{value:z.1%}"
