"""The dataset that a run audited, opened again and checked to be the same."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from capcheck.core.errors import BadImage, CapcheckError
from capcheck.core.progress import track
from capcheck.core.text import digest
from capcheck.core.types import Sample
from capcheck.datasets import Dataset, ReadOptions, open_dataset
from capcheck.datasets.disk_map import DiskMap
from capcheck.datasets.layouts.captions import LIST_MARKERS, without_markers
from capcheck.runs.folder import Run

# The captions of one image are seldom far apart, so this many keys save most second reads.
REMEMBERED_IMAGES = 1 << 16


def reopen(run: Run, *, whole: bool = False) -> Dataset:
    """`whole` includes the rows that `--limit` or `--sample` left out."""
    stored = run.record.dataset
    options = ReadOptions(**stored.options)
    try:
        return open_dataset(
            stored.data, replace(options, limit=None, sample=None) if whole else options
        )
    except CapcheckError as error:
        raise CapcheckError(
            f"The dataset of {run.path} cannot be opened where it was audited. {error}"
        ) from error


def check_fingerprints(run: Run, dataset: Dataset) -> None:
    then, now = run.record.dataset.fingerprints, dataset.fingerprints()
    for name in sorted(then.keys() | now.keys()):
        if then.get(name) != now.get(name):
            event = (
                "is new" if name not in then else "is gone" if name not in now else "has changed"
            )
            raise _changed(f"{name} {event}")


def check_rows(run: Run, dataset: Dataset) -> None:
    """Every checked row must still hold the caption and the very image that the models saw."""
    waiting = _Waiting(run)
    sample: Sample

    @lru_cache(REMEMBERED_IMAGES)
    def key_of(image: str) -> str | None:
        try:
            return digest(sample.read())
        except BadImage:
            return None

    with track("Checking the source", run.size("samples")) as advance:
        for sample in dataset.samples():
            if (row := waiting.pop(sample.id)) is None:
                raise _changed(f"row {sample.id} is new")
            status, caption, image_key = row
            if status != "unscored" and caption != sample.caption != _bare(caption):
                raise _changed(f"the caption of row {sample.id} has changed")
            if status != "unscored" and key_of(sample.image) != image_key:
                raise _changed(f"the image {sample.image} has changed or is gone")
            advance(1)
    # A copy never has an unscored row, and earlier runs have one for each mask.
    for key, status in waiting.rest():
        if status != "unscored":
            raise _changed(f"row {key} is gone")


class _Waiting:
    """The audited rows that were not met yet. Only those that come out of turn are stored."""

    def __init__(self, run: Run) -> None:
        tables = run.slices("samples", "id", "status", "caption", "image_key")
        self._ahead = (row for table in tables for row in table.iter_rows())
        self._passed_over = DiskMap()

    def pop(self, wanted: str) -> Sequence[Any] | None:
        """The row's status, caption and image key."""
        if self._passed_over and (stored := self._passed_over.get(wanted)):
            self._passed_over[wanted] = None
            return json.loads(stored)
        for key, *row in self._ahead:
            if key == wanted:
                return row
            self._passed_over[key] = json.dumps(row)
        return None

    def rest(self) -> Iterator[tuple[str, str]]:
        """Each one's id and status."""
        yield from ((key, json.loads(row)[0]) for key, row in self._passed_over.items() if row)
        yield from (row[:2] for row in self._ahead)


def _bare(caption: str) -> str:
    """Earlier runs hold captions with their image markers."""
    return without_markers(caption, LIST_MARKERS)


def unaudited(run: Run) -> Iterator[Sample]:
    if run.record.dataset.selection == "all" or not run.record.dataset.data:
        return
    audited = DiskMap()
    for table in run.slices("samples", "id"):
        for key in table["id"]:
            audited[key] = None
    with reopen(run, whole=True) as dataset:
        yield from (sample for sample in dataset.samples() if sample.id not in audited)


def _changed(what: str) -> CapcheckError:
    return CapcheckError(
        f"The source differs from what was audited: {what}. "
        "Run the audit again, which reuses its cached answers, and then export."
    )
