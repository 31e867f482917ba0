"""What runs on a Ray cluster: the workers that scan parts, and the ledger of their deaths."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import ray

from capcheck.auditor.model_roles import load_models
from capcheck.auditor.scan.resumable import Part, PartReader, method_of, row_mark
from capcheck.auditor.scan.scanner import Scanner
from capcheck.auditor.scan.scores import Scores, join_scores
from capcheck.auditor.settings import Settings
from capcheck.core.errors import BadImage, CapcheckError
from capcheck.core.text import digest
from capcheck.core.types import ModelInfo, Sample
from capcheck.datasets import Dataset
from capcheck.models.cache import Cache

# One death may be chance: a machine taken away, or another program short of memory.
DEATHS_TO_GIVE_UP = 2
CRASHED = "crashed its worker: the process died each time it scored this row"
USAGE = ("calls", "input_tokens", "output_tokens", "cost")

Span = tuple[int, int]
NO_ROWS = (0, 0)


@dataclass(frozen=True)
class Job:
    settings: Settings
    runtime: str | None
    method: str
    shards: list[Any]
    """References to the shards, which a worker fetches as it needs them."""
    ledger: Any
    most_deaths: int
    """In one part. Ray itself would try it again for ever."""


@dataclass(frozen=True)
class Outcome:
    scores: Scores | None
    """None if the images are the ones that were scored before."""
    images: str
    entries: dict[str, dict[str, bytes]] = field(default_factory=dict)
    """The cache entries that the scan used, by kind. Nodes need not share a disk."""
    usage: dict[str, Counter[str]] = field(default_factory=dict)


class Ledger:
    """Outlives the workers. A part that is begun again killed its worker in its last span."""

    def __init__(self) -> None:
        self._entered: dict[Part, Span] = {}
        self._deaths: dict[Part, Counter[Span]] = defaultdict(Counter)

    def begin(self, part: Part) -> Counter[Span]:
        """Where the earlier tries at this part died."""
        if part in self._entered:
            self._deaths[part][self._entered[part]] += 1
        self._entered[part] = NO_ROWS
        return self._deaths[part]

    def enter(self, part: Part, span: Span) -> None:
        self._entered[part] = span


class Worker:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._reader = PartReader()
        self._shards: dict[int, Dataset] = {}
        if job.runtime:
            os.environ["CAPCHECK_RUNTIME"] = job.runtime

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        """An error that the user can fix is returned, so that Ray does not bury it in traces."""
        part = Part(*(row[name] for name in Part.__dataclass_fields__))
        outcome: Outcome | CapcheckError
        try:
            with self._cache:
                outcome = self._work(part, row["images"])
        except CapcheckError as error:
            outcome = error
        return {"outcome": ray.cloudpickle.dumps((part, outcome))}

    @cached_property
    def _cache(self) -> "_NotingCache":
        return _NotingCache()

    @cached_property
    def _scanner(self) -> Scanner:
        scanner = load_models(self._job.settings, self._cache).scanner(self._job.settings)
        if method_of(scanner) != self._job.method:
            raise CapcheckError(
                "A Ray worker has another version of capcheck or of a model than this machine. "
                "Install the same on every node."
            )
        return scanner

    def _work(self, part: Part, known_images: str) -> Outcome:
        deaths = ray.get(self._job.ledger.begin.remote(part))
        if deaths.total() >= self._job.most_deaths:
            raise CapcheckError(
                f"Ray's workers died {deaths.total()} times in one part of the data. Check that "
                "the nodes have memory for the model, and try it with --engine local --limit 100."
            )
        if known_images and known_images == digest(*(_hold(s)[1] for s in self._samples(part))):
            return Outcome(None, known_images)
        return self._scan(part, deaths)

    def _scan(self, part: Part, deaths: Counter[Span]) -> Outcome:
        scanner, ledger = self._scanner, self._job.ledger
        scores = []
        images: list[str] = []
        for span, samples in _steps(scanner.batches(self._samples(part)), deaths):
            ray.get(ledger.enter.remote(part, span))
            held, marks = zip(*map(_hold, samples), strict=True)
            scores.append(scanner.score(held))
            images += marks
        ray.get(ledger.enter.remote(part, NO_ROWS))
        usage = {role: _take_usage(info) for role, info in infos_of(scanner).items()}
        return Outcome(join_scores(scores), digest(*images), self._cache.take(), usage)

    def _samples(self, part: Part) -> Iterator[Sample]:
        if part.shard not in self._shards:
            self._shards = {part.shard: ray.get(self._job.shards[part.shard])}
        shard, marks = self._shards[part.shard], []
        for sample in self._reader.read(shard, part):
            marks.append(row_mark(sample))
            yield sample
        if digest(*marks) != part.fingerprint:
            cause = shard.problems[0] if shard.problems else "the data changed during the audit"
            raise CapcheckError(
                f"A Ray worker could not read its rows: {cause}. Check that every node finds the "
                "same data at the same path, then run the command again."
            )


def infos_of(scanner: Scanner) -> dict[str, ModelInfo]:
    infos = {"encoder": scanner.encoder.info, "detector": scanner.detector.info}
    return {role: info for role, info in infos.items() if info}


def _take_usage(info: ModelInfo) -> Counter[str]:
    usage = Counter({name: getattr(info, name) for name in USAGE if getattr(info, name)})
    for name in usage:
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


def _hold(sample: Sample) -> tuple[Sample, str]:
    """Read the image once, so that its mark is of the very bytes that are scored."""
    if sample.problem or not sample.caption:
        return sample, ""
    try:
        data = sample.read()
    except BadImage as error:
        return replace(sample, problem=str(error)), str(error)
    return replace(sample, read=lambda: data), digest(data)


class _NotingCache(Cache):
    """The node's own cache, which notes what is used so that the driver can be sent it."""

    def __init__(self) -> None:
        super().__init__()
        self._noted: dict[str, bytes] = {}

    def get_many(self, keys: Iterable[str]) -> dict[str, bytes]:
        found = super().get_many(keys)
        self._noted.update(found)
        return found

    def put_many(self, kind: str, values: Mapping[str, bytes]) -> None:
        super().put_many(kind, values)
        self._noted.update(values)

    def take(self) -> dict[str, dict[str, bytes]]:
        entries: dict[str, dict[str, bytes]] = {}
        for key, kind in self.kinds(self._noted).items():
            if kind in ("image", "text", "reply"):
                entries.setdefault(kind, {})[key] = self._noted[key]
        self._noted = {}
        return entries
