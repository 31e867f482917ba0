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
Watcher = Callable[[int, int | None], object]
"""Takes the steps done so far, and their total."""

_shown: ContextVar[bool] = ContextVar("progress_shown", default=False)
_watchers: ContextVar[tuple[Watcher, ...]] = ContextVar("progress_watchers", default=())
_seconds_aside: ContextVar[float] = ContextVar("progress_seconds_aside", default=0.0)


@contextmanager
def showing_progress(shown: bool = True) -> Iterator[None]:
    """Turn `track` and `say` on or off within the block. They are off by default."""
    token = _shown.set(shown)
    try:
        yield
    finally:
        _shown.reset(token)


def is_shown() -> bool:
    return _shown.get()


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Call `watcher` at each step of all that is tracked within the block, shown or not."""
    token = _watchers.set((*_watchers.get(), watcher))
    try:
        yield
    finally:
        _watchers.reset(token)


@contextmanager
def aside() -> Iterator[None]:
    """For work that is done once, such as loading a model. It is unwatched, and slows no pace."""
    token, before, started = _watchers.set(()), _seconds_aside.get(), time.monotonic()
    try:
        yield
    finally:
        _seconds_aside.set(before + time.monotonic() - started)
        _watchers.reset(token)


def work_clock() -> float:
    """Seconds that leave out all that was done `aside`."""
    return time.monotonic() - _seconds_aside.get()


def say(message: str) -> None:
    if _shown.get():
        print(printable_line(message), file=sys.stderr, flush=True)


@contextmanager
def track(title: str, total: int | None = None) -> Iterator[Advance]:
    """Yield a function that takes the number of steps just done."""
    watchers, done = _watchers.get(), 0
    display = (_bar if sys.stderr.isatty() else _lines) if _shown.get() else _unshown
    with display(title, total) as show:

        def advance(steps: int) -> None:
            nonlocal done
            done += steps
            show(steps)
            for watcher in watchers:
                watcher(done, total)

        yield advance


@contextmanager
def _unshown(title: str, total: int | None) -> Iterator[Advance]:
    yield lambda steps: None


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
    done, began = 0, work_clock()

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
            left = timedelta(seconds=round((work_clock() - began) / done * max(total - done, 0)))
            say(f"{title}: {done:,}/{total:,}, {left} left")

    yield advance
    if done and time.monotonic() - started >= SECONDS_WORTH_A_LINE:
        say(f"{title}: {done:,} done in {timedelta(seconds=round(time.monotonic() - started))}")
