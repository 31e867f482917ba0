"""Of each image's captions that an export would keep, the one that is worth the most."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from capcheck.core.errors import CapcheckError
from capcheck.core.groups import CAPTION_COLUMN
from capcheck.datasets import ReadOptions
from capcheck.decisions.export.plan import Plan
from capcheck.decisions.export.row_actions import Entry, Parts, RowActions
from capcheck.runs.folder import Run
from capcheck.runs.ranking import distinct_claims
from capcheck.runs.spill import Shelves, by_key

BEATEN = "not the image's best"
# An image is known by its bytes, which are not read for a row without a caption.
_IMAGE = pl.coalesce(
    pl.col("image_key").max().over("image"), pl.col("image").replace("", None), "id"
)


def only_best(plan: Plan) -> Parts:
    """Drop the others. An image's rows may lie anywhere, so the run is read twice."""
    run = plan.run
    if run.record.cuts is None:
        raise CapcheckError(
            f"The claims of {run.path} have no probabilities. Audit again to use --best."
        )
    _check_first_column(run)
    return _with_losers_dropped(plan, run.record.cuts.supported)


def _with_losers_dropped(plan: Plan, even: float) -> Parts:
    rivals = (
        _rivals(actions, even).with_columns(part=number)
        for number, actions in enumerate(plan.parts())
    )
    with Shelves() as losers:
        for table in _losers(rivals):
            losers.put(table, pl.col("part"))
        for number, actions in enumerate(plan.parts()):
            best = {key: winner for own in losers.on(number) for key, winner, _ in own.iter_rows()}
            entries = actions.entries()
            yield actions, [_beaten(e, best[e.id]) if e.id in best else e for e in entries]


def _rivals(actions: RowActions, even: float) -> pl.DataFrame:
    found = actions.findings
    action = pl.Series([entry.action for entry in actions.entries()], dtype=pl.String)
    rows = found.samples.with_row_index("place").with_columns(
        kept=action != "dropped", repaired=action == "repaired"
    )
    worth = _worth(rows, distinct_claims(found.claims), even, actions.cut_above)
    sound = (pl.col("status") == "passed") | pl.col("repaired")
    rows = rows.select("id", "image", "image_key", "place", "kept", "score", sound=sound)
    return rows.join(worth, on="id", how="left")


def _losers(rivals: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Each one's `id`, the id of its image's `best`, and its `part`."""
    kept = (
        rows.with_columns(image=_IMAGE).filter("kept").drop("image_key")
        for rows in by_key(rivals, "image")
    )
    for rows in by_key(kept, "image"):
        ranked = rows.sort(
            ["sound", "worth", "score", "part", "place"],
            descending=[True, True, True, False, False],
            nulls_last=True,
        )
        paired = ranked.select("id", best=pl.col("id").first().over("image"), part="part")
        yield paired.filter(pl.col("id") != pl.col("best"))


def _beaten(entry: Entry, best: str) -> Entry:
    reason = f"{BEATEN}: that is {best}"
    return replace(entry, action="dropped", reason=reason, repaired_caption=None, edits=[])


def _worth(
    rows: pl.DataFrame, claims: pl.DataFrame, even: float, cut: float | None
) -> pl.DataFrame:
    """A true claim is worth 1, and one is worth nothing at `even`, where it becomes uncertain.

    A caption that claims nothing has no worth, and so loses to any other.
    """
    p = pl.col("p_false")
    own = claims.join(rows.select("repaired", sample_id="id"), on="sample_id")
    left = own.filter(~pl.col("repaired") | (p < cut)) if cut is not None else own
    return left.group_by(id="sample_id").agg(worth=(1 - p / even).sum().round(4))


def _check_first_column(run: Run) -> None:
    """A column of nothing but blanks may have no type in which to hold a caption."""
    names = ReadOptions(**run.record.dataset.options).caption_columns
    blank = {g.value for g in run.groups if g.column == CAPTION_COLUMN and g.unscored == g.rows}
    if names[1:] and names[0] in blank:
        raise CapcheckError(
            f"--best writes to the first caption column, and '{names[0]}' holds no caption. "
            "Audit again with another --caption-column first."
        )
