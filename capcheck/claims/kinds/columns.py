"""What the kinds say of themselves, for a table with the columns `kind` and `concept`."""

import polars as pl

from capcheck.claims.kinds import KINDS


def denies() -> pl.Expr:
    return pl.col("kind").is_in([name for name, kind in KINDS.items() if kind.denies])


def is_thing() -> pl.Expr:
    return pl.col("kind").is_in([name for name, kind in KINDS.items() if kind.is_thing])


def label() -> pl.Expr:
    prefixes = {name: kind.prefix for name, kind in KINDS.items()}
    return pl.col("kind").replace_strict(prefixes, default="") + pl.col("concept")


def truth(shown: pl.Expr) -> pl.Expr:
    """The probability that a claim is true, from that of the picture showing its concept."""
    return pl.when(denies()).then(1 - shown).otherwise(shown)
