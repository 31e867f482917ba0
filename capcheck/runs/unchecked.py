"""How much of the captions' text nothing checked."""

import polars as pl


def text_lengths(samples: pl.DataFrame) -> tuple[int, int]:
    """Of the rows that are not unscored, the unchecked characters and all. Parts add up."""
    rows = samples.filter(pl.col("status") != "unscored")
    span = pl.element().struct
    lengths = pl.col("unchecked").list.eval(span.field("end") - span.field("start")).list.sum()
    left_out, whole = rows.select(
        lengths.cast(pl.Int64).sum(), pl.col("caption").str.len_chars().cast(pl.Int64).sum()
    ).row(0)
    return left_out, whole


def text_share(left_out: int, whole: int) -> float | None:
    return round(left_out / whole, 4) if whole else None
