"""The map of the images: where each lies, and what to mark it with."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import reduce
from typing import Any

import polars as pl

from capcheck.core.findings import Pattern
from capcheck.reports.page import readable, stored_size
from capcheck.reports.selection import shown_points
from capcheck.reports.words import shorten
from capcheck.runs.folder import Run
from capcheck.runs.spill import compact

# More shapes and colours than this cannot be told apart.
MOST_SERIES = 5
# Fewer images form no groups, and leave a large empty chart.
FEWEST_POINTS = 20
WIDTH, HEIGHT, MARGIN = 1000, 520, 16
# Shared by the images whose rows did not fit in the caption browser.
CAPTIONS_BYTES = 400_000
LABEL_BYTES = 80
# The first has the most to show.
STATUSES = ("flagged", "unscored", "passed")


@dataclass(frozen=True)
class ImageMap:
    method: str
    series: list[Pattern]
    points: list[dict[str, Any]]
    """A point's `groups` are the indices of all its `series`, or else its one status."""
    width: int = WIDTH
    height: int = HEIGHT


def image_map(run: Run, browsed: Collection[str]) -> ImageMap | None:
    """`browsed` holds the keys of the images whose captions the page has already."""
    placed = shown_points(run).select("image_key", x=_spread("x", WIDTH), y=_spread("y", HEIGHT))
    if len(placed) < FEWEST_POINTS:
        return None
    # Without a judge nothing can be confirmed, and suspicions are all that there is to show.
    standing = [pattern for pattern in run.patterns if pattern.status != "dismissed"]
    series = (run.confirmed if "judge" in run.record.models else standing)[:MOST_SERIES]
    own = pl.col("image_key").is_in(placed["image_key"].implode())
    columns = ["image_key", "id", "caption", "status", "patterns"]
    tables = run.slices("samples", *columns, _rank(series), where=own)
    described = reduce(
        lambda a, b: _by_image(pl.concat([a, b])), map(_by_image, map(compact, tables))
    )
    if described.is_empty():
        return None
    images = placed.join(described, on="image_key")
    room = CAPTIONS_BYTES // max(1, sum(key not in browsed for key in images["image_key"]))
    points = []
    # The later a mark is drawn, the less can cover it.
    for image in images.sort("rank", "image_key", descending=True).iter_rows(named=True):
        groups = [index for index, pattern in enumerate(series) if pattern.id in image["patterns"]]
        point = {"key": image["image_key"], "x": image["x"], "y": image["y"]}
        point["groups"] = groups or [image["status"]]
        if image["image_key"] not in browsed:
            point["label"] = _fitted(image["id"], LABEL_BYTES)
            point["caption"] = _fitted(image["caption"] or "", room - stored_size(point["label"]))
        points.append(point)
    return ImageMap(run.map_method, series, points)


def _by_image(samples: pl.DataFrame) -> pl.DataFrame:
    """For each image, the patterns of all its rows, and the row that has the most to show."""
    patterns = pl.col("patterns").explode().unique()
    ordered = samples.sort("rank", maintain_order=True)
    return ordered.group_by("image_key").agg(
        pl.first("id", "caption", "status"), patterns, pl.first("rank")
    )


def _rank(series: list[Pattern]) -> pl.Expr:
    members = [pl.col("patterns").list.contains(pattern.id) for pattern in series]
    members += [pl.col("status") == status for status in STATUSES]
    rank = pl.coalesce(pl.when(member).then(index) for index, member in enumerate(members))
    return rank.alias("rank")


def _spread(axis: str, length: int) -> pl.Expr:
    values = pl.col(axis)
    share = ((values - values.min()) / (values.max() - values.min())).fill_nan(0.5)
    return (MARGIN + share * (length - 2 * MARGIN)).round().cast(pl.Int32)


def _fitted(text: str, most_bytes: int) -> str:
    text = readable(shorten(text, most_bytes))
    while (size := stored_size(text)) > most_bytes:
        text = shorten(text, len(text) * most_bytes // size)
    return text
