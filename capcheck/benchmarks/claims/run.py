"""Real captions against object labels: mentions, captions, patterns and the estimate."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import polars as pl

from capcheck.auditor.evidence.cascade import observe
from capcheck.auditor.model_roles import Models, load_models
from capcheck.auditor.pipeline import Audit
from capcheck.auditor.settings import Settings
from capcheck.benchmarks import measures
from capcheck.benchmarks.claims import figures, marked
from capcheck.benchmarks.claims.figures import auroc_of
from capcheck.benchmarks.claims.fitting import Observed, observe_all
from capcheck.benchmarks.claims.rows import Row, read_rows, with_added_mentions
from capcheck.benchmarks.labels import Labels
from capcheck.benchmarks.measures import audit_pairs, percent, share
from capcheck.benchmarks.saving import save_results
from capcheck.claims.kinds import kind_of
from capcheck.core.errors import CapcheckError
from capcheck.core.progress import say
from capcheck.core.text import digest
from capcheck.datasets import ReadOptions
from capcheck.datasets.images import picture_of
from capcheck.detectors.salience import prompt
from capcheck.models.cache import Cache
from capcheck.reports.tables import Table
from capcheck.runs.writing import save_run, writing_run

FOLDS = 2
SHUFFLED_SHARES = (0.1, 0.6)
MOSTLY_FALSE = 0.25
NOTES = (
    "A mention is one class in one caption, and is false if the labels lack that class. Labels "
    "miss small objects and cover few classes; human captions show how much of that is noise.",
    "Brackets hold 95% intervals. Those of an AUROC come from resampling captions.",
)
MARKED = "Captions with marked errors"
COLUMNS = {
    "Probabilities": ["AUROC", "Calibration error", "Mean probability", "False by labels"],
    "Verdicts on mentions": [
        "False ones unsupported",
        "True ones unsupported",
        "Precision",
        "Uncertain",
        "False among the supported",
    ],
    "After repair": ["False mentions left", "True mentions kept"],
    "By the object's size": [
        "Share of the image",
        "AUROC",
        "Calibration error",
        "True ones unsupported",
        "Precision",
        "True mentions kept",
    ],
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
    "Captions": [
        "AUROC, weakest claim",
        "AUROC, whole caption",
        "Flagged",
        "False by labels",
        "Estimate",
        "Estimate for claims",
    ],
    "Confirmed patterns": ["Claim", "Trigger", "Rows", "False rate", "False by labels"],
    "Patterns about labelled classes": ["At least 25% false", "Interval covers the labels' value"],
    "Shuffled captions": ["Share shuffled", "Shuffled ones caught", "Others flagged"],
    MARKED: marked.COLUMNS,
}


@dataclass(frozen=True)
class Plan:
    size: int
    judged: int
    shuffled: bool
    held_out: bool = False
    fit_photos: int = 0
    fit_with: Sequence[str] = ()
    add_mentions: bool = False
    marked: Sequence[Path] = ()


def run_claims(
    data: Sequence[str],
    options: ReadOptions,
    labels: Labels,
    plan: Plan,
    settings: Settings,
    out: Path,
) -> list[Table]:
    if plan.held_out and len({*data, *plan.fit_with}) < 2:
        raise CapcheckError("--held-out needs the captions of two captioners or more.")
    datasets = {path: read_rows(path, options, labels, plan.size, settings) for path in data}
    if plan.add_mentions:
        rng = random.Random(settings.seed)
        for rows in datasets.values():
            rows[:] = [with_added_mentions(row, labels, rng) for row in rows]
    spans = {path.name: marked.read_marked(path) for path in plan.marked}
    found: dict[str, list[list[Any]]] = {title: [] for title in COLUMNS}
    with Cache() as cache:
        models, observed = load_models(settings, cache), None
        if plan.held_out:
            more = {
                one: read_rows(one, options, labels, plan.size, settings) for one in plan.fit_with
            }
            observed = observe_all(datasets | more, labels, models, settings, plan.fit_photos)
        for number, (path, rows) in enumerate(datasets.items(), 1):
            say(f"Auditing {(name := Path(path).name)}")
            folds = _held_out(path, observed, models, settings) if observed else [models]
            bench = _Bench(
                rows, labels, plan, settings, out / "runs" / f"{number}-{Path(path).stem}"
            )
            for title, lines in bench.measure(folds).items():
                found[title] += [[name, *line] for line in lines]
        for name, captions in spans.items():
            say(f"Auditing {name}")
            found[MARKED].append([name, *marked.measure_marked(captions, models, settings)])
    tables = [
        Table(title, ["Captions", *COLUMNS[title]], rows) for title, rows in found.items() if rows
    ]
    details = {"plan": vars(replace(plan, marked=())) | {"marked": list(spans)}}
    save_results(out, "Claims against labels", NOTES, tables, details, models.infos())
    return tables


def _fold(photo: str, folds: int) -> int:
    return int(digest(photo), 16) % folds


def _held_out(
    captioner: str, observed: Observed, models: Models, settings: Settings
) -> list[Models]:
    """For each fold of the photos, a fit to the other captioners' captions of the other photos."""
    photos = observed.claims["photo"].unique()
    fold = pl.col("photo").replace_strict({photo: _fold(photo, FOLDS) for photo in photos})
    others = pl.col("captioner") != captioner
    return [models.under(observed.fit(others & (fold != own)), settings) for own in range(FOLDS)]


