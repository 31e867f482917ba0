"""The run folder, and reading it."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import polars as pl

from capcheck.core.errors import CapcheckError
from capcheck.core.findings import Interval, Pattern
from capcheck.core.groups import Group, Ranking
from capcheck.runs.notebook import run_card
from capcheck.runs.record import (
    ANSWERS,
    CLAIMS,
    FORMAT,
    MAP,
    OBSERVATIONS,
    SAMPLES,
    Counts,
    MapMethod,
    RunRecord,
)

RECORD = "audit.json"
REPORT = "report.html"
# Where an audit reports while it works, if `REPORT` belongs to an earlier one.
FIRST_REPORT = "report-incomplete.html"
THUMBNAILS = "thumbnails.parquet"
TABLES = {
    "samples": SAMPLES,
    "claims": CLAIMS,
    "answers": ANSWERS,
    "map": MAP,
    "observations": OBSERVATIONS,
}
# Without these a table says nothing. Any other column may be newer than the run.
ESSENTIAL = ("id", "status", "claim_id", "sample_id", "verdict")
# Runs that do not record their map's method used UMAP from this many images up, and PCA below.
UNRECORDED_UMAP_IMAGES = 200
# Of a table that is read slice by slice. One that is no longer is read once, and kept.
SLICE_ROWS = 100_000

Table = TypeVar("Table", pl.DataFrame, pl.LazyFrame)


class Run:
    """The results of one audit, read from its folder."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.record = read_record(self.path)

    @property
    def finished(self) -> bool:
        """Whether the audit got as far as writing results. If not, the tables are empty."""
        return self.record.counts.rows > 0

    @property
    def complete(self) -> bool:
        """Whether the audit finished, and could read all of its data."""
        return self.record.complete

    @property
    def counts(self) -> Counts:
        return self.record.counts

    @property
    def patterns(self) -> list[Pattern]:
        """Confirmed, then suspected, then dismissed patterns, each best first."""
        return self.record.patterns

    @property
    def confirmed(self) -> list[Pattern]:
        return [pattern for pattern in self.patterns if pattern.status == "confirmed"]

    @property
    def false_share(self) -> Interval | None:
        return self.record.false_share

    @property
    def false_claim_share(self) -> Interval | None:
        return self.record.false_claim_share

    @property
    def groups(self) -> list[Group]:
        return self.record.groups

    @property
    def ranking(self) -> Ranking | None:
        return self.record.ranking

    @property
    def report(self) -> Path:
        return self.path / REPORT

    @cached_property
    def samples(self) -> pl.DataFrame:
        return self._table("samples")

    @cached_property
    def claims(self) -> pl.DataFrame:
        return self._table("claims")

    @cached_property
    def answers(self) -> pl.DataFrame:
        return self._table("answers")

    @cached_property
    def map(self) -> pl.DataFrame:
        return self._table("map")

    @property
    def map_method(self) -> MapMethod:
        return self.record.map_method or (
            "PCA" if len(self.map) < UNRECORDED_UMAP_IMAGES else "UMAP"
        )

    @cached_property
    def observations(self) -> pl.DataFrame:
        """Empty for a run from before claims had probabilities."""
        return self._table("observations")

    def size(self, table: str) -> int:
        """The length of a table, such as "samples", without reading it."""
        if table not in self._sizes:
            with self._reading(table):
                self._sizes[table] = self._scan(table).select(pl.len()).collect().item()
        return self._sizes[table]

    def slices(
        self, table: str, *columns: str | pl.Expr, where: pl.Expr | bool = True
    ) -> Iterator[pl.DataFrame]:
        """A table in order, in one piece at least, and never much of it at once.

        Each piece has the rows that meet `where`, and the `columns` if any are given.
        """
        try:
            pl.LazyFrame(schema=TABLES[table]).filter(where).select(columns).collect_schema()
        except (KeyError, pl.exceptions.ColumnNotFoundError) as error:
            raise CapcheckError(f"A run has no such table or column: {error}") from error
        size = self.size(table)
        for start in range(0, max(size, 1), SLICE_ROWS):
            with self._reading(table):
                rows = self._scan(table) if size > SLICE_ROWS else getattr(self, table).lazy()
                rows = rows.slice(start, SLICE_ROWS).filter(where)
                found = rows.select(columns or pl.all()).collect()
            yield found

    @cached_property
    def _sizes(self) -> dict[str, int]:
        return {}

    def _table(self, name: str) -> pl.DataFrame:
        with self._reading(name):
            return self._scan(name).collect()

    def _scan(self, name: str) -> pl.LazyFrame:
        if not self.finished or (name == "observations" and not self.record.cuts):
            return pl.LazyFrame(schema=TABLES[name])
        return conformed(pl.scan_parquet(self.path / f"{name}.parquet", glob=False), TABLES[name])

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except (OSError, pl.exceptions.PolarsError) as error:
            raise CapcheckError(
                f"{self.path / name}.parquet is missing or damaged. Run the audit again to "
                "rebuild it."
            ) from error

    def _repr_html_(self) -> str:
        flagged = self.slices("samples", where=pl.col("status") == "flagged")
        return run_card(self.record, flagged, self.report)

    def __repr__(self) -> str:
        return f"<Run {self.path}: {self.counts}, {len(self.confirmed)} confirmed patterns>"


def conformed(table: Table, schema: pl.Schema) -> Table:
    """The schema's columns, in its order. One that the table lacks is null."""
    present = table.collect_schema()
    lacking = [name for name in schema if name not in present and name not in ESSENTIAL]
    filled = table.with_columns(pl.lit(None, schema[name]).alias(name) for name in lacking)
    return filled.select(schema.names())


def read_record(folder: Path) -> RunRecord:
    path = folder / RECORD
    if not path.is_file():
        raise CapcheckError(
            f"{folder} is not a run: it has no {RECORD}. Make one with `capcheck audit`."
        )
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT:
            raise CapcheckError(
                f"{folder} is in run format {stored['format']}, and this capcheck reads up to "
                f"{FORMAT}. Upgrade capcheck."
            )
        return RunRecord.model_validate({**stored, "counts": stored["counts"]})
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise CapcheckError(
            f"{path} is damaged, or was not written by capcheck. Audit into a new folder."
        ) from error
