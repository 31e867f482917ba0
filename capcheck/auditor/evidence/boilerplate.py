"""The one defect that only the whole dataset shows."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import polars as pl

from capcheck.auditor.images import Images
from capcheck.auditor.scan.scores import Scores
from capcheck.claims.defects import find_boilerplate, is_boilerplate
from capcheck.runs.record import Calibration


def boilerplate_of(
    scores: Scores, images: Images, calibration: Calibration, ignore: Collection[str]
) -> list[str]:
    units = images.table.select("image_key", group=pl.Series(images.unit))
    return find_boilerplate(_rows(scores, calibration).join(units, on="image_key"), ignore)


def with_boilerplate(scores: Scores, calibration: Calibration, found: Sequence[str]) -> Scores:
    if not found:
        return scores
    named = pl.col("defects").list.concat(pl.lit(["boilerplate"]))
    defects = pl.when(is_boilerplate(_rows(scores, calibration), found)).then(named)
    return replace(
        scores, samples=scores.samples.with_columns(defects=defects.otherwise("defects"))
    )


def _rows(scores: Scores, calibration: Calibration) -> pl.DataFrame:
    return scores.samples.select(
        "image_key", "caption", fits=pl.col("score") >= calibration.caption
    )