@dataclass(frozen=True)
class _Bench:
    rows: list[Row]
    labels: Labels
    plan: Plan
    settings: Settings
    folder: Path

    def measure(self, folds: Sequence[Models]) -> Mapping[str, list[list[Any]]]:
        """Each fold audits all rows and is scored on its own. The last gives the patterns."""
        parts, statuses = [], []
        for fold, models in enumerate(folds):
            pairs = ((row.image, row.caption, row.reference) for row in self.rows)
            audit = audit_pairs(pairs, models, self.settings)
            with writing_run(self.folder):
                run = save_run(self.folder, audit.record, audit.tables)
            own = [at for at, row in enumerate(self.rows) if _fold(row.photo, len(folds)) == fold]
            parts.append(
                figures.outcomes(self.rows, self.labels, run).filter(pl.col("row").is_in(own))
            )
            statuses += run.samples["status"].gather(own).to_list()
        every = pl.concat(parts).sort("row", maintain_order=True)
        if (mentions := every.drop_nulls(["score", "p_false"])).is_empty():
            raise CapcheckError(
                "No scored caption names a labelled class. Check --labels and --synonyms."
            )
        mentions = self._with_cosines(mentions, models)
        counts = [len(every), len(mentions), int((~mentions["true"]).sum())]
        scores = [auroc_of(mentions, by) for by in ("score", "raw", "sentence", "caption")]
        lines = [
            [figures.probabilities(mentions)],
            [figures.verdicts(every)],
            [figures.after_repair(every)],
            figures.by_size(every),
            [[*counts, *scores]],
            self._with_judge(mentions, models, audit),
            [self._captions(mentions, every, statuses, audit)],
            *_patterns(audit, self.rows, self.labels),
            [
                _shuffled(self.rows, part, models, self.settings)
                for part in SHUFFLED_SHARES
                if self.plan.shuffled
            ],
        ]
        return dict(zip(COLUMNS, lines, strict=False))

    def _with_cosines(self, mentions: pl.DataFrame, models: Models) -> pl.DataFrame:
        """What plainer uses of the encoder would give."""
        whole = models.encoder.embed_images([picture_of(row.image) for row in self.rows]).whole
        images = whole[mentions["row"].to_numpy()]
        spans = mentions.select("row", "sentence_start", "sentence_end").rows()

        def cosines(texts: Sequence[str]) -> np.ndarray:
            return (models.encoder.embed_texts(texts) * images).sum(axis=1)

        return mentions.with_columns(
            raw=cosines([prompt(name, models.profile) for name in mentions["concept"]]),
            sentence=cosines([self.rows[row].caption[start:end] for row, start, end in spans]),
            caption=cosines([self.rows[row].caption for row, _, _ in spans]),
        )

    def _with_judge(self, mentions: pl.DataFrame, models: Models, audit: Audit) -> list[list[Any]]:
        judge, evidence = models.judge, audit.evidence
        if not (self.plan.judged and judge and evidence):
            return []
        last = mentions["row"].head(self.plan.judged).max()
        sample = mentions.filter(pl.col("row") <= last).select("claim_id", "row", "true")
        alone = evidence.claims(without=[judge.name]).join(sample, on="claim_id")
        pictures = {one.key: one for one in (picture_of(row.image) for row in self.rows)}
        seen = observe(judge, alone, list(pictures), lambda keys: [pictures[key] for key in keys])
        evidence.add(judge.name, seen, judge.trust)
        both = evidence.claims().join(sample, on="claim_id")
        true = -pl.col("p_false")
        return [
            [len(both), auroc_of(alone, true), auroc_of(both, judge.name), auroc_of(both, true)]
        ]

    def _captions(
        self, mentions: pl.DataFrame, every: pl.DataFrame, statuses: list[str], audit: Audit
    ) -> list[Any]:
        weakest = mentions.group_by("row", maintain_order=True).agg(
            -pl.col("p_false").max(), pl.col("caption").min(), pl.col("true").all()
        )
        false = set(every.filter(true=False)["row"])
        estimates = audit.record.false_share, audit.record.false_claim_share
        return [
            auroc_of(weakest, "p_false"),
            auroc_of(weakest, "caption"),
            share([status == "flagged" for status in statuses]),
            share([row in false for row in range(len(self.rows))]),
            *(percent(estimate) if estimate else None for estimate in estimates),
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
