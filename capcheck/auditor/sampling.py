"""The rows that stage two learns from: all of a small dataset, and a sample of a large one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from capcheck.auditor.scan.engine import Engine, Site
from capcheck.auditor.scan.parts import ROW_WEIGHT, Chunk, Part, weight_of
from capcheck.auditor.scan.scores import Scanned, Scores, join_scanned
from capcheck.core.progress import track
from capcheck.core.text import digest
from capcheck.runs.spill import compact

# Or fewer, where captions are long. A pattern in one row of 5,000 is still there twenty times.
SAMPLED_ROWS = 100_000
# A placeholder can stand under millions of captions, and counts as one image anyway.
MOST_ROWS_OF_IMAGE = 50
# A sample that falls short by this factor is drawn again, so many times as large.
SHORTFALL = 4
_LOTS = 16**8


@dataclass(frozen=True)
class Draw:
    """Images are drawn by their content and the seed, each with its rows."""

    share: float
    seed: int

    def __call__(self, samples: pl.DataFrame) -> pl.DataFrame:
        lot = pl.col("image_key").str.head(8).str.to_integer(base=16)
        lot = (lot + int(digest(self.seed), 16) % _LOTS) % _LOTS
        drawn = samples.filter(pl.col("score").is_not_null(), lot < self.share * _LOTS)
        turn = pl.col("caption").rank("ordinal").over("image_key")
        return drawn.filter(turn <= MOST_ROWS_OF_IMAGE)


class Gathered:
    """The rows that were drawn from each chunk. An image's limit holds across all of them."""

    def __init__(self, draw: Draw) -> None:
        self._draw, self._added = draw, 0
        self._found: list[Scanned] = []

    def add(self, drawn: Scanned) -> None:
        self._found.append(
            replace(drawn, scores=Scores(*map(compact, vars(drawn.scores).values())))
        )
        self._added += len(drawn.scores.samples)
        if self._added > 2 * SAMPLED_ROWS:
            self._found, self._added = [self.whole()], 0

    def whole(self) -> Scanned:
        scanned = join_scanned(self._found)
        return scanned.only(self._draw(scanned.scores.samples))


def draw_sample(
    parts: Sequence[Part], chunks: Sequence[Chunk], engine: Engine, seed: int
) -> tuple[Scanned, Draw]:
    """It holds only scored rows."""
    wanted = ROW_WEIGHT * SAMPLED_ROWS
    draw = Draw(min(wanted / max(sum(part.weight for part in parts), 1), 1), seed)
    while True:
        found = Gathered(draw)
        with track("Drawing a sample", sum(chunk.rows for chunk in chunks)) as advance:
            for chunk, own in zip(chunks, engine.map(partial(_drawn, draw), chunks), strict=True):
                found.add(own)
                advance(chunk.rows)
        sample = found.whole()
        if draw.share == 1 or SHORTFALL * weight_of(sample.scores) >= wanted:
            return sample, draw
        draw = replace(draw, share=min(SHORTFALL * draw.share, 1))


def _drawn(draw: Draw, chunk: Chunk, site: Site) -> Scanned:
    scanned = chunk.read(site.shelf)
    return scanned.only(draw(scanned.scores.samples)).sketched()
