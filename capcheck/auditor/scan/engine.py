"""An engine does the work that grows with the data: the scan, and each pass over its results."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from capcheck.auditor.model_roles import Models
from capcheck.auditor.scan.parts import Chunk, Part
from capcheck.auditor.scan.shelf import Shelf
from capcheck.datasets import Dataset

Result = TypeVar("Result")


@dataclass(frozen=True)
class Site:
    """What a piece of work finds on the machine where it runs."""

    models: Models
    dataset: Dataset
    shelf: Shelf


Work = Callable[[Chunk, Site], Result]
"""It may be sent to another machine, and may be begun more than once."""


class Engine(Protocol):
    def scan(self, whole_rows: int) -> list[Part]:
        """Score every row. The vectors of the first `whole_rows`, or a few more, are kept whole."""

    def map(
        self, work: Work[Result], chunks: Sequence[Chunk], judged: bool = False
    ) -> Iterator[Result]:
        """In the chunks' order. `judged` says that the work needs the judge."""
