"""The rows that changed between two runs of the same images."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Literal

import polars as pl
from pydantic import BaseModel

from capcheck.runs.folder import Run
from capcheck.runs.spill import by_key, compact

Change = Literal["worse", "unscored", "scored", "fixed", "reworded"]
ORDER: tuple[Change, ...] = ("worse", "unscored", "scored", "fixed", "reworded")
# Of each kind of change. The runs' own tables hold the rest.
MOST_LISTED = 1000
_SIDE = ("id", "caption", "status", "reason")


class Side(BaseModel):
    id: str
    caption: str | None
    status: str
    reason: str | None


class ChangedRow(BaseModel):
    change: Change
    """Passed to flagged; no longer or newly checked; flagged to passed; only the caption."""
    image: str
    image_key: str
    before: Side
    after: Side


class ChangedRows(BaseModel):
    before: str
    after: str
    matched: int
    """Rows of the earlier run that have a partner in the later."""
    counts: dict[Change, int]
    rows: list[ChangedRow]


def changed_rows(before: Run, after: Run) -> ChangedRows | None:
    """None if they share no image. Partners have one image, and if possible one caption or id."""
    counts: Counter[Change] = Counter()
    matched, listed = 0, pl.DataFrame()
    for rows in by_key(chain(_rows(before, later=False), _rows(after, later=True)), "image_key"):
        pairs = _partners(rows.filter(later=False), rows.filter(later=True))
        changed = pairs.with_columns(change=_change()).drop_nulls("change")
        matched += len(pairs)
        counts.update(dict(changed["change"].value_counts().rows()))
        listed = pl.concat([listed, changed], how="diagonal").sort("place")
        listed = compact(listed.filter(pl.int_range(pl.len()).over("change") < MOST_LISTED))
    if not matched:
        return None
    return ChangedRows(
        before=str(before.path),
        after=str(after.path),
        matched=matched,
        counts={change: counts[change] for change in ORDER if counts[change]},
        rows=sorted(
            map(ChangedRow.model_validate, listed.iter_rows(named=True)),
            key=lambda row: ORDER.index(row.change),
        ),
    )


def _partners(a: pl.DataFrame, b: pl.DataFrame) -> pl.DataFrame:
    a, b = (rows.with_columns(side=pl.struct(_SIDE)) for rows in (a, b))
    parts = []
    for keys in (["caption"], ["id"], []):
        on = ["image_key", *keys, "turn"]
        turn = pl.int_range(pl.len()).over(on[:-1])
        pairs = a.with_columns(turn=turn).join(b.with_columns(turn=turn), on=on, nulls_equal=True)
        a = a.join(pairs.select("place"), on="place", how="anti", maintain_order="left")
        b = b.join(pairs.select(place="place_right"), on="place", how="anti", maintain_order="left")
        parts.append(pairs.select("place", "image", "image_key", before="side", after="side_right"))
    return pl.concat(parts)


def _rows(run: Run, later: bool) -> Iterator[pl.DataFrame]:
    start, known = 0, pl.col("image_key").is_not_null()
    for rows in run.slices("samples", "image", "image_key", *_SIDE, where=known):
        yield rows.with_row_index("place", start).with_columns(later=later)
        start += len(rows)


def _change() -> pl.Expr:
    before, after = (pl.col(side).struct for side in ("before", "after"))
    was, now = before.field("status"), after.field("status")
    return (
        pl.when(was == now)
        .then(
            pl.when(before.field("caption").ne_missing(after.field("caption"))).then(
                pl.lit("reworded")
            )
        )
        .when(was == "unscored")
        .then(pl.lit("scored"))
        .otherwise(now.replace({"flagged": "worse", "passed": "fixed"}))
    )
