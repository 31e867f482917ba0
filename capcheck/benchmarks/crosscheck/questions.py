"""The benchmark's tasks, and the file format of its questions."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from capcheck.benchmarks.runner.asking import LETTERS
from capcheck.benchmarks.runner.rows import Photo, Row, parse_items, read_rows

CAPABILITIES = {
    1: "A1 visual grounding",
    2: "A2 entity recognition",
    3: "A3 attribute comparison",
    4: "A4 multi-frame reasoning",
    5: "A5 numerical plausibility",
    6: "A6 region-constrained OCR",
    7: "A7 rule-based logic",
}
LEVELS = {
    "L1 perception": {
        "PMP": {1}, "BR": {2}, "LogoDiff": {3}, "ProdCont*": {4}, "StylePrice": {5}, "PMPOcr": {6},
    },
    "L2 integration": {"BR*": {2, 4}, "SPU": {1, 3}, "SKU": {1, 3, 5}, "BrandCate": {1, 2, 6}},
    "L3 reasoning": {
        "BC": {1, 6, 7}, "BC*": {1, 4, 6, 7}, "PI": {1, 2, 6, 7},
        "BI": {1, 2, 3, 6, 7}, "BI*": {1, 2, 3, 4, 6, 7},
    },
}  # fmt: skip
TASKS = {task: needs for tasks in LEVELS.values() for task, needs in tasks.items()}
"""The capabilities that each task needs. A starred task has several images."""

Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Region:
    image: int
    box: Box
    """Left, top, right and bottom, as shares of the image's width and height."""
    names: Sequence[str]
    """Words by which a rationale may mention it. A model is never shown them."""


@dataclass(frozen=True)
class Question:
    id: str
    task: str
    photos: Sequence[Photo]
    text: str
    question: str
    options: Sequence[str]
    """Empty for an open question."""
    answer: str
    """The right option's letter, or an open question's reference answer."""
    regions: Sequence[Region]
    synthetic: bool


def read_questions(file: Path, images: Path | None = None) -> list[Question]:
    return parse_items(read_rows(file), lambda row: _question(row, images))


def _question(row: Row, images: Path | None) -> Question:
    task, names, options = row.text("task"), row.texts("images"), row.texts("options")
    if task not in TASKS:
        raise row.error(f"{task!r} is not a task. The tasks are {', '.join(TASKS)}.")
    if len(names) < (needed := 2 if task.endswith("*") else 1):
        raise row.error(f"'images' must list at least {needed} for the task {task}.")
    regions = row.values.get("regions") or []
    if not isinstance(regions, list):
        raise row.error("'regions' must be a list.")
    return Question(
        id=row.text("id", row.place),
        task=task,
        photos=[row.find(name, images) for name in names],
        text=row.text("text", ""),
        question=row.text("question"),
        options=options,
        answer=_letter(row, options) if options else row.text("answer"),
        regions=[_region(row, region, len(names)) for region in regions],
        synthetic=row.flag("synthetic"),
    )


def _letter(row: Row, options: Sequence[str]) -> str:
    if not 2 <= len(set(options)) == len(options) <= len(LETTERS):
        raise row.error(f"'options' must list 2 to {len(LETTERS)} different answers.")
    answer = row.text("answer")
    if answer in LETTERS[: len(options)]:
        return answer
    if answer not in options:
        raise row.error(f"the answer {answer!r} is neither an option nor an option's letter.")
    return LETTERS[options.index(answer)]


def _region(row: Row, region: Any, images: int) -> Region:
    try:
        left, top, right, bottom = map(float, region["box"])
        image = region.get("image", 0)
        valid = image in range(images) and 0 <= left < right <= 1 and 0 <= top < bottom <= 1
    except (KeyError, TypeError, ValueError):
        valid = False
    if not valid:
        raise row.error(
            "a region needs 'box' as [left, top, right, bottom] between 0 and 1, "
            "and 'image' as an index into 'images', counted from 0."
        )
    names = Row(row.file, row.place, region).texts("names")
    return Region(int(image), (left, top, right, bottom), names)
