"""Stage one: read each pair, extract its claims and score them."""

import math
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from capcheck.claims.parsing import parse_caption
from capcheck.core.errors import BadImage, CapcheckError
from capcheck.core.progress import track
from capcheck.core.types import Sample
from capcheck.datasets import Dataset
from capcheck.datasets.images import picture_of
from capcheck.detectors.encoder import EncoderDetector
from capcheck.detectors.protocols import Assessment, Detector, Item
from capcheck.models.encoder import Encoder
from capcheck.runs.folder import write_table
from capcheck.runs.record import CLAIMS, SAMPLES

DEFAULT_BATCH = 32
ROWS_PER_PART = 20_000

# The stored columns that the scan fills, and two that only stage two reads.
SCANNED_SAMPLES = pl.Schema(
    {name: kind for name, kind in SAMPLES.items() if name not in ("status", "patterns")}
    | {"reference": pl.String(), "hints": pl.List(pl.String)}
)
SCANNED_CLAIMS = pl.Schema(
    {name: kind for name, kind in CLAIMS.items() if name not in ("verdict", "patterns", "judge")}
)


@dataclass(frozen=True)
class Scores:
    """Raw scores. A row that could not be scored has a null score and a reason."""

    samples: pl.DataFrame
    claims: pl.DataFrame


@dataclass(frozen=True)
class Scanner:
    detector: Detector
    encoder: Encoder
    ignore: frozenset[str] = frozenset()

    def batches(self, samples: Iterable[Sample]) -> Iterator[list[Sample]]:
        stream = iter(samples)
        while batch := list(islice(stream, getattr(self.detector, "batch_size", DEFAULT_BATCH))):
            yield batch

    def score(self, samples: Sequence[Sample]) -> Scores:
        items: dict[int, Item] = {}
        results: dict[int, Assessment] = {}
        for index, sample in enumerate(samples):
            try:
                items[index] = self._item(sample)
            except (BadImage, _BadCaption) as error:
                results[index] = Assessment(None, reason=str(error))
        results.update(zip(items, self.assess(list(items.values())), strict=True))
        rows = []
        claims: list[dict[str, Any]] = []
        for index, sample in enumerate(samples):
            item, result = items.get(index), results[index]
            rows.append(_sample_row(sample, item, result))
            if item is not None:
                claims.extend(_claim_rows(sample, item, result))
        return Scores(_frame(rows, SCANNED_SAMPLES), _frame(claims, SCANNED_CLAIMS))

    def assess(self, items: Sequence[Item]) -> list[Assessment]:
        """The detector's results, checked, as it may be a user's own."""
        errors: dict[int, str] = {}
        if items and not isinstance(self.detector, EncoderDetector):
            # Stage two needs every image's vectors, and no detector should meet a bad image.
            errors = self.encoder.embed_images([item.picture for item in items]).errors
        good = [item for index, item in enumerate(items) if index not in errors]
        results = list(self.detector.assess(good)) if good else []
        if len(results) != len(good) or not all(isinstance(one, Assessment) for one in results):
            raise CapcheckError("A detector's assess() must return one Assessment for each item.")
        checked = map(_checked, good, results)
        return [
            Assessment(None, reason=errors[index]) if index in errors else next(checked)
            for index in range(len(items))
        ]

    def _item(self, sample: Sample) -> Item:
        if sample.problem or not sample.caption:
            raise _BadCaption(sample.problem or "empty caption")
        picture = picture_of(sample.read())
        parsed = parse_caption(sample.caption, self.ignore)
        if not parsed.sentences:
            raise _BadCaption("nothing to check: the caption says nothing that an image could show")
        return Item(picture, sample.caption, parsed, sample.reference)


class _BadCaption(Exception):
    pass


def scan(dataset: Dataset, scanner: Scanner) -> Scores:
    """Score a dataset in this process. Results wait on disk, so memory stays flat meanwhile."""
    with tempfile.TemporaryDirectory(prefix="capcheck-") as folder:
        parts: list[Path] = []
        held: list[Scores] = []
        rows = 0
        with track("Scanning", dataset.size_hint) as advance:
            for batch in scanner.batches(dataset.samples()):
                held.append(scanner.score(batch))
                advance(len(batch))
                if (rows := rows + len(batch)) >= ROWS_PER_PART:
                    parts.append(write_scores(join_scores(held), Path(folder, str(len(parts)))))
                    held, rows = [], 0
        return join_scores([*map(read_scores, parts), *held])


def join_scores(parts: Sequence[Scores]) -> Scores:
    return Scores(
        pl.concat([_frame([], SCANNED_SAMPLES), *(part.samples for part in parts)], rechunk=True),
        pl.concat([_frame([], SCANNED_CLAIMS), *(part.claims for part in parts)], rechunk=True),
    )


def write_scores(scores: Scores, folder: Path) -> Path:
    write_table(folder / "samples.parquet", scores.samples)
    write_table(folder / "claims.parquet", scores.claims)
    return folder


def read_scores(folder: Path) -> Scores:
    names = ("samples.parquet", "claims.parquet")
    return Scores(*(pl.read_parquet(folder / name, glob=False) for name in names))


def _checked(item: Item, result: Assessment) -> Assessment:
    count = len(item.parsed.claims)
    if {len(result.claim_scores), len(result.claim_reasons)} - {0, count}:
        raise CapcheckError(
            "A detector must give one score for each of item.parsed.claims, or none at all."
        )
    if _number(result.score) is None:
        return Assessment(None, reason=result.reason or "the detector gave no score")
    return result


def _number(score: float | None) -> float | None:
    return float(score) if score is not None and math.isfinite(score) else None


def _sample_row(sample: Sample, item: Item | None, result: Assessment) -> dict[str, Any]:
    return {
        "id": sample.id,
        "image": sample.image,
        "caption": sample.caption,
        "reason": result.reason,
        "score": _number(result.score),
        "image_key": item and item.picture.key,
        "style": item and item.parsed.style,
        "reference": sample.reference,
        "hints": list(result.hints) or None,
    }


def _claim_rows(sample: Sample, item: Item, result: Assessment) -> Iterator[dict[str, Any]]:
    for number, claim in enumerate(item.parsed.claims):
        spans = (span for span in item.parsed.sentences if span[0] <= claim.start < span[1])
        start, end = next(spans, (claim.start, claim.end))
        yield {
            "claim_id": f"{sample.id}#{number}",
            "sample_id": sample.id,
            "text": claim.text,
            "start": claim.start,
            "end": claim.end,
            "concept": claim.concept,
            "score": _number(result.claim_scores[number]) if len(result.claim_scores) else None,
            "kind": claim.kind,
            "subject": claim.subject,
            "sentence_start": start,
            "sentence_end": end,
            "reason": result.claim_reasons[number] if result.claim_reasons else None,
        }


def _frame(rows: list[dict[str, Any]], schema: pl.Schema) -> pl.DataFrame:
    return pl.DataFrame({name: [row[name] for row in rows] for name in schema}, schema=schema)
