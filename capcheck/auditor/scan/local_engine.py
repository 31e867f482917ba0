"""All the work in this process."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from capcheck.auditor.scan import parts
from capcheck.auditor.scan.engine import Result, Site, Work
from capcheck.auditor.scan.parts import Chunk, Part
from capcheck.auditor.scan.resumable import method_of, scan_part, slot_of
from capcheck.auditor.scan.scanner import Scanner
from capcheck.auditor.scan.scores import Scores, join_scores
from capcheck.auditor.settings import Settings
from capcheck.core.progress import track
from capcheck.core.types import Sample
from capcheck.datasets import Dataset


@dataclass(frozen=True)
class LocalEngine:
    site: Site
    settings: Settings

    def scan(self, whole_rows: int) -> list[Part]:
        dataset, models, settings = self.site.dataset, self.site.models, self.settings
        scanner, method = models.scanner(settings), method_of(models, settings)
        found: list[Part] = []
        start, batches = 0, _tracked(dataset, scanner)
        for first in batches:
            slot = slot_of(dataset, method, str(start), start < whole_rows)
            own = _one_part(chain([first], batches))
            found.append(scan_part(own, scanner, settings, self.site.shelf, slot))
            start += found[-1].rows
        return found

    def map(
        self, work: Work[Result], chunks: Sequence[Chunk], judged: bool = False
    ) -> Iterator[Result]:
        return (work(chunk, self.site) for chunk in chunks)


def scan(dataset: Dataset, scanner: Scanner) -> Scores:
    """The scores of a dataset that fits in memory."""
    return join_scores(list(map(scanner.score, _tracked(dataset, scanner))))


def _tracked(dataset: Dataset, scanner: Scanner) -> Iterator[list[Sample]]:
    with track("Scanning", dataset.size_hint) as advance:
        for batch in scanner.batches(dataset.samples()):
            yield batch
            advance(len(batch))


def _one_part(batches: Iterator[list[Sample]]) -> Iterator[list[Sample]]:
    rows = 0
    for batch in batches:
        yield batch
        if (rows := rows + len(batch)) >= parts.ROWS_PER_PART:
            return
