"""Progress on standard error: a bar on a terminal, plain lines elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta

from capcheck.core.text import printable_line

SECONDS_BETWEEN_LINES = 15
SECONDS_WORTH_A_LINE = 1

Advance = Callable[[int], None]

_shown: ContextVar[bool] = ContextVar("progress_shown", default=False)


@contextmanager
def showing_progress(shown: bool = True) -> Iterator[None]:
    """Turn `track` and `say` on or off within the block. They are off by default."""
    token = _shown.set(shown)
    try:
        yield
    finally:
        _shown.reset(token)


def say(message: str) -> None:
    if _shown.get():
        print(printable_line(message), file=sys.stderr, flush=True)


@contextmanager
def track(title: str, total: int | None = None) -> Iterator[Advance]:
    """Yield a function that takes the number of steps just done."""
    if not _shown.get():
        yield lambda steps: None
        return
    with (_bar if sys.stderr.isatty() else _lines)(title, total) as advance:
        yield advance


@contextmanager
def _bar(title: str, total: int | None) -> Iterator[Advance]:
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        speed_estimate_period=300,
    ) as bar:
        task = bar.add_task(printable_line(title), total=total)
        yield lambda steps: bar.advance(task, steps)
        done = bar.tasks[0].completed
        bar.update(task, total=done, completed=done)


@contextmanager
def _lines(title: str, total: int | None) -> Iterator[Advance]:
    started = printed = time.monotonic()
    done = 0

    def advance(steps: int) -> None:
        nonlocal done, printed
        done += steps
        now = time.monotonic()
        if not done or now - printed < SECONDS_BETWEEN_LINES:
            return
        printed = now
        if total is None:
            say(f"{title}: {done:,}")
        else:
            left = timedelta(seconds=round((now - started) / done * max(total - done, 0)))
            say(f"{title}: {done:,}/{total:,}, {left} left")

    yield advance
    if done and time.monotonic() - started >= SECONDS_WORTH_A_LINE:
        say(f"{title}: {done:,} done in {timedelta(seconds=round(time.monotonic() - started))}")
