"""What runs on a Ray cluster: the workers, and the ledger of where in the scan they died."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import ray

from capcheck.auditor.model_roles import Models, load_models
from capcheck.auditor.scan.engine import Result, Site, Work
from capcheck.auditor.scan.parts import Chunk, Part
from capcheck.auditor.scan.pieces import Piece, PieceReader, cut
from capcheck.auditor.scan.resumable import Slot, method_of, scan_part
from capcheck.auditor.scan.shelf import Shelf
from capcheck.auditor.settings import Settings
from capcheck.core.errors import CapcheckError
from capcheck.core.types import Sample
from capcheck.datasets import Dataset
from capcheck.datasets.ledger import Tally
from capcheck.models.cache import Cache

# One death may be chance: a machine taken away, or another program short of memory.
DEATHS_TO_GIVE_UP = 2
CRASHED = "crashed its worker: the process died each time it scored this row"
USAGE = ("calls", "input_tokens", "output_tokens", "cost")

Span = tuple[int, int]
NO_ROWS = (0, 0)


@dataclass(frozen=True)
class Job:
    """What is the same for all the tasks of one step."""

    settings: Settings
    method: str
    work: Callable[["Worker", Any, Shelf], Any]


@dataclass(frozen=True)
class Outcome:
    result: Any
    files: dict[str, bytes]
    """What the task wrote, where no storage is shared."""
    usage: dict[str, Counter[str]]


class Ledger:
    """Outlives the workers. A piece that is begun again killed its worker in its last span."""

    def __init__(self) -> None:
        self._entered: dict[Piece, Span] = {}
        self._deaths: dict[Piece, Counter[Span]] = defaultdict(Counter)

    def begin(self, piece: Piece) -> Counter[Span]:
        """Where the earlier tries at this piece died."""
        if piece in self._entered:
            self._deaths[piece][self._entered[piece]] += 1
        self._entered[piece] = NO_ROWS
        return self._deaths.get(piece, Counter())

    def enter(self, piece: Piece, span: Span) -> None:
        self._entered[piece] = span


class Worker:
    def __init__(self, runtime: str | None) -> None:
        self._reader = PieceReader()
        self._cache: Cache | None = None
        self._loaded: tuple[bool, Models] | None = None
        self._fetched: dict[Any, Dataset] = {}
        if runtime:
            os.environ["CAPCHECK_RUNTIME"] = runtime

    def ready(self) -> None:
        """Returns once the cluster has found room for this worker."""

    def run(self, job: Job, task: Any, shelf: Shelf) -> Outcome | CapcheckError:
        """An error that the user can fix is returned, so that Ray does not bury it in traces."""
        self._job, given = job, {} if shelf.shared else dict(shelf.files)
        try:
            result = job.work(self, task, shelf)
        except CapcheckError as error:
            return error
        finally:
            if self._cache:
                self._cache.close(trim=False)  # the work itself keeps to the cap
        held = {} if shelf.shared else shelf.files
        written = {name: file for name, file in held.items() if file is not given.get(name)}
        return Outcome(result, written, self._take_usage())

    def cut(self, task: tuple[Any, int, int], _: Shelf) -> tuple[list[Piece], list[str], Tally]:
        shard = ray.get(task[0])
        return cut(shard, *task[1:]), shard.problems, shard.tally

    def scan(self, task: tuple[Any, Piece, Slot], shelf: Shelf, ledger: Any) -> Part:
        (shard, piece, slot), settings = task, self._job.settings
        scanner = self._models.scanner(settings)

        def batches() -> Iterator[Sequence[Sample]]:
            deaths = ray.get(ledger.begin.remote(piece))
            samples = self._reader.read(self._fetch(shard), piece)
            for span, batch in _steps(scanner.batches(samples), deaths):
                ray.get(ledger.enter.remote(piece, span))
                yield batch
                ray.get(ledger.enter.remote(piece, NO_ROWS))

        return scan_part(batches(), scanner, settings, shelf, slot)

    def do(self, chunk: Chunk, shelf: Shelf, work: Work[Result], dataset: Any) -> Result:
        return work(chunk, Site(self._models, self._fetch(dataset), shelf))

    def _fetch(self, reference: Any) -> Dataset:
        if reference not in self._fetched:
            self._fetched = {reference: ray.get(reference)}
        return self._fetched[reference]

    @property
    def _models(self) -> Models:
        """The steps' settings differ only in whether they name the judge."""
        settings = self._job.settings
        if self._loaded is None or self._loaded[0] != (settings.judge is None):
            self._cache = self._cache or Cache()
            models = load_models(settings, self._cache)
            if method_of(models, settings) != self._job.method:
                raise CapcheckError(
                    "A Ray worker has another version of capcheck or of a model than this machine. "
                    "Install the same on every node."
                )
            self._loaded = settings.judge is None, models
        return self._loaded[1]

    def _take_usage(self) -> dict[str, Counter[str]]:
        """Roles that share a model report it once."""
        usage = {}
        for role, info in self._loaded[1].infos().items() if self._loaded else ():
            usage[role] = Counter({name: getattr(info, name) or 0 for name in USAGE}) + Counter()
            for name in usage[role]:
                setattr(info, name, 0)
        return usage


def _steps(
    batches: Iterable[list[Sample]], deaths: Counter[Span]
) -> Iterator[tuple[Span, list[Sample]]]:
    """A batch that has killed a worker goes a row at a time, to find the row at fault."""
    start = 0
    for batch in batches:
        if not deaths[span := (start, start + len(batch))]:
            yield span, batch
        else:
            for row, sample in enumerate(batch, start):
                deadly = deaths[row, row + 1] >= DEATHS_TO_GIVE_UP
                yield (row, row + 1), [replace(sample, problem=CRASHED) if deadly else sample]
        start += len(batch)
