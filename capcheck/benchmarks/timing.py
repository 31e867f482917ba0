"""Measuring time and memory."""

import multiprocessing
import os
import platform
import re
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from capcheck.core.errors import CapcheckError
from capcheck.core.progress import showing_progress

T = TypeVar("T")


class Stopwatch:
    def __init__(self) -> None:
        self.steps: dict[str, float] = {}

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        """Adds to the step's seconds. It also serves as a decorator."""
        started = time.perf_counter()
        yield
        self.steps[name] = self.steps.get(name, 0.0) + time.perf_counter() - started


def in_new_process(work: Callable[..., T], *arguments: Any) -> T:
    """So that no measurement inherits another's memory, threads or warm caches."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(_with_progress, work, *arguments).result()
        except BrokenProcessPool as error:
            raise CapcheckError(
                "The measured process was killed, most likely for lack of memory. Try fewer rows."
            ) from error


def _with_progress(work: Callable[..., T], *arguments: Any) -> T:
    with showing_progress():
        return work(*arguments)


def peak_gigabytes() -> float | None:
    """This process's largest resident size."""
    # Linux's getrusage would count the parent's peak too.
    if match := re.search(r"VmHWM:\s*(\d+)", _read("/proc/self/status")):
        return int(match[1]) * 1024 / 1e9
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9
    return None


def hardware() -> str:
    match = re.search(r"model name\s*: (.+)", _read("/proc/cpuinfo"))
    return f"{match[1] if match else platform.machine()}, {os.cpu_count()} cores"


def _read(path: str) -> str:
    with suppress(OSError):
        return Path(path).read_text()
    return ""
