"""What a scan gives: tables of raw scores, and the images' vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from capcheck.auditor.scan import vectors
from capcheck.runs.record import CLAIMS, OBSERVATIONS, SAMPLES
from capcheck.runs.writing import write_table

_DECIDED = ("status", "verdict", "patterns", "judge", "p_false")
# The stored columns that the scan fills, and some that only stage two reads. So far all of a
# caption's parts are `unchecked`. `offset` is where the real caption starts in the stored one.
# `clauses` has those of the sentences that have several, and `unread` is as in `ParsedCaption`.
SCANNED_SAMPLES = pl.Schema(
    {name: kind for name, kind in SAMPLES.items() if name not in _DECIDED}
    | {"reference": pl.String(), "hints": pl.List(pl.String), "turned": pl.Boolean()}
    | {"offset": pl.Int32(), "clauses": SAMPLES["unchecked"], "unread": SAMPLES["unchecked"]}
)
SCANNED_CLAIMS = pl.Schema({name: kind for name, kind in CLAIMS.items() if name not in _DECIDED})


TABLES = {"samples": SCANNED_SAMPLES, "claims": SCANNED_CLAIMS, "observations": OBSERVATIONS}


@dataclass(frozen=True)
class Scores:
    """Raw scores. A row that could not be scored has a null score and a reason."""

    samples: pl.DataFrame
    claims: pl.DataFrame
    observations: pl.DataFrame

    def only(self, samples: pl.DataFrame) -> "Scores":
        """Some of its samples, with what belongs to them."""
        if len(samples) == len(self.samples):
            return self
        claims = self.claims.filter(pl.col("sample_id").is_in(samples["id"].implode()))
        observed = pl.col("claim_id").is_in(claims["claim_id"].implode())
        return Scores(samples, claims, self.observations.filter(observed))


@dataclass(frozen=True)
class Scanned:
    scores: Scores
    vectors: np.ndarray
    """A record for each image that has a scored row."""

    def only(self, samples: pl.DataFrame) -> "Scanned":
        kept = vectors.keys_of(self.vectors).is_in(samples["image_key"].implode())
        records = self.vectors if kept.all() else self.vectors[kept.to_numpy()]
        return Scanned(self.scores.only(samples), records)

    def sketched(self) -> "Scanned":
        return Scanned(self.scores, vectors.sketched(self.vectors))


def join_scanned(parts: Sequence[Scanned]) -> Scanned:
    scores = join_scores([part.scores for part in parts])
    return Scanned(scores, vectors.joined([part.vectors for part in parts]))


def join_scores(parts: Sequence[Scores]) -> Scores:
    return Scores(
        *(
            pl.concat([getattr(part, name) for part in parts] or [schema.to_frame()], rechunk=True)
            for name, schema in TABLES.items()
        )
    )


def write_scores(scores: Scores, folder: Path) -> Path:
    for name, schema in TABLES.items():
        write_table(folder / f"{name}.parquet", schema, [getattr(scores, name)])
    return folder


def read_scores(folder: Path) -> Scores:
    return Scores(*(pl.read_parquet(folder / f"{name}.parquet", glob=False) for name in TABLES))
