"""Where and how local models run."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from capcheck.core.errors import CapcheckError
from capcheck.core.text import digest

Job = TypeVar("Job")
Result = TypeVar("Result")

RUNTIMES = ("cpu-int8", "cpu-float", "cuda", "mps")
# Raise it whenever int8 comes to give other outputs, so that the cache does not mix them.
INT8_VERSION = "2"


@dataclass(frozen=True)
class Runtime:
    name: str

    @property
    def device(self) -> str:
        return self.name.partition("-")[0]

    @property
    def on_cpu(self) -> bool:
        return self.name.startswith("cpu")

    @property
    def int8(self) -> bool:
        return self.name == "cpu-int8"

    @property
    def dtype(self) -> str:
        """On a GPU, the checkpoint's own: a model trained in bfloat16 can overflow float16."""
        return "float32" if self.on_cpu else "auto"

    def versioned(self, key: str) -> str:
        """A key in the cache, for the outputs that this runtime gives today."""
        return digest(key, INT8_VERSION) if self.int8 else key


def choose_runtime() -> Runtime:
    """The one named by CAPCHECK_RUNTIME, else a GPU, else int8 on the CPU."""
    if name := os.environ.get("CAPCHECK_RUNTIME"):
        if name not in RUNTIMES:
            raise CapcheckError(
                f"Set CAPCHECK_RUNTIME to one of {', '.join(RUNTIMES)}, not {name!r}."
            )
        return Runtime(name)
    import torch

    if torch.cuda.is_available():
        return Runtime("cuda")
    return Runtime("mps" if torch.backends.mps.is_available() else "cpu-int8")


def is_out_of_memory(error: Exception) -> bool:
    """CUDA has a class for this error, and MPS has none."""
    return isinstance(error, RuntimeError) and "out of memory" in str(error).lower()


def on_each_core(work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
    """Yield `work(job)` in order, with one single-threaded job running on each core.

    That beats splitting each matrix product over the cores, and lets one job decode its images
    while the others run the model.
    """
    import torch

    cores = torch.get_num_threads()
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(cores, initializer=torch.set_num_threads, initargs=(1,))
    try:
        for job in jobs:
            pending.append(pool.submit(work, job))
            if len(pending) > 2 * cores:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)
