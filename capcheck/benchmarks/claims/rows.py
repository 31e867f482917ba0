"""Labelled captions, and the mentions in them that the labels can decide."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

import polars as pl

from capcheck.auditor.settings import Settings
from capcheck.benchmarks.labels import Labels
from capcheck.benchmarks.measures import labelled_captions
from capcheck.benchmarks.symbal.wordings import ADDED, state
from capcheck.claims.kinds import columns
from capcheck.core.errors import CapcheckError
from capcheck.core.text import digest
from capcheck.datasets import ReadOptions, open_dataset

MENTIONS = pl.Schema(
    {"row": pl.Int64(), "name": pl.String(), "true": pl.Boolean(), "claim_id": pl.String()}
)


@dataclass(frozen=True)
class Row:
    photo: str
    image: bytes
    caption: str
    reference: str | None
    """Trusted words on the image: the column that was named, or else its other captions."""
    classes: frozenset[str]


def read_rows(
    path: str, options: ReadOptions, labels: Labels, size: int, settings: Settings
) -> list[Row]:
    """One caption of each image, in random order."""
    with open_dataset(path, options) as dataset:
        images = labelled_captions(dataset, labels)
        rows = []
        for image in sorted(images, key=lambda one: digest(settings.seed, images[one][0][0]))[
            :size
        ]:
            (caption, reference), *others = images[image]
            reference = reference or "\n".join(text for text, _ in others) or None
            photo, classes = PurePosixPath(image).name, labels.of(image) or frozenset()
            rows.append(Row(photo, dataset.read_image(image), caption, reference, classes))
    if settings.detector == "reference" and not any(row.reference for row in rows):
        raise CapcheckError(f"{path} has no trusted captions. Name them with --reference-column.")
    return rows


def joined(row: Row) -> Row:
    """All of an image's captions as one."""
    captions = [row.caption, *(row.reference or "").splitlines()]
    text = " ".join(f"{text.strip().rstrip('.')}." for text in captions if text.strip())
    return replace(row, caption=text)


def with_swapped_thing(row: Row, labels: Labels, rng: random.Random) -> Row:
    """One labelled thing gives way to an absent one, which half the time goes with the scene."""
    named = [word for _, word in labels.mentions(row.caption)]
    if not named or not (absent := absent_class(row, labels, rng, likely=rng.random() < 0.5)):
        return row
    start, end = rng.choice(named).span(1)
    return replace(row, caption=row.caption[:start] + absent[0] + row.caption[end:])


def with_added_mentions(row: Row, labels: Labels, rng: random.Random) -> Row:
    """The caption also names a labelled thing of any size, and half the time an absent one."""
    unsaid = sorted(row.classes - {name for name, _ in labels.mentions(row.caption)})
    names = rng.sample(unsaid, min(len(unsaid), 1))
    names += absent_class(row, labels, rng, likely=True) if rng.random() < 0.5 else []
    caption = row.caption
    for name in rng.sample(names, len(names)):
        caption = state(caption, name, rng.choice(ADDED))
    return replace(row, caption=caption)


def absent_class(row: Row, labels: Labels, rng: random.Random, likely: bool) -> list[str]:
    """A class that the image lacks, if there is one. A `likely` one often goes with what it has."""
    taken = row.classes | {name for name, _ in labels.mentions(row.caption)}
    company: Counter[str] = Counter()
    for scene in labels.objects.values():
        company.update(dict.fromkeys(scene - taken, len(scene & row.classes) ** 2))
    names = sorted(company)
    weights = [company[name] for name in names] if likely and company.total() else None
    return rng.choices(names, weights) if names else []


def list_mentions(rows: Sequence[Row], labels: Labels, claims: pl.DataFrame) -> pl.DataFrame:
    """Each class that a caption names, with the first claim that covers one of its words.

    `claims` are those of an audit of `rows` as pairs, whose ids are their indices.
    """
    things = claims.filter(columns.is_thing())
    by_row = things.select("sample_id", "claim_id", "start", "end", "concept").rows_by_key(
        "sample_id"
    )
    found: dict[tuple[int, str], str | None] = {}
    for index, row in enumerate(rows):
        for name, word in labels.mentions(row.caption):
            covering = (
                claim
                for claim, start, end, concept in by_row.get(str(index), [])
                if start < word.end() <= end and labels.class_of(concept) == name
            )
            found[index, name] = found.get((index, name)) or next(covering, None)
    return pl.DataFrame(
        [
            (index, name, name in rows[index].classes, claim)
            for (index, name), claim in found.items()
        ],
        MENTIONS,
        orient="row",
    )
