"""Real captions against object labels: mentions, captions, patterns and the estimate."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import polars as pl

from capcheck.auditor.evidence.mentions import evidence
from capcheck.auditor.evidence.verdicts import judge_evidence
from capcheck.auditor.model_roles import Models, load_models
from capcheck.auditor.pipeline import Audit
from capcheck.auditor.settings import Settings
from capcheck.benchmarks import measures
from capcheck.benchmarks.labels import Labels
from capcheck.benchmarks.measures import audit_pairs, bootstrap, percent, separation, share
from capcheck.benchmarks.saving import save_results
from capcheck.claims.kinds import columns, kind_of
from capcheck.core.errors import CapcheckError
from capcheck.core.progress import say, track
from capcheck.core.text import digest
from capcheck.core.types import Picture
from capcheck.datasets import ReadOptions, open_dataset
from capcheck.datasets.images import picture_of
from capcheck.detectors.protocols import Question
from capcheck.detectors.salience import prompt
from capcheck.models.cache import Cache
from capcheck.reports.tables import Table

SHUFFLED_SHARES = (0.1, 0.6)
MOSTLY_FALSE = 0.25
NOTES = (
    "A mention is one class in one caption, and is false if the labels lack that class. Labels "
    "miss small objects and cover few classes; human captions show how much of that is noise.",
    "Brackets hold 95% intervals. Those of an AUROC come from resampling captions.",
)
COLUMNS = {
    "AUROC for false mentions": [
        "Mentions",
        "Extracted",
        "False",
        "Claim",
        "Its raw cosine",
        "Sentence",
        "Whole caption",
    ],
    "With the judge, on a random sample": ["Mentions", "Detector", "Judge", "Both"],
    "Verdicts on mentions": ["False ones unsupported", "True ones unsupported"],
    "Captions": [
        "AUROC, weakest claim",
        "AUROC, whole caption",
        "Flagged",
        "False by labels",
        "Estimate",
    ],
    "Confirmed patterns": ["Claim", "Trigger", "Rows", "False rate", "False by labels"],
    "Patterns about labelled classes": ["At least 25% false", "Interval covers the labels' value"],
    "Shuffled captions": ["Share shuffled", "Shuffled ones caught", "Others flagged"],
}


@dataclass(frozen=True)
class Row:
    image: bytes
    caption: str
    reference: str | None
    classes: frozenset[str]


@dataclass(frozen=True)
class Plan:
    size: int
    judged: int
    shuffled: bool


def run_claims(
    data: Sequence[str],
    options: ReadOptions,
    labels: Labels,
    plan: Plan,
    settings: Settings,
    out: Path,
) -> list[Table]:
    found: dict[str, list[list[Any]]] = {title: [] for title in COLUMNS}
    datasets = [
        (Path(path).name, _read(path, options, labels, plan.size, settings)) for path in data
    ]
    with Cache() as cache:
        models = load_models(settings, cache)
        for name, rows in datasets:
            say(f"Auditing {name}")
            for title, lines in _measure(rows, labels, plan, models, settings).items():
                found[title] += [[name, *line] for line in lines]
    tables = [
        Table(title, ["Captions", *COLUMNS[title]], rows) for title, rows in found.items() if rows
    ]
    save_results(out, "Claims against labels", NOTES, tables, {"plan": vars(plan)}, models.infos())
    return tables


def _read(
    path: str, options: ReadOptions, labels: Labels, size: int, settings: Settings
) -> list[Row]:
    """One caption of each image, in random order. Its other captions can serve as its reference."""
    with open_dataset(path, options) as dataset:
        images = measures.labelled_captions(dataset, labels)
        rows = []
        for image in sorted(images, key=lambda name: digest(settings.seed, images[name][0][0]))[
            :size
        ]:
            (caption, reference), *others = images[image]
            reference = reference or "\n".join(text for text, _ in others) or None
            rows.append(
                Row(dataset.read_image(image), caption, reference, labels.of(image) or frozenset())
            )
    if settings.detector == "reference" and not any(row.reference for row in rows):
        raise CapcheckError(f"{path} has no trusted captions. Name them with --reference-column.")
    return rows


def _measure(
    rows: list[Row], labels: Labels, plan: Plan, models: Models, settings: Settings
) -> dict[str, list[list[Any]]]:
    audit = audit_pairs(((row.image, row.caption, row.reference) for row in rows), models, settings)
    pictures = [picture_of(row.image) for row in rows]
    every = _mentions(rows, labels, audit.tables["claims"])
    mentions = every.drop_nulls("score")
    if mentions.is_empty():
        raise CapcheckError(
            "No scored caption names a labelled class. Check --labels and --synonyms."
        )
    whole = models.encoder.embed_images(pictures).whole
    where = mentions["row"].to_numpy()

    def cosines(texts: Sequence[str], images: np.ndarray) -> np.ndarray:
        return (models.encoder.embed_texts(texts) * images).sum(axis=1)

    whole_scores = cosines([row.caption for row in rows], whole)
    mentions = mentions.with_columns(
        raw=cosines([prompt(name, models.profile) for name in mentions["concept"]], whole[where]),
        sentence=cosines(mentions["sentence"].to_list(), whole[where]),
        caption=whole_scores[where],
    )
    unsupported = [mentions.filter(true=true)["verdict"] == "unsupported" for true in (False, True)]
    counts = [len(every), len(mentions), int((~mentions["true"]).sum())]
    patterns, summary = _patterns(audit, rows, labels)
    lines = [
        [[*counts, *(_auroc(mentions, by) for by in ("score", "raw", "sentence", "caption"))]],
        _with_judge(mentions, pictures, plan.judged, models, audit),
        [[share(part.to_list()) for part in unsupported]],
        [_captions(mentions, every, audit)],
        patterns,
        summary,
        [_shuffled(rows, part, models, settings) for part in SHUFFLED_SHARES if plan.shuffled],
    ]
    return dict(zip(COLUMNS, lines, strict=True))


def _mentions(rows: Sequence[Row], labels: Labels, claims: pl.DataFrame) -> pl.DataFrame:
    """Each class that a caption names, with the first claim that covers one of its words."""
    by_row = claims.filter(columns.is_thing()).rows_by_key("row", named=True)
    found: dict[tuple[int, str], dict[str, Any]] = {}
    for index, row in enumerate(rows):
        for name, word in labels.mentions(row.caption):
            mention = found.setdefault((index, name), {"row": index, "true": name in row.classes})
            for claim in by_row.get(index, []):
                covers = claim["start"] < word.end() <= claim["end"]
                if covers and "score" not in mention and labels.class_of(claim["concept"]) == name:
                    mention |= {key: claim[key] for key in ("score", "concept", "verdict")}
                    mention["sentence"] = row.caption[
                        claim["sentence_start"] : claim["sentence_end"]
                    ]
    kinds = {
        "row": int,
        "true": bool,
        "score": float,
        "concept": str,
        "verdict": str,
        "sentence": str,
    }
    return pl.DataFrame(list(found.values()), schema=kinds)


def _auroc(table: pl.DataFrame, column: str) -> str | None:
    parts = table.select("row", column, "true").partition_by("row", include_key=False)
    return bootstrap([part.to_numpy().astype(float) for part in parts], separation)


def _with_judge(
    mentions: pl.DataFrame, pictures: Sequence[Picture], count: int, models: Models, audit: Audit
) -> list[list[Any]]:
    if not (count and models.judge and audit.record.calibration):
        return []
    sample = mentions.filter(pl.col("row") <= mentions["row"].head(count).max())
    truths: list[float | None] = []
    with track("Asking the judge", len(sample)) as advance:
        for part in sample.iter_slices(32):
            asked = [
                Question(pictures[row], name) for row, name in part.select("row", "concept").rows()
            ]
            truths += [answer.probability for answer in models.judge.judge.answer(asked)]
            advance(len(part))
    both = evidence(pl.col("score"), audit.record.calibration) + judge_evidence(
        pl.col("judge"), models.profile.judge
    )
    sample = sample.with_columns(judge=pl.Series(truths, dtype=pl.Float64)).drop_nulls("judge")
    sample = sample.with_columns(both=-both)
    return [[len(sample), *(_auroc(sample, column) for column in ("score", "judge", "both"))]]


def _captions(mentions: pl.DataFrame, every: pl.DataFrame, audit: Audit) -> list[Any]:
    weakest = mentions.group_by("row", maintain_order=True).agg(
        pl.col("score", "caption").min(), pl.col("true").all()
    )
    samples, false = audit.tables["samples"], set(every.filter(true=False)["row"])
    estimate = audit.record.false_share
    return [
        _auroc(weakest, "score"),
        _auroc(weakest, "caption"),
        share((samples["status"] == "flagged").to_list()),
        share([row in false for row in samples["row"]]),
        percent(estimate) if estimate else None,
    ]


def _patterns(
    audit: Audit, rows: Sequence[Row], labels: Labels
) -> tuple[list[list[Any]], list[list[Any]]]:
    lines, real, covered = [], [], []
    for pattern in audit.record.patterns:
        if pattern.status != "confirmed" or not (rate := pattern.false_rate):
            continue
        truth = None
        if kind_of(pattern.kind).is_thing and (name := labels.class_of(pattern.claim)):
            truth = fmean(
                name not in rows[row].classes for row in measures.rows_of(audit, pattern.id)
            )
            real.append(truth >= MOSTLY_FALSE)
            covered.append(rate.low <= truth <= rate.high)
        lines.append([pattern.claim, pattern.trigger, pattern.rows, percent(rate), truth])
    return lines, [[share(real), share(covered)]] if real else []


def _shuffled(rows: Sequence[Row], part: float, models: Models, settings: Settings) -> list[Any]:
    """With no judge: a caption of the wrong image is the detector's to catch."""
    moved = random.Random(settings.seed).sample(range(len(rows)), round(part * len(rows)))
    source = dict(zip(moved, moved[1:] + moved[:1], strict=True))
    pairs = (
        (row.image, rows[source.get(i, i)].caption, row.reference) for i, row in enumerate(rows)
    )
    audit = audit_pairs(pairs, replace(models, judge=None, summarizer=None), settings)
    flagged = (audit.tables["samples"]["status"] == "flagged").to_list()
    others = [hit for index, hit in enumerate(flagged) if index not in source]
    return [f"{part:.0%}", share([flagged[index] for index in moved]), share(others)]
