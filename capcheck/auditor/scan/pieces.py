"""A shard cut into runs of rows, so that many workers can scan it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from capcheck.auditor.scan.resumable import row_mark
from capcheck.core.errors import CapcheckError
from capcheck.core.text import digest
from capcheck.core.types import Sample
from capcheck.datasets import Dataset


@dataclass(frozen=True)
class Piece:
    shard: int
    start: int
    rows: int
    fingerprint: str
    """Of its rows' ids, image names and captions."""


def cut(shard: Dataset, number: int, size: int) -> list[Piece]:
    rows = map(row_mark, shard.samples())
    pieces: list[Piece] = []
    while marks := list(islice(rows, size)):
        pieces.append(Piece(number, size * len(pieces), len(marks), digest(*marks)))
    return pieces


class PieceReader:
    """Pieces come in order, so carrying on from the last one reads a large table only once."""

    def __init__(self) -> None:
        self._shard: int | None = None
        self._stream: Iterator[Sample] = iter(())
        self._position = 0

    def read(self, shard: Dataset, piece: Piece) -> Iterator[Sample]:
        if self._shard != piece.shard or self._position > piece.start:
            self._shard, self._stream, self._position = piece.shard, shard.samples(), 0
        marks = []
        for sample in islice(self._stream, piece.start + piece.rows - self._position):
            self._position += 1
            if self._position > piece.start:
                marks.append(row_mark(sample))
                yield sample
        if digest(*marks) != piece.fingerprint:
            cause = shard.problems[0] if shard.problems else "the data changed during the audit"
            raise CapcheckError(
                f"A Ray worker could not read its rows: {cause}. Check that every node finds the "
                "same data at the same path, then run the command again."
            )
