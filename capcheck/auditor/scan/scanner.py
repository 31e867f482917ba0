"""Stage one: read each pair, extract its claims and score them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import polars as pl

from capcheck.auditor.scan.scores import SCANNED_CLAIMS, SCANNED_SAMPLES, Scores
from capcheck.claims.extraction import Extractor, RuleExtractor
from capcheck.core.errors import BadImage
from capcheck.core.types import Sample
from capcheck.datasets.images import picture_of
from capcheck.detectors.protocols import Assessment, Item
from capcheck.detectors.source import SCORE, Observation, Source, assessments
from capcheck.models.encoder import Encoder
from capcheck.runs.record import OBSERVATIONS

NOTHING_TO_CHECK = "nothing to check: the caption says nothing that an image could show"


@dataclass(frozen=True)
class Scanner:
    detector: Source
    encoder: Encoder
    extractor: Extractor = field(default_factory=RuleExtractor)

    def batches(self, samples: Iterable[Sample]) -> Iterator[list[Sample]]:
        stream = iter(samples)
        while batch := list(islice(stream, self.detector.batch_size or Source.batch_size)):
            yield batch

    def score(self, samples: Sequence[Sample]) -> Scores:
        items, problems = self._items(samples)
        results = {index: Assessment(None, reason=why) for index, why in problems.items()}
        checked, ids = list(items.values()), [samples[index].id for index in items]
        seen = list(self._observe(checked))
        results.update(zip(items, assessments(checked, seen), strict=True))
        measures = [
            (_claim_id(ids[one.item], one.claim), self.detector.name, one.measure, one.value)
            for one in seen
            if one.claim is not None and one.measure != SCORE
        ]
        rows = []
        claims: list[dict[str, Any]] = []
        for index, sample in enumerate(samples):
            item, result = items.get(index), results[index]
            rows.append(_sample_row(sample, item, result))
            if item is not None:
                claims.extend(_claim_rows(sample, item, result))
        return Scores(
            _frame(rows, SCANNED_SAMPLES),
            _frame(claims, SCANNED_CLAIMS),
            pl.DataFrame(measures, OBSERVATIONS, orient="row"),
        )

    def assess(self, items: Sequence[Item]) -> list[Assessment]:
        return assessments(items, self._observe(items))

    def _observe(self, items: Sequence[Item]) -> Iterator[Observation]:
        errors: dict[int, str] = {}
        if items and not self.detector.encodes_images:
            # Stage two needs every image's vectors, and no detector should meet a bad image.
            errors = self.encoder.embed_images([item.picture for item in items]).errors
        yield from (Observation(index, None, SCORE, None, why) for index, why in errors.items())
        if good := [index for index in range(len(items)) if index not in errors]:
            for one in self.detector.observe([items[index] for index in good]):
                yield one._replace(item=good[one.item]) if errors else one

    def _items(self, samples: Sequence[Sample]) -> tuple[dict[int, Item], dict[int, str]]:
        """By index: the pairs that can be checked, and what is wrong with the others."""
        items, problems, pictures = {}, {}, {}
        for index, sample in enumerate(samples):
            if sample.problem or not sample.caption:
                problems[index] = sample.problem or "empty caption"
                continue
            try:
                pictures[index] = picture_of(sample.read())
            except BadImage as error:
                problems[index] = str(error)
        captions = [samples[index].caption or "" for index in pictures]
        extracted = self.extractor.extract(captions)
        for index, caption, parsed in zip(pictures, captions, extracted, strict=True):
            if parsed.sentences:
                items[index] = Item(pictures[index], caption, parsed, samples[index].reference)
            else:
                problems[index] = NOTHING_TO_CHECK
        return items, problems


def _claim_id(sample: str, number: int) -> str:
    return f"{sample}#{number}"


def _sample_row(sample: Sample, item: Item | None, result: Assessment) -> dict[str, Any]:
    return {
        "id": sample.id,
        "image": sample.image,
        "caption": sample.caption,
        "reason": result.reason,
        "score": result.score,
        "image_key": item and item.picture.key,
        "style": item and item.parsed.style,
        "reference": sample.reference,
        "turned": item and item.picture.turned,
        "hints": list(result.hints) or None,
    }


def _claim_rows(sample: Sample, item: Item, result: Assessment) -> Iterator[dict[str, Any]]:
    for number, claim in enumerate(item.parsed.claims):
        start, end = item.parsed.sentence_of(claim)
        yield {
            "claim_id": _claim_id(sample.id, number),
            "sample_id": sample.id,
            "text": claim.text,
            "start": claim.start,
            "end": claim.end,
            "concept": claim.concept,
            "score": result.claim_scores[number] if result.claim_scores else None,
            "kind": claim.kind,
            "subject": claim.subject,
            "value": claim.value,
            "sentence_start": start,
            "sentence_end": end,
            "reason": result.claim_reasons[number] if result.claim_reasons else None,
        }


def _frame(rows: list[dict[str, Any]], schema: pl.Schema) -> pl.DataFrame:
    return pl.DataFrame({name: [row[name] for row in rows] for name in schema}, schema=schema)
