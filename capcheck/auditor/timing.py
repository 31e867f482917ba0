"""The time that each of an audit's steps took."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from capcheck.runs.record import RunRecord


@contextmanager
def timing(record: RunRecord, step: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    record.timings[step] = round(time.perf_counter() - started, 3)
