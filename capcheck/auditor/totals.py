"""Sums over rows and claims. Those of a dataset are the sums of those of its chunks."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl
import polars.selectors as cs

from capcheck.runs.spill import compact

# A table with a `rank` keeps only so many of its rows, the highest. Its sums may then fall short.
MOST_RANKED = 20_000


@dataclass(frozen=True)
class Totals:
    """Each table's numbers add up. Its other columns are its keys, but for an `example`."""

    tables: Mapping[str, pl.DataFrame]

    def __getitem__(self, name: str) -> pl.DataFrame:
        return self.tables[name]

    def __add__(self, other: "Totals") -> "Totals":
        tables = {**self.tables, **other.tables}
        for name in self.tables.keys() & other.tables.keys():
            tables[name] = _summed(pl.concat([self[name], other[name]], how="vertical_relaxed"))
        return Totals(tables)


def _summed(table: pl.DataFrame) -> pl.DataFrame:
    keys = table.select(~cs.numeric() - cs.matches("^example$")).columns
    sums = (
        table.with_columns(cs.integer().cast(pl.Int64))
        .group_by(keys or pl.lit(True), maintain_order=True)
        .agg(cs.numeric().sum(), cs.matches("^example$").min())
        .select(table.columns)
    )
    if "rank" in sums and len(sums) > MOST_RANKED:
        sums = sums.sort(-pl.col("rank"), *keys).head(MOST_RANKED)
    return compact(sums)
