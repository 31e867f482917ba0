"""A stand-in for the parser and the detector too, so that millions of rows take minutes.

The rest is capcheck's own: reading the data, the parts on the shelf, and all of stage two.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
import polars as pl

from capcheck.auditor.model_roles import Models
from capcheck.auditor.scan import vectors
from capcheck.auditor.scan.parts import ROWS_PER_PART
from capcheck.auditor.scan.scanner import Scanner
from capcheck.auditor.scan.scores import SCANNED_CLAIMS, SCANNED_SAMPLES, Scanned, Scores
from capcheck.auditor.settings import Settings
from capcheck.benchmarks.scale import world
from capcheck.core.text import digest
from capcheck.core.types import Sample
from capcheck.detectors.encoder import EncoderSource
from capcheck.runs.folder import conformed
from capcheck.runs.record import OBSERVATIONS

_LISTS = ("defects", "clauses", "unread", "groups")


class QuickModels(Models):
    def scanner(self, settings: Settings) -> Scanner:
        return QuickScanner(self.detector, self.encoder)


class QuickScanner(Scanner):
    """Each of the world's words in a caption is a claim, with as many measures as a real one."""

    def batches(self, samples: Iterable[Sample]) -> Iterator[list[Sample]]:
        stream = iter(samples)
        return iter(lambda: list(islice(stream, ROWS_PER_PART)), [])

    def scan(self, samples: Sequence[Sample]) -> Scanned:
        assert isinstance(self.detector, EncoderSource)
        assert isinstance(self.encoder, world.StandInEncoder)
        salience, files = self.detector.salience, [sample.read() for sample in samples]
        keys = list(map(digest, files))
        images = np.array(list(map(world.image_vector, map(world.shown_in, files), keys)))
        rows = pl.DataFrame(
            [(one.id, one.image, one.caption) for one in samples],
            ["id", "image", "caption"],
            orient="row",
        )
        claims = _claims(rows)
        at = claims["row"].to_numpy(), claims["word"].to_numpy()
        words = salience.embed(world.WORDS)
        scores = salience.by_view(salience.standardize(images), words)[at].round(3)
        claims = claims.with_columns(score=scores)
        cosines = np.bincount(at[0], (images @ words.T)[at]) / np.sqrt(np.bincount(at[0]))
        rows = rows.with_columns(
            *(pl.lit([], SCANNED_SAMPLES[name]).alias(name) for name in _LISTS),
            unchecked=pl.concat_list(pl.struct(start=0, end=pl.col("caption").str.len_chars())),
            score=cosines,
            image_key=pl.Series(keys),
            style=pl.lit("prose"),
            offset=0,
        )
        measures = pl.concat(
            claims.select("claim_id", source=pl.lit("encoder"), measure=pl.lit(name), value="score")
            for name in EncoderSource.features
        )
        tables = zip(
            (rows, claims, measures), (SCANNED_SAMPLES, SCANNED_CLAIMS, OBSERVATIONS), strict=True
        )
        views = np.broadcast_to(images[:, None], (len(keys), self.encoder.views, world.WIDTH))
        return Scanned(
            Scores(*(conformed(table, schema).cast(schema) for table, schema in tables)),
            vectors.whole(keys, views),
        )


def _claims(rows: pl.DataFrame) -> pl.DataFrame:
    caption, text = pl.col("caption"), pl.col("text")
    nouns = [f" {word}" for word in world.WORDS if word not in world.COLOURS]
    found = rows.with_row_index("row").select(
        "row",
        sample_id="id",
        text=caption.str.extract_many(nouns),
        start=caption.str.find_many(nouns),
        sentence_end=caption.str.len_chars(),
    )
    return (
        found.explode("text", "start")
        .with_columns(text.str.strip_chars(), pl.col("start") + 1)
        .with_columns(
            claim_id=pl.format("{}#{}", "sample_id", pl.int_range(pl.len()).over("row")),
            word=text.cast(pl.Enum(world.WORDS)).to_physical(),
            end=pl.col("start") + text.str.len_chars(),
            concept=text,
            kind=pl.lit("object"),
            sentence_start=0,
        )
    )
