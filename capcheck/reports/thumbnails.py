"""The pictures that a run keeps, so that its pages can be built without the dataset."""

import io
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import polars as pl

from capcheck.core.errors import BadImage, CapcheckError
from capcheck.core.files import write_atomic
from capcheck.core.progress import track
from capcheck.core.text import digest
from capcheck.datasets.images import decode_image
from capcheck.reports import pictures
from capcheck.reports.selection import drawn_rows, shown_points, shown_rows
from capcheck.runs.folder import THUMBNAILS, Run
from capcheck.runs.parts import random_answers, select
from capcheck.runs.review import among

SCHEMA = pl.Schema({"image_key": pl.String(), "webp": pl.Binary()})
# Base64 adds a third, so these take at most 11.6 MB of the page.
ROW_BYTES = 6_800_000
MAP_BYTES = 1_900_000
# The first patterns' galleries are what everyone looks at, so they stay sharp in any run. So does
# the random sample, on which the reviewed shares rest.
LEADING_ROWS = 40
# A map's thumbnail only has to show what kind of scene it is.
LARGEST_MAP_BYTES = 3_000
# A hosted judge may be asked about far more claims than anyone will look at.
MOST_JUDGED = 2_000
READERS = 4


class Thumbnails:
    """Makes each picture once, however many pages an audit writes."""

    def __init__(self, read_image: Callable[[str], bytes]) -> None:
        self._read_image = read_image
        self._made: dict[str, tuple[int, bytes]] = {}

    def of(self, run: Run, any_size: bool = False) -> dict[str, bytes]:
        """By image key. With `any_size`, one that was made to another size will do."""

        def make(job: tuple[Any, ...]) -> tuple[int, bytes] | None:
            key, _, most_bytes = job
            if (made := self._made.get(key)) and (any_size or made[0] == most_bytes):
                return made
            webp = _thumbnail(self._read_image, *job)
            return (most_bytes, webp) if webp else None

        jobs, wanted = _jobs(run), {}
        with ThreadPoolExecutor(READERS) as pool, track("Making thumbnails", len(jobs)) as advance:
            for (key, _, _), made in zip(jobs, pool.map(make, jobs), strict=True):
                advance(1)
                if made:
                    wanted[key] = made
        self._made = wanted
        return {key: webp for key, (_, webp) in wanted.items()}

    def save(self, run: Run) -> None:
        file = io.BytesIO()
        pl.DataFrame(list(self.of(run).items()), schema=SCHEMA, orient="row").write_parquet(file)
        write_atomic(run.path / THUMBNAILS, file.getvalue())


def save_thumbnails(run: Run, read_image: Callable[[str], bytes]) -> None:
    Thumbnails(read_image).save(run)


def _jobs(run: Run) -> list[tuple[Any, ...]]:
    """Key, image and most bytes for the page's rows, the judge's random sample and the map."""
    rows = _distinct(shown_rows(run))
    judged = _images_of(run, random_answers(run), rows).head(MOST_JUDGED)
    large = pl.concat([rows, judged])
    points = _images_of(run, shown_points(run), large)
    sharp = len(drawn_rows(run)) + LEADING_ROWS
    left = ROW_BYTES - sharp * pictures.LARGEST_BYTES
    row_bytes = min(pictures.LARGEST_BYTES, left // max(len(rows) - sharp, 1))
    map_bytes = min(LARGEST_MAP_BYTES, MAP_BYTES // max(len(points), 1))
    jobs = [(*row, pictures.LARGEST_BYTES) for row in large.head(sharp).rows()]
    jobs += [(*row, row_bytes) for row in large.slice(sharp).rows()]
    jobs += [(*row, map_bytes) for row in points.rows()]
    return jobs


def load_thumbnails(run: Run) -> dict[str, bytes]:
    """WebP pictures by image key. Empty if the audit kept none."""
    path = run.path / THUMBNAILS
    if not path.exists():
        return {}
    try:
        return dict(pl.read_parquet(path, glob=False).select(SCHEMA.names()).iter_rows())
    except (OSError, pl.exceptions.PolarsError) as error:
        raise CapcheckError(
            f"{path} is damaged. Run the audit again to rebuild it, or add --no-images."
        ) from error


def _distinct(samples: pl.DataFrame) -> pl.DataFrame:
    readable = samples.select("image_key", "image").drop_nulls()
    return readable.unique("image_key", keep="first", maintain_order=True)


def _images_of(run: Run, table: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    samples = select(run, "samples", among("id", table["sample_id"]), "image_key", "image")
    return _distinct(samples).join(known, on="image_key", how="anti").sort("image_key")


def _thumbnail(
    read_image: Callable[[str], bytes], key: str, image: str, most_bytes: int
) -> bytes | None:
    try:
        data = read_image(image)
        # A file that changed after it was scored must not stand as evidence for that score.
        if digest(data) != key:
            return None
        return pictures.encode(decode_image(data, pictures.side_for(most_bytes)), most_bytes)
    except BadImage:
        return None
