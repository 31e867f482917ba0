"""About how many samples some files hold, found in a moment however large they are."""

import time
from collections.abc import Sequence
from contextlib import suppress

from capcheck.datasets import storage
from capcheck.datasets.errors import READ_ERRORS, until_damage
from capcheck.datasets.formats.lines import LineFormat
from capcheck.datasets.formats.text import read_head
from capcheck.datasets.layouts.rows import RowSource
from capcheck.datasets.source import Source

COUNTING_SECONDS = 2.0
HEAD_BYTES = 2**20


def about_how_many(sources: Sequence[Source], columns: int) -> int | None:
    """Exact if there is time to count them. Otherwise the first files stand for the rest."""
    deadline = time.monotonic() + COUNTING_SECONDS
    counts: list[int] = []
    for source in sources:
        count = _count(source, deadline)
        if count is None:
            counts += filter(None, [columns * _lines_by_size(source)])
            break
        counts.append(count)
    return round(sum(counts) * len(sources) / len(counts)) if counts else None


def _count(source: Source, deadline: float) -> int | None:
    count = 0
    for _ in until_damage(source.samples()):
        if time.monotonic() > deadline:
            return None
        count += 1
    return count


def _lines_by_size(source: Source) -> int:
    """0 for anything but a table of plain lines. A compressed file's size says too little."""
    if isinstance(source, RowSource) and isinstance(source.table, LineFormat):
        with suppress(*READ_ERRORS):
            head = read_head(source.location, HEAD_BYTES)
            if head.startswith(storage.read_bytes(source.location, min(len(head), 16))):
                return head.count(b"\n") * storage.size_of(source.location) // len(head)
    return 0
