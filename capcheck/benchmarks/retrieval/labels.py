"""The published label files: a JSON object from each query to parallel lists."""

from collections.abc import Sequence
from pathlib import Path

from capcheck.benchmarks.retrieval.rankings import (
    CORRECT,
    ERROR_TYPES,
    I2T,
    INCORRECT,
    T2I,
    Ranking,
)
from capcheck.benchmarks.runner.rows import Row, read_members
from capcheck.core.errors import CapcheckError

_RESULTS = {"retrieved images": T2I, "retrieved captions": I2T}
_LABELS = {label: label for label in (CORRECT, *ERROR_TYPES)} | {"": None}
_VOTES = {"1": CORRECT, "-1": INCORRECT, "0": None, "": None}
_SOURCES = {
    "human evaluation": ("human 1", _LABELS),
    "human evaluation 2": ("human 2", _VOTES),
    "human evaluation 3": ("human 3", _VOTES),
    "gpt evaluation": ("GPT", _LABELS),
    "o3 evaluation": ("o3", _LABELS),
}
MAJORITY = "human majority"


def read_labels(files: Sequence[Path]) -> list[Ranking]:
    """Each file is a model's results. One that repeats an earlier file's adds its sources to it."""
    merged: list[dict[tuple[str, ...], Ranking]] = []
    for file in files:
        name = file.stem if sum(other.stem == file.stem for other in files) == 1 else str(file)
        rankings = [_ranking(name, query, row) for query, row in read_members(file).items()]
        if not rankings:
            raise CapcheckError(f"{file} holds no queries.")
        found = {(r.direction, r.query, *r.results): r for r in rankings}
        if earlier := next((known for known in merged if found.keys() <= known.keys()), None):
            for key, ranking in found.items():
                for source, labels in ranking.labels.items():
                    earlier[key].labels.setdefault(source, labels)
        else:
            merged.append(found)
    return [ranking for found in merged for ranking in found.values()]


def _ranking(model: str, query: str, row: Row) -> Ranking:
    # The model's name that opens the key is unreliable, so only its end counts.
    names = {" ".join(name.lower().replace("_", " ").split()): name for name in row.values}
    keys = [(names[n], way) for n in names for end, way in _RESULTS.items() if n.endswith(end)]
    if len(keys) != 1 or not (results := row.texts(keys[0][0])):
        raise row.error(f"one key must end in {' or '.join(map(repr, _RESULTS))}, and hold a list.")
    labels: dict[str, Sequence[str | None]] = {}
    cells = {key: _cells(row, names[key], len(results)) for key in _SOURCES if key in names}
    for key, found in cells.items():
        source, meanings = _SOURCES[key]
        if unknown := [cell for cell in found if cell not in meanings]:
            allowed = ", ".join(map(repr, meanings))
            raise row.error(f"{names[key]!r} holds {unknown[0]!r}, which is none of {allowed}.")
        if any(found):
            labels[source] = [meanings[cell] for cell in found]
    if {"human 1", "human 2", "human 3"} <= labels.keys():
        votes = zip(*(cells[key] for key in list(_SOURCES)[:3]), strict=True)
        labels[MAJORITY] = list(map(_majority, votes))
    return Ranking(model, keys[0][1], query, results, labels)


def _cells(row: Row, key: str, count: int) -> list[str]:
    cells = row.values[key] or [""] * count
    if not isinstance(cells, list) or len(cells) != count:
        raise row.error(f"{key!r} must list one label for each of the {count} results.")
    return ["" if cell is None else str(cell).strip().lower() for cell in cells]


def _majority(votes: Sequence[str]) -> str | None:
    """Two votes make a result correct. "Cannot tell" is a vote, and an empty cell is not."""
    agreeing = sum(vote in (CORRECT, "1") for vote in votes)
    if agreeing >= 2:
        return CORRECT
    if agreeing + votes.count("") >= 2:
        return None
    return votes[0] if votes[0] in ERROR_TYPES else INCORRECT
