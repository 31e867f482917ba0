"""Stage one: read each pair, extract its claims and score them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import polars as pl
import pyarrow as pa

from capcheck.auditor.scan import vectors
from capcheck.auditor.scan.scores import SCANNED_CLAIMS, SCANNED_SAMPLES, Scanned, Scores
from capcheck.claims.clauses import split_clauses
from capcheck.claims.extraction import Extractor, Reading, RuleExtractor, read_captions
from capcheck.core.errors import BadImage
from capcheck.core.types import Picture, Sample, Span
from capcheck.datasets.images import picture_of
from capcheck.detectors.protocols import Assessment, Item
from capcheck.detectors.source import SCORE, Observation, Source, assessments
from capcheck.models.encoder import Encoder
from capcheck.runs.record import OBSERVATIONS

NOTHING_TO_CHECK = "nothing to check: the caption says nothing that an image could show"
ONLY_SUBJECT = "only a trigger word: the caption names its subject and nothing else"
EMPTY = "empty caption"


@dataclass(frozen=True)
class Scanner:
    detector: Source
    encoder: Encoder
    extractor: Extractor = field(default_factory=RuleExtractor)

    def batches(self, samples: Iterable[Sample]) -> Iterator[list[Sample]]:
        stream = iter(samples)
        size = max(self.detector.batch_size or Source.batch_size or 1, self.extractor.batch_size)
        while batch := list(islice(stream, size)):
            yield batch

    def scan(self, samples: Sequence[Sample]) -> Scanned:
        scores, pictures = self._score(samples)
        if not pictures:
            return Scanned(scores, vectors.NONE)
        views = self.encoder.embed_images(pictures).views
        return Scanned(scores, vectors.whole([picture.key for picture in pictures], views))

    def score(self, samples: Sequence[Sample]) -> Scores:
        return self._score(samples)[0]

    def _score(self, samples: Sequence[Sample]) -> tuple[Scores, list[Picture]]:
        """With the pictures that got a score."""
        readings = read_captions([sample.caption or "" for sample in samples], self.extractor)
        pictures, problems = _pictures(samples, readings)
        items = {
            index: Item(
                picture, readings[index].text, readings[index].parsed, samples[index].reference
            )
            for index, picture in pictures.items()
            if index not in problems
        }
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
        for index, (sample, reading) in enumerate(zip(samples, readings, strict=True)):
            rows.append(_sample_row(sample, reading, pictures.get(index), results[index]))
            if index in items:
                claims.extend(_claim_rows(sample, reading, results[index]))
        scores = Scores(
            _frame(rows, SCANNED_SAMPLES),
            _frame(claims, SCANNED_CLAIMS),
            pl.DataFrame(measures, OBSERVATIONS, orient="row"),
        )
        scored = (one.picture for index, one in items.items() if results[index].score is not None)
        return scores, list(dict.fromkeys(scored))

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


def _pictures(
    samples: Sequence[Sample], readings: Sequence[Reading]
) -> tuple[dict[int, Picture], dict[int, str]]:
    """By index: the pictures, and what is wrong with the pairs that cannot be checked."""
    pictures, problems = {}, {}
    for index, (sample, reading) in enumerate(zip(samples, readings, strict=True)):
        if sample.problem or not (reading.text or reading.defects):
            problems[index] = sample.problem or EMPTY
            continue
        try:
            picture = picture_of(sample.read())
            if reading.parsed.style == "subject":
                picture.load()  # An export keeps such a row, and no model is going to see it.
        except BadImage as error:
            problems[index] = str(error)
        else:
            pictures[index] = picture
            if not reading.parsed.sentences:
                is_subject = reading.parsed.style == "subject"
                problems[index] = ONLY_SUBJECT if is_subject else NOTHING_TO_CHECK
            elif reading.parsed.problem:
                problems[index] = reading.parsed.problem
    return pictures, problems


def _claim_id(sample: str, number: int) -> str:
    return f"{sample}#{number}"


def _sample_row(
    sample: Sample, reading: Reading, picture: Picture | None, result: Assessment
) -> dict[str, Any]:
    offset, sentences, style = reading.offset, reading.parsed.sentences, reading.parsed.style
    parts = sentences or ([(0, len(reading.text))] if reading.text else [])
    clauses = (split_clauses(reading.text, sentence) for sentence in sentences)

    def stored(spans: Iterable[Span]) -> list[dict[str, int]]:
        return [{"start": offset + start, "end": offset + end} for start, end in spans]

    return {
        "id": sample.id,
        "image": sample.image,
        "caption": sample.caption,
        "reason": result.reason,
        "score": result.score,
        "image_key": picture and picture.key,
        "style": style if picture and (sentences or style == "subject") else None,
        "defects": list(reading.defects),
        "unchecked": stored(parts),
        "clauses": stored(span for own in clauses if len(own) > 1 for span in own),
        "unread": stored(reading.parsed.unread),
        "groups": [{"column": column, "value": value} for column, value in sample.groups],
        "reference": sample.reference,
        "turned": picture and picture.turned,
        "hints": list(result.hints) or None,
        "offset": offset,
    }


def _claim_rows(sample: Sample, reading: Reading, result: Assessment) -> Iterator[dict[str, Any]]:
    offset = reading.offset
    for number, claim in enumerate(reading.parsed.claims):
        start, end = reading.parsed.sentence_of(claim)
        yield {
            "claim_id": _claim_id(sample.id, number),
            "sample_id": sample.id,
            "text": claim.text,
            "start": offset + claim.start,
            "end": offset + claim.end,
            "concept": claim.concept,
            "score": result.claim_scores[number] if result.claim_scores else None,
            "kind": claim.kind,
            "subject": claim.subject,
            "value": claim.value,
            "sentence_start": offset + start,
            "sentence_end": offset + end,
            "reason": result.claim_reasons[number] if result.claim_reasons else None,
        }


def _frame(rows: list[dict[str, Any]], schema: pl.Schema) -> pl.DataFrame:
    """Arrow builds lists of structs several times as fast as polars."""
    return pl.DataFrame(pa.Table.from_pylist(rows, schema.to_arrow()), schema)
