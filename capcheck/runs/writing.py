"""Writing a run's folder so that a kill leaves no half-truth."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from capcheck.core.errors import CapcheckError
from capcheck.core.files import PARTIAL_SUFFIX, atomic_path, write_atomic
from capcheck.runs.folder import (
    FIRST_REPORT,
    RECORD,
    REPORT,
    TABLES,
    THUMBNAILS,
    Run,
    conformed,
    read_record,
)
from capcheck.runs.record import RunRecord

LOCK = ".capcheck.lock"


def check_destination(folder: Path) -> None:
    """Refuse anything but a new folder, an empty one or an earlier run."""
    if not folder.exists():
        return
    if folder.is_dir():
        if (folder / RECORD).exists():
            read_record(folder)
            return
        if all(file.name == LOCK or file.suffix == PARTIAL_SUFFIX for file in folder.iterdir()):
            return
    raise CapcheckError(
        f"{folder} exists and is not a capcheck run, so it is left alone. "
        "Give -o a new or empty folder."
    )


@contextmanager
def writing_run(folder: Path) -> Iterator[None]:
    """Hold the folder for one audit. An earlier run's results stay until `save_run`."""
    check_destination(folder)
    lock = FileLock(folder / LOCK, blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise CapcheckError(
            f"Another audit is writing to {folder}. Wait for it, or give -o another folder."
        ) from None
    except OSError as error:
        raise CapcheckError(
            f"Cannot write to {folder}: {error.strerror}. Give -o a writable folder."
        ) from error
    try:
        for leftover in folder.glob(f".*{PARTIAL_SUFFIX}"):
            leftover.unlink()
        (folder / FIRST_REPORT).unlink(missing_ok=True)
        _mark_unfinished(folder)
        try:
            yield
        except BaseException:
            with suppress(OSError):  # a full disk must not hide the first error
                _mark_unfinished(folder)
            raise
    finally:
        lock.release()


def retract(folder: str | os.PathLike[str] | None) -> None:
    """Call it before anything that could stop an audit into `folder`. The results stay."""
    if folder is not None and Path(folder, RECORD).exists():
        with writing_run(Path(folder)):
            pass


def _mark_unfinished(folder: Path) -> None:
    """An earlier result must not pass a gate on behalf of an audit that then died."""
    earlier = read_record(folder) if (folder / RECORD).exists() else RunRecord()
    _write_record(folder, earlier.model_copy(update={"complete": False}))


def save_run(
    folder: Path, record: RunRecord, tables: Mapping[str, pl.DataFrame | Iterable[pl.DataFrame]]
) -> Run:
    """Write the results. The record goes last, so it never describes another audit's tables.

    A table may come in parts.
    """
    _write_record(folder, RunRecord())
    for stale in (REPORT, FIRST_REPORT, THUMBNAILS):
        (folder / stale).unlink(missing_ok=True)
    for name, schema in TABLES.items():
        table = tables.get(name, ())
        parts = [table] if isinstance(table, pl.DataFrame) else table
        write_table(folder / f"{name}.parquet", schema, (as_stored(name, one) for one in parts))
    _write_record(folder, record)
    return Run(folder)


def as_stored(name: str, table: pl.DataFrame) -> pl.DataFrame:
    return conformed(table, TABLES[name]).cast(TABLES[name])


def write_table(path: Path, schema: pl.Schema, parts: Iterable[pl.DataFrame]) -> None:
    columns = schema.to_frame().to_arrow().schema
    with (
        atomic_path(path) as scratch,
        scratch.open("wb") as file,
        pq.ParquetWriter(file, columns, compression="zstd") as writer,
    ):
        for part in parts:
            if len(part):
                writer.write_table(part.to_arrow())


def _write_record(folder: Path, record: RunRecord) -> None:
    write_atomic(folder / RECORD, record.model_dump_json(indent=2))
