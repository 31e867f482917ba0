"""One timed pass over the pairs by one contender. Each is run in a process of its own."""

import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from capcheck.auditor.scan.local_engine import scan
from capcheck.auditor.scan.scanner import Scanner
from capcheck.auditor.scan.scores import write_scores
from capcheck.benchmarks.timing import Stopwatch, peak_gigabytes
from capcheck.claims.parsing import parse_caption
from capcheck.core.environment import environment
from capcheck.core.files import atomic_path
from capcheck.datasets import open_dataset
from capcheck.datasets.images import picture_of
from capcheck.detectors.encoder import EncoderSource, texts_of
from capcheck.detectors.salience import prompt
from capcheck.detectors.source import Toolkit
from capcheck.models.cache import Cache
from capcheck.models.checkpoint import find_checkpoint
from capcheck.models.encoder import Encoder, load_encoder
from capcheck.models.runtime import Runtime
from capcheck.profiles.profile import default_profile

STEPS = ("loading", "vocabulary", "images", "texts", "other")
# The steps that each way of counting leaves out.
WITH_LOADING, COLD, CACHED = (), STEPS[:1], STEPS[:2]
VECTORS = "vectors.npz"


@dataclass(frozen=True)
class Pair:
    file: Path
    caption: str
    source: str
    """The image's name in the dataset."""


class Trial(BaseModel):
    steps: dict[str, float]
    texts: int
    """Distinct texts encoded, the vocabulary included."""
    peak_gigabytes: float | None
    cpu_seconds: float | None = None
    """Of all threads, with loading. Other work on the machine changes it less than the steps."""
    cpu_steps: dict[str, float] = {}
    """The CPU seconds of each step. An audit has none."""
    outputs: dict[str, int] = {}
    """An audit's other entries in the cache, by kind."""

    def seconds(self, left_out: Sequence[str] = COLD, cpu: bool = False) -> float:
        steps = self.cpu_steps if cpu else self.steps
        return sum(seconds for step, seconds in steps.items() if step not in left_out)


class _Watch(Stopwatch):
    """It also counts CPU seconds. Time after `start` that is in no step is "other"."""

    def __init__(self) -> None:
        super().__init__()
        self._cpu: dict[str, float] = {}
        self.start()

    def start(self) -> None:
        self._started = time.perf_counter(), time.process_time()

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        started = time.process_time()
        with super().step(name):
            yield
        self._cpu[name] = self._cpu.get(name, 0.0) + time.process_time() - started

    def finish(self, texts: int) -> Trial:
        ended = time.perf_counter(), time.process_time()
        steps, cpu = (
            own | {"other": end - start - sum(own.values()) + own["loading"]}
            for own, start, end in zip((self.steps, self._cpu), self._started, ended, strict=True)
        )
        return Trial(
            steps=steps,
            cpu_steps=cpu,
            cpu_seconds=sum(cpu.values()),
            texts=texts,
            peak_gigabytes=peak_gigabytes(),
        )


def time_scan(pairs: Sequence[Pair], spec: str, runtime: str, folder: Path) -> Trial:
    """The audit's own scan, from an empty cache. Its scores and vectors are left in `folder`."""
    watch = _Watch()
    with (
        environment(CAPCHECK_RUNTIME=runtime),
        tempfile.TemporaryDirectory(prefix="capcheck-") as empty,
        Cache(Path(empty)) as cache,
        open_dataset((pair.file, pair.caption) for pair in pairs) as dataset,
    ):
        with watch.step("loading"):
            encoder = load_encoder(spec, cache)
            encoder.prepare()
        watch.start()
        detector = EncoderSource(Toolkit(default_profile(), encoder))
        with watch.step("vocabulary"):
            detector.salience.background  # noqa: B018
        for step, method in (("images", "embed_images"), ("texts", "embed_texts")):
            setattr(encoder, method, watch.step(step)(getattr(encoder, method)))
        scores = scan(dataset, Scanner(detector, encoder))
        texts = sum(holding.entries for holding in cache.holdings() if holding.kind == "text")
        trial = watch.finish(texts)
        write_scores(scores, folder)
        _save_vectors(pairs, encoder, folder / VECTORS)
    return trial


def time_loop(pairs: Sequence[Pair], spec: str, runtime: str, same_texts: bool) -> Trial:
    """The loop on the same texts is handed them, and pays nothing for finding the claims."""
    watch, checkpoint = _Watch(), find_checkpoint(spec)
    with watch.step("loading"), checkpoint.loading("a CLIP- or SigLIP-family model"):
        from capcheck.benchmarks.speed.loops import PlainLoop

        loop = PlainLoop(checkpoint.name, Runtime(runtime), watch)
    texts = [(scanned_texts if same_texts else loop.usual_texts)(pair.caption) for pair in pairs]
    watch.start()
    if same_texts:
        with watch.step("vocabulary"):
            profile = default_profile()
            loop.embed_texts([prompt(word, profile) for word in profile.vocabulary])
    loop.score([pair.file for pair in pairs], texts)
    return watch.finish(len(loop.texts))


def scanned_texts(caption: str) -> list[str]:
    """What the default detector encodes for a caption."""
    return texts_of(caption, parse_caption(caption), default_profile())


def _save_vectors(pairs: Sequence[Pair], encoder: Encoder, path: Path) -> None:
    pictures = [picture_of(pair.file.read_bytes()) for pair in pairs]
    texts = sorted({text for pair in pairs for text in scanned_texts(pair.caption)})
    images = encoder.embed_images(pictures).whole
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        np.savez(file, images=images, texts=encoder.embed_texts(texts))
