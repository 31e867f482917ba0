"""II-Bench's two published layouts: nested JSON, and the flat copy on Hugging Face."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from capcheck.benchmarks.runner.asking import LETTERS
from capcheck.benchmarks.runner.rows import Photo, Row, parse_items, read_rows
from capcheck.core.errors import CapcheckError

OPTIONS = 6
GROUPS = ("domain", "emotion", "image_type", "difficulty", "rhetoric")
SHOT_IDS = ("dev-1", "dev-20", "dev-35")


@dataclass(frozen=True)
class Item:
    """It has no place for the explanation, which must never reach a model."""

    id: str
    photo: Photo
    question: str
    options: Sequence[str]
    answer: str | None
    groups: Mapping[str, Sequence[str]]


def read_items(file: Path, images: Path | None, hints: Sequence[str] = ()) -> list[Item]:
    """Every item must have the metadata that `hints` names."""
    rows = [flat for row in read_rows(file) for flat in _flatten(row)]
    return parse_items(rows, lambda row: _item(row, images, hints))


def find_shots(data: Path, dev: Path | None, images: Path | None) -> list[Item]:
    """The three worked examples, from `dev`, else from the data or a dev file beside it."""
    beside = [*sorted(data.parent.glob("dev*.json")), *sorted(data.parent.glob("dev*.parquet"))]
    for file in [dev] if dev else dict.fromkeys([data, *beside]):
        answered = {item.id: item for item in read_items(file, images) if item.answer}
        if answered.keys() >= set(SHOT_IDS):
            return [answered[name] for name in SHOT_IDS]
    raise CapcheckError(
        f"The few-shot modes need {', '.join(SHOT_IDS)} with their answers, which {dev or data} "
        "does not have. Name the dev split's file with --dev."
    )


def _flatten(row: Row) -> Iterator[Row]:
    if "questions" not in row.values:
        yield row
        return
    questions, metadata = row.values["questions"], row.values.get("meta_data") or {}
    if not (isinstance(questions, list) and questions and isinstance(metadata, dict)):
        raise row.error(
            "'questions' must list at least one question, and 'meta_data' be an object."
        )
    for question in questions:
        if not isinstance(question, dict):
            raise row.error("each of 'questions' must be an object.")
        yield Row(row.file, row.place, {**metadata, **question, "image": row.text("local_path")})


def _item(row: Row, images: Path | None, hints: Sequence[str]) -> Item:
    options = row.texts("options") or [row.text(f"option{n + 1}") for n in range(OPTIONS)]
    if len(options) != OPTIONS:
        raise row.error(f"there are {len(options)} options, and there must be {OPTIONS}.")
    answer = row.text("answer", "").upper() or None
    if answer not in (None, *LETTERS[:OPTIONS]):
        raise row.error(f"the answer must be a letter from A to F, and is {answer!r}.")
    groups = {group: _values(row, group) for group in GROUPS}
    for hint in hints:
        if not groups[hint]:
            raise row.error(f"{hint!r} is missing, and --mode {hint} needs it.")
    question = row.text("question")
    return Item(row.text("id"), row.photo("image", images), question, options, answer, groups)


def _values(row: Row, group: str) -> list[str]:
    """A flat table may spell a list out in one string, with or without brackets."""
    parts = (part for text in row.texts(group) for part in re.split(r"[,\[\]]", text))
    return list(dict.fromkeys(filter(None, (part.strip(" '\"") for part in parts))))
