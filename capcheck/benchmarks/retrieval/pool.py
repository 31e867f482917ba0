"""The images and captions to search among, from any dataset or from an SVO-Probes table."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from random import Random

from PIL.Image import Image

from capcheck.benchmarks.runner.rows import Photo, Row, read_rows
from capcheck.core.errors import BadImage, CapcheckError
from capcheck.core.progress import track
from capcheck.core.text import digest
from capcheck.core.types import Picture
from capcheck.datasets import Dataset
from capcheck.datasets.images import picture_of

_SVO_KINDS = {"subj_neg": "subject", "verb_neg": "verb", "obj_neg": "object"}
_IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ""}
_HEADER_BYTES = 2048


@dataclass(frozen=True)
class Probe:
    """A caption, an image that it describes, and one that it does not."""

    id: str
    caption: str
    positive: str
    negative: str
    kind: str


@dataclass
class Pool:
    pictures: dict[str, Picture] = field(default_factory=dict)
    pairs: set[tuple[str, str]] = field(default_factory=set)
    """Each annotated image, by name, and caption."""
    triplets: dict[str, list[str]] = field(default_factory=dict)
    """What is known of images that have no caption."""
    probes: list[Probe] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def drop(self, unreadable: Mapping[str, str]) -> None:
        """Leave out images, given with their reasons, and whatever depends on them."""
        for name in unreadable:
            del self.pictures[name]
        self.pairs = {pair for pair in self.pairs if pair[0] in self.pictures}
        self.probes = [p for p in self.probes if {p.positive, p.negative} <= self.pictures.keys()]
        if unreadable:
            name, reason = next(iter(unreadable.items()))
            self.notes.append(
                f"Unreadable images left out: {len(unreadable):,} ({name}: {reason})."
            )


def pool_of(dataset: Dataset, seed: int) -> Pool:
    """Copies of one image count as one, under the first one's name."""
    pool, skipped = Pool(), Counter[str]()
    names: dict[str, str] = {}
    by_content: dict[str, str] = {}
    with track("Reading the pool", dataset.size_hint) as advance:
        for sample in dataset.samples():
            advance(1)
            try:
                if sample.problem or not (caption := (sample.caption or "").strip()):
                    raise BadImage(sample.problem or "no caption")
                if sample.image not in names:
                    key = digest(sample.read())
                    name = names[sample.image] = by_content.setdefault(key, sample.image)
                    pool.pictures[name] = Picture(key, partial(_load, dataset, name))
            except BadImage as error:
                skipped[str(error)] += 1
            else:
                pool.pairs.add((names[sample.image], caption))
    pool.notes += [*dataset.notes, *dataset.problems]
    if skipped:
        reason = skipped.most_common(1)[0][0]
        pool.notes.append(f"Rows left out: {skipped.total():,} (most often: {reason}).")
    pool.probes = _random_probes(pool, seed)
    return pool


def _load(dataset: Dataset, name: str) -> Image:
    return picture_of(dataset.read_image(name)).load()


def _random_probes(pool: Pool, seed: int) -> list[Probe]:
    random, names, probes = Random(seed), sorted(pool.pictures), []
    for name, caption in sorted(pool.pairs):
        others = random.sample(names, min(len(names), 8))
        if negative := next((n for n in others if (n, caption) not in pool.pairs), None):
            probes.append(Probe(digest(name, caption)[:12], caption, name, negative, "random"))
    return probes


def is_svo(data: Sequence[str]) -> bool:
    if len(data) != 1 or not data[0].lower().endswith((".csv", ".tsv")):
        return False
    if not Path(data[0]).is_file():
        return False
    with Path(data[0]).open("rb") as file:
        return b"posimageid" in file.read(_HEADER_BYTES).translate(None, b"\0 _").lower()


def photos_by_id(folder: Path) -> dict[str, Photo]:
    files = sorted(file for file in folder.iterdir() if file.suffix.lower() in _IMAGE_SUFFIXES)
    return {file.stem: Photo(file.read_bytes) for file in files if file.is_file()}


def read_svo(file: Path, images: Path | None) -> Pool:
    """Many of the published URLs are dead, so a missing image is counted and is no error."""
    folder = images or file.parent / "images"
    photos = photos_by_id(folder) if folder.is_dir() else {}
    pool, missing = Pool(), set()
    for row in read_rows(file):
        probe = _probe(row)
        for name in (probe.positive, probe.negative):
            if name in photos:
                pool.pictures[name] = photos[name].picture
            else:
                missing.add(name)
        if probe.positive in photos:
            pool.pairs.add((probe.positive, probe.caption))
        if probe.negative in photos:
            pool.triplets.setdefault(probe.negative, []).extend(_triplets(row))
        if probe.positive in photos and probe.negative in photos:
            pool.probes.append(probe)
    if not pool.pairs:
        raise CapcheckError(
            f"None of the images of {file} is in {folder}. Download them, name each by its id "
            f"(such as {min(missing)}.jpg), and give their folder with --images."
        )
    if missing:
        pool.notes.append(f"Images that are not in {folder}, and are left out: {len(missing):,}.")
    return pool


def _probe(row: Row) -> Probe:
    kinds = [kind for column, kind in _SVO_KINDS.items() if row.flag(column)]
    if not kinds:
        raise row.error(f"one of {', '.join(_SVO_KINDS)} must be True.")
    positive, negative = (
        row.text(f"{side}_image_id").removesuffix(".0") for side in ("pos", "neg")
    )
    return Probe(row.place, row.text("sentence"), positive, negative, " and ".join(kinds))


def _triplets(row: Row) -> list[str]:
    """`neg_triplet` is "girl,sit,grass", or a Python-style list of such strings."""
    text = row.text("neg_triplet", "")
    listed = re.findall(r"""(['"])(.*?)\1""", text) if text.startswith("[") else [("", text)]
    return [" ".join(triplet.replace(",", " ").split()) for _, triplet in listed if triplet]
