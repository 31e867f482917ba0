"""All the mentions of one claim, and the images that they can be set against."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from capcheck.claims.kinds import Kind, kind_of
from capcheck.core.text import digest

# A claim needs this many units to be looked at.
MIN_UNITS = 6


@dataclass(frozen=True, eq=False)
class Group:
    claim: str
    kind: Kind
    subject: str | None
    value: str | None
    mentions: pl.DataFrame

    @cached_property
    def firsts(self) -> pl.DataFrame:
        """One mention for each unit, in random order."""
        return self.mentions.unique("unit", keep="first", maintain_order=True)

    @cached_property
    def units(self) -> np.ndarray:
        return self.firsts["unit"].to_numpy()

    @cached_property
    def doubts(self) -> np.ndarray:
        """For each of the units, its claim's `p_false`."""
        return self.firsts["p_false"].to_numpy()

    @cached_property
    def fitted(self) -> bool:
        return bool(self.firsts["fitted"].all())

    @cached_property
    def unseen(self) -> bool:
        """The detector cannot check it, so only a witness can speak against it."""
        return bool(self.firsts["unseen"].all())

    @property
    def label(self) -> str:
        return self.kind.label(self.claim)

    @property
    def id(self) -> str:
        """From the claim alone, so that it holds whatever its triggers are called."""
        return digest(self.label, "")[:10]


def groups_of(mentions: pl.DataFrame, doubted_from: float, most: int) -> list[Group]:
    """The `most` claims that are commonest, as many most often doubted, and as many most purely."""
    keys, doubted = ["name", "denied"], (pl.col("p_false") >= doubted_from).sum()
    totals = (
        mentions.unique([*keys, "unit"], keep="first")
        .group_by(keys)
        .agg(units=pl.len(), doubted=doubted, excess=2 * doubted.cast(int) - pl.len())
        .filter(pl.col("units") >= MIN_UNITS)
    )
    tops = (
        totals.sort(-pl.col(by).cast(int), *keys).head(most)
        for by in ("units", "doubted", "excess")
    )
    chosen = mentions.join(pl.concat(tops), on=keys, how="semi", maintain_order="left")
    return sorted(_groups(chosen), key=lambda group: group.label)


def _groups(mentions: pl.DataFrame) -> Iterator[Group]:
    for own in mentions.partition_by("name", "denied"):
        name, kind, subject, value = own.select("name", "kind", "subject", "value").row(0)
        yield Group(name, kind_of(kind), subject, value, own)
