"""Of each image's captions that an export would keep, the one that is worth the most."""

from dataclasses import replace

import polars as pl

from capcheck.core.errors import CapcheckError
from capcheck.core.groups import CAPTION_COLUMN
from capcheck.datasets import ReadOptions
from capcheck.decisions.export.row_actions import Entry
from capcheck.runs.folder import Run
from capcheck.runs.ranking import distinct_claims
from capcheck.runs.review import Findings

BEATEN = "not the image's best"
# An image is known by its bytes, which are not read for a row without a caption.
_IMAGE = pl.coalesce(
    pl.col("image_key").max().over("image"), pl.col("image").replace("", None), "id"
)


def only_best(entries: list[Entry], run: Run, found: Findings, cut: float | None) -> list[Entry]:
    """Drop the others. `cut` is the probability from which the repaired entries lost claims."""
    if run.record.cuts is None:
        raise CapcheckError(
            f"The claims of {run.path} have no probabilities. Audit again to use --best."
        )
    _check_first_column(run)
    kept = [entry for entry in entries if entry.action != "dropped"]
    rows = pl.DataFrame(
        [(entry.id, entry.action == "repaired", entry.status == "passed") for entry in kept],
        {"id": pl.String, "repaired": pl.Boolean, "passed": pl.Boolean},
        orient="row",
    ).join(found.samples.select("id", "score", image=_IMAGE), on="id", maintain_order="left")
    worth = _worth(rows, distinct_claims(found.claims), run.record.cuts.supported, cut)
    ranked = rows.join(worth, on="id", how="left", maintain_order="left").sort(
        pl.col("passed") | pl.col("repaired"),
        "worth",
        "score",
        descending=True,
        nulls_last=True,
        maintain_order=True,
    )
    best = dict(ranked.select("id", best=pl.col("id").first().over("image")).iter_rows())
    return [
        entry
        if best.get(entry.id, entry.id) == entry.id
        else replace(
            entry,
            action="dropped",
            reason=f"{BEATEN}: that is {best[entry.id]}",
            repaired_caption=None,
            edits=[],
        )
        for entry in entries
    ]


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
