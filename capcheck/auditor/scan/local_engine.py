"""Stage one in this process."""

import tempfile
from pathlib import Path

from capcheck.auditor.scan.scanner import Scanner
from capcheck.auditor.scan.scores import Scores, join_scores, read_scores, write_scores
from capcheck.core.progress import track
from capcheck.datasets import Dataset

ROWS_PER_PART = 20_000


def scan(dataset: Dataset, scanner: Scanner) -> Scores:
    """Score a dataset in this process. Results wait on disk, so memory stays flat meanwhile."""
    with tempfile.TemporaryDirectory(prefix="capcheck-") as folder:
        parts: list[Path] = []
        held: list[Scores] = []
        rows = 0
        with track("Scanning", dataset.size_hint) as advance:
            for batch in scanner.batches(dataset.samples()):
                held.append(scanner.score(batch))
                advance(len(batch))
                if (rows := rows + len(batch)) >= ROWS_PER_PART:
                    parts.append(write_scores(join_scores(held), Path(folder, str(len(parts)))))
                    held, rows = [], 0
        return join_scores([*map(read_scores, parts), *held])
