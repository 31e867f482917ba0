"""What is known of each trusted image: its captions, its labels and a reviewer's decisions."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import polars as pl
from PIL.Image import Image

from capcheck.calibrator.labels import LabelColumns, LabelFile
from capcheck.claims.extraction import Extractor, Reading, read_captions
from capcheck.claims.kinds import kind_of
from capcheck.core.errors import BadImage, CapcheckError
from capcheck.core.progress import track
from capcheck.core.text import digest
from capcheck.core.types import Claim, Picture
from capcheck.datasets import Dataset
from capcheck.datasets.images import picture_of
from capcheck.runs.folder import Run
from capcheck.runs.review import read_review

# Every image's vectors stay in memory, and more examples add little to a linear probe.
MOST_IMAGES, MOST_ROWS = 5000, 50_000


@dataclass
class Known:
    picture: Picture
    groups: set[str] = field(default_factory=set)
    """Its values in the column that is held out by."""
    captions: list[Reading] = field(default_factory=list)
    labels: dict[str, set[str]] = field(default_factory=dict)
    """By column, for the columns that say anything of it."""
    decided: list[tuple[Claim, bool]] = field(default_factory=list)
    """Claims that were reviewed, each with whether the image shows its concept."""


@dataclass
class Trusted:
    images: dict[str, Known] = field(default_factory=dict)
    """By the key of the image's bytes."""
    skipped: list[str] = field(default_factory=list)
    """Why each row that could not be used could not."""
    _unread: list[tuple[Known, str]] = field(default_factory=list)

    def add_dataset(
        self, dataset: Dataset, hold_out_by: str | None, labels: LabelFile | LabelColumns
    ) -> None:
        is_own = isinstance(labels, LabelColumns)
        has_captions = not (is_own and dataset.options.caption_column in labels.columns)
        with track("Reading", dataset.size_hint) as advance:
            for sample in dataset.samples():
                advance(1)
                listed = labels.of(sample)
                caption = sample.caption if has_captions and not sample.problem else None
                if not (caption or listed):
                    self.skipped.append(sample.problem or "no label")
                elif known := self._image(sample.read, partial(dataset.read_image, sample.image)):
                    self._unread += [(known, caption)] if caption else []
                    known.groups.update(filter(None, [dict(sample.groups).get(hold_out_by or "")]))
                    for name, found in listed:
                        known.labels.setdefault(name, set()).update(found)
        if dataset.problems:
            raise CapcheckError(f"Some of the data cannot be read: {dataset.problems[0]}")
        if isinstance(labels, LabelFile) and not any(one.labels for one in self.images.values()):
            raise CapcheckError(
                f"{labels.path} labels none of the dataset's images. Name each by its file's name."
            )

    def add_review(
        self, run: Run, path: str | os.PathLike[str], dataset: Dataset, hold_out_by: str | None
    ) -> None:
        """A caption that was decided true is trusted. A decided claim is an example either way."""
        review = read_review(path, run)
        true = set(run.samples.filter(review.says("sample", False))["id"])
        true -= set(run.claims.filter(review.says("claim", True))["sample_id"])
        false = review.says("claim", True)
        claims = (
            run.claims.filter(false | review.says("claim", False))
            .select("sample_id", "concept", "kind", "subject", "value", false=false)
            .rows_by_key("sample_id")
        )
        rows = run.samples.filter(pl.col("id").is_in([*true, *claims]))
        if rows.is_empty():
            raise CapcheckError(
                f"{path} decides on no claim, and finds no caption true. Leave it out, or decide "
                "some in the run's report."
            )
        for row in rows.iter_rows(named=True):
            read = partial(dataset.read_image, row["image"])
            if not (known := self._image(read, read)):
                continue
            if known.picture.key != row["image_key"]:
                raise CapcheckError(
                    f"The image {row['image']} has changed since {run.path} audited it, so its "
                    "review no longer holds. Restore it, or leave the review out."
                )
            groups = {one["column"]: one["value"] for one in row["groups"] or ()}
            if hold_out_by and hold_out_by not in groups:
                raise CapcheckError(
                    f"{run.path} does not know its rows' {hold_out_by}, so they cannot be held out "
                    f"by it. Use a review of an audit with --group-by {hold_out_by}."
                )
            known.groups.update(filter(None, [groups.get(hold_out_by)]))
            self._unread += [(known, row["caption"])] * (row["id"] in true)
            for *parts, is_false in claims.get(row["id"], ()):
                claim = Claim("", 0, 0, *parts)
                known.decided.append((claim, is_false == kind_of(claim.kind).denies))

    def read_captions(self, extractor: Extractor) -> None:
        """All at once, since a chat model takes them in batches."""
        readings = read_captions([caption for _, caption in self._unread], extractor)
        for (known, _), reading in zip(self._unread, readings, strict=True):
            known.captions.append(reading)

    def _image(self, read: Callable[[], bytes], again: Callable[[], bytes]) -> Known | None:
        """`again` reads it later, so that no image's bytes are kept."""
        try:
            key = digest(read())
        except BadImage as error:
            self.skipped.append(str(error))
            return None
        return self.images.setdefault(key, Known(Picture(key, partial(_load, again))))


def _load(read: Callable[[], bytes]) -> Image:
    return picture_of(read()).load()


def check_size(dataset: Dataset) -> None:
    images = set()
    for rows, sample in enumerate(dataset.samples(), 1):
        images.add(sample.image)
        if len(images) > MOST_IMAGES or rows > MOST_ROWS:
            raise CapcheckError(
                f"A calibration takes up to {MOST_IMAGES:,} images and {MOST_ROWS:,} captions, and "
                "this data has more. Add --sample 2000."
            )
