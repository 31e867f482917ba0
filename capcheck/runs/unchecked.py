"""How much of the captions' text nothing checked."""

import polars as pl


def unchecked_text_share(samples: pl.DataFrame) -> float | None:
    """Of the characters of the rows that are not unscored. None if there are no such rows."""
    rows = samples.filter(pl.col("status") != "unscored")
    span = pl.element().struct
    lengths = pl.col("unchecked").list.eval(span.field("end") - span.field("start")).list.sum()
    left_out, whole = rows.select(
        lengths.cast(pl.Int64).sum(), pl.col("caption").str.len_chars().cast(pl.Int64).sum()
    ).row(0)
    return round(left_out / whole, 4) if whole else None
