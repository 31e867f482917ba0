"""The one defect that only the whole dataset shows."""

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from capcheck.auditor.images import Images
from capcheck.auditor.scan.scores import Scores
from capcheck.claims.defects import find_boilerplate
from capcheck.runs.record import Calibration


def with_boilerplate(
    scores: Scores, images: Images, calibration: Calibration, ignore: Collection[str]
) -> Scores:
    units = images.table.select("image_key", group=pl.Series(images.unit))
    rows = scores.samples.select(
        "image_key", "caption", fits=pl.col("score") >= calibration.caption
    ).join(units, on="image_key", how="left", maintain_order="left")
    named = pl.col("defects").list.concat(pl.lit(["boilerplate"]))
    defects = pl.when(find_boilerplate(rows, ignore)).then(named).otherwise("defects")
    return replace(scores, samples=scores.samples.with_columns(defects=defects))
