"""The report of an audit that is still at work. It is a page alone, and no part of the run."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import polars as pl

from capcheck.auditor.pipeline import Audit
from capcheck.core import progress
from capcheck.core.files import write_atomic
from capcheck.reports.html import page
from capcheck.reports.thumbnails import Thumbnails
from capcheck.runs.folder import FIRST_REPORT, REPORT, TABLES, Run, conformed
from capcheck.runs.parts import count_rows
from capcheck.runs.record import ReviewSample, RunRecord

# Updates take at most this share of the audit's time, and come no more often than this.
TIME_SHARE, LEAST_SECONDS = 0.03, 20.0


@contextmanager
def reporting_meanwhile(work: Audit, folder: Path, thumbnails: Thumbnails | None) -> Iterator[None]:
    """Wrap `work.run()`. An earlier audit's report stays in its place until this one is saved."""
    path = folder / (FIRST_REPORT if Run(folder).finished else REPORT)
    with ExitStack() as held:

        def begin(so_far: Callable[[], Audit]) -> None:
            report = _FirstReport(so_far, path, thumbnails)
            if report.update():
                progress.say(f"A first report, still incomplete, is in {path}")
                held.enter_context(progress.watching(lambda *_: report.update()))

        work.on_scanned = begin
        yield


class _FirstReport:
    def __init__(self, so_far: Callable[[], Audit], path: Path, thumbnails: Thumbnails | None):
        self._so_far, self._path, self._thumbnails = so_far, path, thumbnails
        self._due = time.monotonic()

    def update(self) -> bool:
        """Write the page if it is due. Whatever goes wrong here, the audit carries on."""
        if (started := time.monotonic()) < self._due:
            return False
        try:
            with progress.aside(), progress.showing_progress(False):
                self._write()
        except Exception as error:
            self._due = float("inf")
            progress.say(f"The audit carries on without a report in the meantime: {error}")
            return False
        ended = time.monotonic()
        self._due = ended + max(LEAST_SECONDS, (ended - started) / TIME_SHARE)
        return True

    def _write(self) -> None:
        work = self._so_far()
        run = _Unsaved(self._path.parent, work.record, work.tables)
        pictures = self._thumbnails.of(run, any_size=True) if self._thumbnails else {}
        run.record.review_sample = ReviewSample()  # decisions on this page would be lost
        judged = count_rows(run, "claims", pl.col("judge").is_not_null())
        write_atomic(self._path, page(run, pictures, "first_report.html.j2", judged=judged))


class _Unsaved(Run):
    def __init__(self, path: Path, record: RunRecord, tables: Mapping[str, pl.DataFrame]) -> None:
        self.path, self._tables = path, tables
        self.record = record.model_copy(update={"complete": False})

    def _scan(self, name: str) -> pl.LazyFrame:
        schema = TABLES[name]
        return conformed(self._tables.get(name, schema.to_frame()).lazy(), schema).cast(schema)
