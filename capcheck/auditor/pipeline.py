"""An audit, from a dataset to its record and tables."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version

import polars as pl

from capcheck.auditor.evidence import verdicts
from capcheck.auditor.evidence.calibration import calibrate, check_alignment, shuffle
from capcheck.auditor.evidence.false_share import FalseShare, estimate_false_share
from capcheck.auditor.evidence.mentions import list_mentions
from capcheck.auditor.evidence.questioning import Panel
from capcheck.auditor.images import Images
from capcheck.auditor.model_roles import Models
from capcheck.auditor.notes import (
    notes_on_data,
    notes_on_models,
    notes_on_patterns,
    notes_on_turned_images,
)
from capcheck.auditor.patterns.confirm import confirm, shortlist, smallest_pattern
from capcheck.auditor.patterns.describe import describe, rank, summarize
from capcheck.auditor.patterns.extent import measure
from capcheck.auditor.patterns.image_map import lay_out, method_for
from capcheck.auditor.patterns.propose import SAMPLED_UNITS, propose
from capcheck.auditor.patterns.trial import Trial
from capcheck.auditor.scan.local_engine import scan
from capcheck.auditor.scan.scanner import Scanner
from capcheck.auditor.scan.scores import Scores
from capcheck.auditor.settings import Settings
from capcheck.core.errors import CapcheckError
from capcheck.datasets import Dataset, ReadOptions, open_dataset
from capcheck.detectors.salience import Salience
from capcheck.runs.record import ANSWERS, Calibration, Counts, DatasetRecord, Note, RunRecord

# The judge's budget: patterns take what they need of the first share, the estimate up to the
# second, and doubtful claims a little of whatever is left.
PATTERN_SHARE, ESTIMATE_SHARE, ROW_SHARE = 0.75, 0.25, 0.1


@dataclass
class Audit:
    """One audit in progress. `run` takes it through its steps."""

    dataset: Dataset
    models: Models
    settings: Settings
    patterns_only: bool = False
    """Skip the judge's other work. The planted benchmark scores nothing but patterns."""
    record: RunRecord = field(default_factory=RunRecord)
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)

    def run(self) -> None:
        scanner, profile = self.models.scanner(self.settings), self.models.profile
        with self._timing("scan"):  # steps 1 and 2: claims and scores
            scores = self._scan(scanner)
        with self._timing("calibrate"):  # step 3: flags
            salience = Salience(self.models.encoder, profile)
            images = Images(scores.samples, salience, self.dataset.read_image, self.settings.seed)
            calibration = self._calibrate(scores, images, scanner)
        with self._timing("map"):
            self._map(images)
        if self.record.alignment.status == "failed":
            results = verdicts.pass_nothing(scores)
        else:
            mentions = list_mentions(scores, images, calibration)
            panel = Panel(self.models.judge, images) if self.models.judge else None
            trials = self._find_patterns(scores, mentions, images, panel)  # steps 4 to 6
            mentions = verdicts.with_priors(mentions, trials)
            with self._timing("rows"):
                self._judge_rows(scores, mentions, images, panel)
            listed = [pattern.id for pattern in self.record.patterns]
            self.tables["answers"] = answers = panel.table(listed) if panel else ANSWERS.to_frame()
            results = verdicts.decide(scores, mentions, answers, trials, calibration, profile.judge)
        self._finish(results, images)

    def _scan(self, scanner: Scanner) -> Scores:
        fingerprints = self.dataset.fingerprints()
        if self.settings.engine == "ray":
            from capcheck.auditor.scan.ray_engine import scan_on_ray

            scores = scan_on_ray(self.dataset, scanner, self.settings)
        else:
            scores = scan(self.dataset, scanner)
        if scores.samples["score"].is_null().all():
            reasons = scores.samples["reason"].head(1).to_list() or ["it has no rows"]
            raise CapcheckError(
                f"No pair in the dataset could be scored. The first row's reason: {reasons[0]}. "
                "Run the command with --dry-run to see how the dataset is being read."
            )
        self.record.dataset = _describe_dataset(self.dataset, len(scores.samples), fingerprints)
        self.record.notes += [Note(code="dataset", text=text) for text in self.dataset.notes]
        self.record.notes += notes_on_turned_images(scores.samples)
        return scores

    def _calibrate(self, scores: Scores, images: Images, scanner: Scanner) -> Calibration:
        trusted = None
        if self.settings.trusted is not None:
            compared = self.settings.detector == "reference"
            column = self.dataset.options.reference_column if compared else None
            with open_dataset(self.settings.trusted, ReadOptions(reference_column=column)) as pairs:
                trusted = scan(pairs, scanner)
        shuffled = shuffle(scores, images, scanner)
        calibration = calibrate(scanner, shuffled, trusted).overridden(
            self.settings.caption_threshold, self.settings.claim_threshold
        )
        self.record.calibration = calibration
        self.record.alignment = check_alignment(shuffled, scores, calibration)
        return calibration

    def _map(self, images: Images) -> None:
        units = images.units[:SAMPLED_UNITS]
        x, y = lay_out(images.vectors[units], self.models.encoder.cache, self.settings.seed).T
        self.tables["map"] = images.table[units].with_columns(x=pl.Series(x), y=pl.Series(y))
        self.record.map_method = method_for(len(units))

    def _find_patterns(
        self, scores: Scores, mentions: pl.DataFrame, images: Images, panel: Panel | None
    ) -> list[Trial]:
        floor, errors = self.settings.floor, self.models.profile.judge
        if panel:
            self.record.smallest_pattern = smallest_pattern(len(images.units), floor, errors)
        with self._timing("propose"):
            points = self.tables["map"].select("x", "y").to_numpy()
            candidates, search = propose(mentions, images, _hints(scores), points, floor)
            if not (candidates and search):
                return []
            extents = measure(candidates, search, images, mentions)
            trials = shortlist([Trial.before(panel, extent, floor, errors) for extent in extents])
        if panel:
            budget = int(PATTERN_SHARE * self.settings.judge_budget)
            with self._timing("confirm"), panel.spending("Confirming patterns", budget):
                confirm(trials, panel)
        with self._timing("summarize"):
            pairs = [(trial, describe(trial)) for trial in rank(trials)]
            if self.models.summarizer:
                summarize(pairs, self.models.summarizer, search, scores, images)
        self.record.patterns = [pattern for _, pattern in pairs]
        return [trial for trial, _ in pairs]

    def _judge_rows(
        self, scores: Scores, mentions: pl.DataFrame, images: Images, panel: Panel | None
    ) -> None:
        estimate = FalseShare(None, "no judge was used")
        if panel and not self.patterns_only:
            budget, rows = self.settings.judge_budget, self.settings.row_budget
            with panel.spending("Estimating the false share", int(ESTIMATE_SHARE * budget)):
                estimate = estimate_false_share(scores, mentions, images, panel, self.settings.seed)
            if rows is None:
                rows = min(int(ROW_SHARE * budget), budget - panel.asked)
            with panel.spending("Checking doubtful claims", rows):
                verdicts.check_rows(mentions, panel, self.models.profile.judge)
        self.record.false_share = estimate.share
        if estimate.share is None:
            text = f"The share of false captions was not estimated: {estimate.why_not}."
            self.record.notes.append(Note(code="no_estimate", text=text))

    def _finish(self, results: Scores, images: Images) -> None:
        record = self.record
        self.tables |= {"samples": results.samples, "claims": results.claims}
        record.counts = Counts(rows=len(results.samples), **Counter(results.samples["status"]))
        record.complete = not record.dataset.problems
        record.version = version("capcheck")
        record.created = datetime.now(UTC).isoformat(timespec="milliseconds")
        record.settings = self.settings.stored()
        record.models = self.models.infos()
        record.notes[:0] = notes_on_data(record, results.samples, images)
        record.notes += [
            *notes_on_patterns(record, self.models.profile.judge),
            *notes_on_models(record),
        ]

    @contextmanager
    def _timing(self, step: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.record.timings[step] = round(time.perf_counter() - started, 3)


def _hints(scores: Scores) -> list[str]:
    """The features that the detector named most often."""
    hints = scores.samples["hints"].drop_nulls().explode().drop_nulls().str.to_lowercase()
    return hints.value_counts().sort("count", "hints", descending=[True, False])["hints"].to_list()


def _describe_dataset(dataset: Dataset, rows: int, fingerprints: dict[str, str]) -> DatasetRecord:
    options, whole = dataset.options, dataset.total_rows == rows
    return DatasetRecord(
        data=dataset.data,
        layout=dataset.layout,
        options=asdict(options),
        selection="all"
        if whole
        else "limit"
        if options.limit
        else "sample"
        if options.sample
        else "all",
        total_rows=dataset.total_rows,
        fingerprints=fingerprints,
        problems=dataset.problems,
    )
