"""How much of the captions' text nothing checked."""

import polars as pl


def unchecked_text_share(samples: pl.DataFrame) -> float | None:
    """Of the characters of the rows that are not unscored. None if there are no such rows."""
    return text_share(*text_lengths(samples))


def text_lengths(samples: pl.DataFrame) -> tuple[int, int]:
    """Those rows' unchecked characters, and all of theirs. The lengths of parts add up."""
    rows = samples.filter(pl.col("status") != "unscored")
    span = pl.element().struct
    lengths = pl.col("unchecked").list.eval(span.field("end") - span.field("start")).list.sum()
    left_out, whole = rows.select(
        lengths.cast(pl.Int64).sum(), pl.col("caption").str.len_chars().cast(pl.Int64).sum()
    ).row(0)
    return left_out, whole


def text_share(left_out: int, whole: int) -> float | None:
    return round(left_out / whole, 4) if whole else None
