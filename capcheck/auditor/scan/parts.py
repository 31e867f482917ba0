"""The scan's results on the shelf: written in small parts, and read back in chunks."""

import io
import json
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from capcheck.auditor.scan.scores import TABLES, Scanned, Scores, join_scanned
from capcheck.auditor.scan.shelf import Shelf
from capcheck.core.errors import CapcheckError
from capcheck.core.text import digest

# Small enough to spread a few thousand rows over workers, and to lose little to a crash.
ROWS_PER_PART = 512
# Stage two holds this many rows at once. A dataset of no more is audited whole, in memory.
ROWS_PER_CHUNK = 20_000
# A row weighs as many of these as it has claims, and at least this many.
ROW_WEIGHT = 10

Batches = list[tuple[str, int, bool]]
"""For each batch of a part: a fingerprint of what was scored, its rows, and whether it may be
used again."""


@dataclass(frozen=True)
class Part:
    """All that is held in memory of a part on the shelf."""

    name: str
    rows: int
    fingerprint: str
    weight: int
    """Of its scored rows, in proportion to the memory that stage two needs for them."""
    reused: int = 0
    """How many of its rows an earlier audit had scored."""


@dataclass(frozen=True)
class Chunk:
    """A fixed run of the dataset's rows, whatever the engine that cut it into parts."""

    start: int
    rows: int
    parts: Sequence[Part] = field(compare=False)
    skipped: int
    """The rows of the first part that belong to the chunk before."""

    def read(self, shelf: Shelf) -> Scanned:
        scanned = join_scanned([_read(part, shelf) for part in self.parts])
        return scanned.only(scanned.scores.samples.slice(self.skipped, self.rows))


def chunks_of(parts: Sequence[Part], size: int) -> Iterator[Chunk]:
    ends = np.cumsum([0, *(part.rows for part in parts)])
    for start in range(0, ends[-1], size):
        stop = min(start + size, int(ends[-1]))
        first, last = np.searchsorted(ends, [start, stop - 1], side="right") - 1
        yield Chunk(start, stop - start, parts[first : last + 1], start - int(ends[first]))


def weight_of(scores: Scores) -> int:
    heavy = scores.claims.group_by("sample_id").len().filter(pl.col("len") > ROW_WEIGHT)["len"]
    return ROW_WEIGHT * (scores.samples["score"].count() - len(heavy)) + int(heavy.sum())


def fingerprint_of(batches: Batches) -> str:
    return digest(*(mark for mark, _, _ in batches))


def packed(scanned: Scanned, batches: Batches) -> bytes:
    """One file with checksums, so that a part is either all there or absent."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("batches.json", json.dumps(batches))
        with archive.open("vectors.npy", "w", force_zip64=True) as member:
            np.save(member, scanned.vectors, allow_pickle=False)
        for name, table in vars(scanned.scores).items():
            table.write_parquet(content := io.BytesIO(), statistics=False)
            archive.writestr(f"{name}.parquet", content.getvalue(), zipfile.ZIP_DEFLATED, 1)
    return file.getvalue()


def unpacked(content: bytes | None) -> tuple[Scanned, Batches]:
    """Nothing, for a file that is absent or damaged."""
    try:
        with zipfile.ZipFile(io.BytesIO(content or b"")) as archive:
            tables = (pl.read_parquet(archive.read(f"{name}.parquet")) for name in TABLES)
            records = np.load(io.BytesIO(archive.read("vectors.npy")), allow_pickle=False)
            return Scanned(Scores(*tables), records), json.loads(archive.read("batches.json"))
    except Exception:  # a damaged archive raises many types
        return join_scanned([]), []


def _read(part: Part, shelf: Shelf) -> Scanned:
    scanned, batches = unpacked(shelf.read(part.name))
    if fingerprint_of(batches) != part.fingerprint:
        raise CapcheckError(
            f"The part {part.name} was damaged or replaced during the audit. Give each audit that "
            "runs at the same time its own --parts, then run the command again."
        )
    return scanned
