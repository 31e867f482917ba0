"""What a scan gives: tables of raw scores, which join and go to disk part by part."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from capcheck.runs.folder import write_table
from capcheck.runs.record import CLAIMS, SAMPLES

# The stored columns that the scan fills, and three that only stage two reads.
SCANNED_SAMPLES = pl.Schema(
    {name: kind for name, kind in SAMPLES.items() if name not in ("status", "patterns")}
    | {"reference": pl.String(), "hints": pl.List(pl.String), "turned": pl.Boolean()}
)
SCANNED_CLAIMS = pl.Schema(
    {name: kind for name, kind in CLAIMS.items() if name not in ("verdict", "patterns", "judge")}
)


@dataclass(frozen=True)
class Scores:
    """Raw scores. A row that could not be scored has a null score and a reason."""

    samples: pl.DataFrame
    claims: pl.DataFrame


def join_scores(parts: Sequence[Scores]) -> Scores:
    return Scores(
        pl.concat([SCANNED_SAMPLES.to_frame(), *(part.samples for part in parts)], rechunk=True),
        pl.concat([SCANNED_CLAIMS.to_frame(), *(part.claims for part in parts)], rechunk=True),
    )


def write_scores(scores: Scores, folder: Path) -> Path:
    write_table(folder / "samples.parquet", scores.samples)
    write_table(folder / "claims.parquet", scores.claims)
    return folder


def read_scores(folder: Path) -> Scores:
    names = ("samples.parquet", "claims.parquet")
    return Scores(*(pl.read_parquet(folder / name, glob=False) for name in names))
