"""The rows of each group."""

import polars as pl


def memberships(samples: pl.DataFrame) -> pl.DataFrame:
    """The samples once for each of their groups, with its `column` and `value`."""
    return samples.filter(pl.col("groups").list.len() > 0).explode("groups").unnest("groups")
