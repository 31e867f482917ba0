"""`Checker`: the audit's results for single pairs, inside someone else's pipeline."""

import os
import threading
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from capcheck.auditor.pair_audit import PairAudit
from capcheck.auditor.settings import Settings
from capcheck.claims.repair.cleaning import check_options
from capcheck.core.errors import CapcheckError
from capcheck.core.forks import Work, outside_fork
from capcheck.datasets import ReadOptions
from capcheck.datasets.layouts.pairs import Pairs
from capcheck.detectors.protocols import Detector, Judge
from capcheck.models.hosted import Hosted
from capcheck.runs.result import Result

PathLike = str | os.PathLike[str]

BATCH_SIZE = 32


class Checker:
    """Checks pairs as they come. It loads its models once in each process, and writes no run.

    The arguments are those of `audit` and `export`, but there is no judge unless you name one.
    Without `second_looks` it is several times as fast, and knows small things less well.
    It can be pickled, shared by threads, and used in forked workers.
    """

    def __init__(
        self,
        *,
        encoder: str = Settings.encoder,
        judge: str | Judge | None = None,
        detector: str | Detector = Settings.detector,
        extractor: str | None = None,
        second_looks: bool = True,
        profile: PathLike | None = None,
        trusted: PathLike | None = None,
        caption_threshold: float | None = None,
        claim_threshold: float | None = None,
        ignore: Iterable[str] = (),
        cut_above: float | None = None,
        keep_tags: int = 0,
        images: PathLike | None = None,
        image_column: str | None = None,
        caption_column: str | None = None,
        hosted: Hosted | None = None,
    ) -> None:
        check_options(cut_above, keep_tags)
        settings = Settings(
            encoder=encoder,
            judge=judge,
            detector=detector,
            extractor=extractor,
            profile=None if profile is None else os.fspath(profile),
            trusted=None if trusted is None else os.fspath(trusted),
            caption_threshold=caption_threshold,
            claim_threshold=claim_threshold,
            ignore=(ignore,) if isinstance(ignore, str) else tuple(ignore),
            hosted=hosted or Hosted(),
        )
        folder = None if images is None else str(Path(images).absolute())
        self._reading = ReadOptions(
            images=folder, image_column=image_column, caption_column=caption_column
        )
        self._make = partial(PairAudit, settings, second_looks, cut_above, keep_tags)
        # By process, since a fork inherits its parent's, in whatever state they were.
        self._locks: dict[int, threading.Lock] = {}
        self._audits: dict[int, Work] = {os.getpid(): outside_fork(self._make)}

    def check(self, image: Any, caption: str | None) -> Result:
        """`image` is a PIL image, encoded bytes, a path or an array. A bad pair is unscored."""
        return self._check([(image, caption)])[0]

    def check_many(self, pairs: Iterable[Any], batch_size: int = BATCH_SIZE) -> Iterator[Result]:
        """A result for each (image, caption) pair or dictionary, in order.

        The pairs are read one batch at a time, as the results are asked for.
        """
        if isinstance(pairs, str | os.PathLike) or hasattr(pairs, "columns"):
            raise CapcheckError(
                "check_many takes (image, caption) pairs, such as zip(table['image'], "
                "table['caption']). For a dataset's files, use capcheck.audit."
            )
        if batch_size < 1:
            raise CapcheckError(f"`batch_size` is {batch_size}: give 1 or more.")
        return self._stream(iter(pairs), batch_size)

    def _stream(self, pairs: Iterator[Any], size: int) -> Iterator[Result]:
        done = 0
        while results := self._check(islice(pairs, size), done):
            done += len(results)
            yield from results

    def _check(self, pairs: Iterable[Any], first: int = 0) -> list[Result]:
        process = os.getpid()
        with TemporaryDirectory(prefix="capcheck-pairs-") as spool:
            if not (samples := list(Pairs(pairs, Path(spool), self._reading, first).samples())):
                return []
            with self._locks.setdefault(process, threading.Lock()):
                if process not in self._audits:
                    self._audits[process] = outside_fork(self._make)
                return self._audits[process](samples)

    def __getstate__(self) -> dict[str, Any]:
        """The settings alone. So `datasets` gives a warm checker the fingerprint of a new one."""
        return {**self.__dict__, "_locks": {}, "_audits": {}}
