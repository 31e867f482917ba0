"""What a scan gives: tables of raw scores, which join and go to disk part by part."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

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


def join_scores(parts: Sequence[Scores]) -> Scores:
    return Scores(
        *(
            pl.concat([schema.to_frame(), *(getattr(part, name) for part in parts)], rechunk=True)
            for name, schema in TABLES.items()
        )
    )


def write_scores(scores: Scores, folder: Path) -> Path:
    for name in TABLES:
        write_table(folder / f"{name}.parquet", getattr(scores, name))
    return folder


def read_scores(folder: Path) -> Scores:
    return Scores(*(pl.read_parquet(folder / f"{name}.parquet", glob=False) for name in TABLES))
