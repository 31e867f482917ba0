"""Scanning one part, with whatever an earlier audit left of it."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from itertools import accumulate
from pathlib import Path

from capcheck.auditor.model_roles import Models
from capcheck.auditor.scan.parts import Batches, Part, fingerprint_of, packed, unpacked, weight_of
from capcheck.auditor.scan.scanner import Scanner
from capcheck.auditor.scan.scores import Scores, join_scanned
from capcheck.auditor.scan.shelf import Shelf
from capcheck.auditor.settings import Settings
from capcheck.core.errors import BadImage
from capcheck.core.text import digest
from capcheck.core.types import Sample
from capcheck.datasets import Dataset
from capcheck.detectors.adapters import info_of


@dataclass(frozen=True)
class Slot:
    """The place of a part on the shelf."""

    name: str
    whole: bool
    """Whether its vectors are kept whole, in case the dataset turns out to be small."""


def method_of(models: Models, settings: Settings) -> str:
    """A name for all that decides a score on any hardware: code, models and settings."""
    root = Path(__file__).parents[2]
    files = sorted(
        file
        for package in ("auditor/scan", "claims", "detectors", "profiles")
        for file in (root / package).rglob("*")
        if file.suffix in (".py", ".txt")
    )
    infos = map(info_of, (models.encoder, models.detector))
    return digest(
        version("capcheck"),
        *(file.read_bytes() for file in files),
        *(f"{info.spec} {info.revision}" for info in infos),
        models.detector.name,
        models.profile.model_dump_json(),
        str(settings.extractor),
        *settings.ignore,
    )


def slot_of(dataset: Dataset, method: str, place: str, whole: bool) -> Slot:
    source = json.dumps([dataset.data, asdict(replace(dataset.options, seed=0))], default=str)
    return Slot(f"scanned/{digest(method, source, place, whole)}.zip", whole)


def scan_part(
    batches: Iterable[Sequence[Sample]],
    scanner: Scanner,
    settings: Settings,
    shelf: Shelf,
    slot: Slot,
) -> Part:
    """A batch is scored again unless its rows and its images' bytes are what they were."""
    earlier, known = unpacked(shelf.get(slot.name))
    starts = accumulate((rows for _, rows, _ in known), initial=0)
    usable = {mark: start for (mark, _, final), start in zip(known, starts, strict=False) if final}
    identity = digest(scanner.encoder.identity, scanner.detector.identity)
    pieces, reused = [], 0
    marks: Batches = []
    for batch in batches:
        held, images = zip(*map(_hold, batch), strict=True)
        mark = digest(identity, *map(row_mark, batch), *images)
        if mark in usable:
            piece = earlier.only(earlier.scores.samples.slice(usable[mark], len(batch)))
            reused += len(batch)
        else:
            piece = scanner.scan(held)
            scanner.encoder.cache.keep_to_cap()
        pieces.append(piece if slot.whole else piece.sketched())
        marks.append((mark, len(batch), _is_final(piece.scores, settings)))
    scanned = join_scanned(pieces)
    rows = len(scanned.scores.samples)
    if reused < rows or len(marks) != len(known):
        shelf.put(slot.name, packed(scanned, marks))
    return Part(slot.name, rows, fingerprint_of(marks), weight_of(scanned.scores), reused)


def row_mark(sample: Sample) -> str:
    fields = [sample.id, sample.image, sample.caption, sample.reference, sample.problem]
    return json.dumps([*fields, sample.groups])


def _hold(sample: Sample) -> tuple[Sample, str]:
    """Read the image once, so that its mark is of the very bytes that are scored."""
    if sample.problem or not (sample.caption or "").strip():
        return sample, ""
    try:
        data = sample.read()
    except BadImage as error:
        return replace(sample, problem=str(error)), str(error)
    return replace(sample, read=lambda: data), digest(data)


def _is_final(scores: Scores, settings: Settings) -> bool:
    """Nothing tells whether a user's own object has changed. A chat model that gave no answer
    deserves another try, and those that it gave are in the cache."""
    if settings.extractor or not isinstance(settings.detector, str):
        return False
    if settings.detector != "judge":
        return True
    if not isinstance(settings.judge, str):
        return False
    asked = scores.samples.drop_nulls("image_key")
    return not (asked["score"].has_nulls() or scores.claims["score"].has_nulls())
