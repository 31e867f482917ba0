"""A dataset cut into runs of rows, each of which is scanned and kept on its own."""

import io
import json
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.metadata import version
from itertools import islice
from pathlib import Path

import polars as pl

from capcheck.auditor.scan.scanner import Scanner
from capcheck.auditor.scan.scores import TABLES, Scores
from capcheck.core.text import digest
from capcheck.core.types import Sample
from capcheck.datasets import Dataset
from capcheck.models.cache import Cache

# Small enough to spread a few thousand rows over workers, and to lose little to a crash.
ROWS_PER_PART = 512


@dataclass(frozen=True)
class Part:
    shard: int
    start: int
    rows: int
    fingerprint: str
    """Of its rows' ids, image names and captions."""


@dataclass(frozen=True)
class Finished:
    scores: Scores
    images: str
    """A fingerprint of the image files that were scored."""
    vectors: list[str]
    """The cache's keys for those images, which stage two is going to read."""


def cut(shard: Dataset, number: int, size: int) -> tuple[list[Part], list[str]]:
    """The parts of one shard, and why some of it could not be read."""
    rows = map(row_mark, shard.samples())
    parts: list[Part] = []
    while marks := list(islice(rows, size)):
        parts.append(Part(number, size * len(parts), len(marks), digest(*marks)))
    return parts, shard.problems


def row_mark(sample: Sample) -> str:
    fields = [sample.id, sample.image, sample.caption, sample.reference, sample.problem]
    return digest(json.dumps([*fields, sample.groups]))


class PartReader:
    """Parts come in order, so carrying on from the last one reads a large table only once."""

    def __init__(self) -> None:
        self._shard: int | None = None
        self._stream: Iterator[Sample] = iter(())
        self._position = 0

    def read(self, shard: Dataset, part: Part) -> Iterable[Sample]:
        if self._shard != part.shard or self._position > part.start:
            self._shard, self._stream, self._position = part.shard, shard.samples(), 0
        for sample in islice(self._stream, part.start + part.rows - self._position):
            self._position += 1
            if self._position > part.start:
                yield sample


def method_of(scanner: Scanner) -> str:
    """A name for everything but the data that decides a score: code, models and settings."""
    root = Path(__file__).parents[2]
    files = sorted(
        file
        for package in ("claims", "detectors", "profiles")
        for file in (root / package).rglob("*")
        if file.suffix in (".py", ".txt", ".json")
    )
    return digest(
        version("capcheck"),
        *(file.read_bytes() for file in files),
        scanner.encoder.identity,
        scanner.detector.identity,
        repr(scanner.extractor),
    )


def keep(cache: Cache, key: str, finished: Finished) -> None:
    """One entry, so that a part is either all there or absent."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("part.json", json.dumps([finished.images, finished.vectors]))
        for name, table in vars(finished.scores).items():
            table.write_parquet(content := io.BytesIO())
            archive.writestr(f"{name}.parquet", content.getvalue())
    cache.put("scores", key, file.getvalue())


def recall(cache: Cache, key: str) -> Finished | None:
    """A part whose vectors were evicted is not finished: the workers should encode them again."""
    if (stored := cache.get(key)) is None:
        return None
    with zipfile.ZipFile(io.BytesIO(stored)) as archive:
        images, vectors = json.loads(archive.read("part.json"))
        if len(cache.kinds(vectors)) < len(vectors):
            return None
        tables = (pl.read_parquet(archive.read(f"{n}.parquet")) for n in TABLES)
        return Finished(Scores(*tables), images, vectors)
