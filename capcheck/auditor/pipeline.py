"""An audit, from a dataset to its record and tables."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from importlib.metadata import version

import polars as pl

from capcheck.auditor.evidence import verdicts
from capcheck.auditor.evidence.boilerplate import with_boilerplate
from capcheck.auditor.evidence.calibration import (
    calibrate,
    check_alignment,
    on_one_scale,
    shuffle,
    with_scans_as_reports,
)
from capcheck.auditor.evidence.cascade import look_again
from capcheck.auditor.evidence.false_share import (
    FalseShares,
    draw_review_sample,
    estimate_false_shares,
)
from capcheck.auditor.evidence.fusion import Evidence
from capcheck.auditor.evidence.mentions import list_mentions
from capcheck.auditor.evidence.questioning import Panel
from capcheck.auditor.evidence.second_opinion import SecondOpinion
from capcheck.auditor.expected_time import announcing_time
from capcheck.auditor.grouping import describe_groups
from capcheck.auditor.images import Images
from capcheck.auditor.model_roles import Models
from capcheck.auditor.notes import (
    notes_on_data,
    notes_on_models,
    notes_on_patterns,
    notes_on_sight,
    notes_on_turned_images,
    notes_on_unchecked_kinds,
    notes_on_untested,
)
from capcheck.auditor.patterns.explain import explain, match_examples_to_verdicts
from capcheck.auditor.patterns.image_map import ImageMap
from capcheck.auditor.patterns.members import members_of, pattern_shifts
from capcheck.auditor.patterns.probe_witness import ProbeWitness
from capcheck.auditor.patterns.reference_witness import ReferenceWitness
from capcheck.auditor.patterns.search import PatternSearch
from capcheck.auditor.patterns.trial import FEWEST_ANSWERS, Trial
from capcheck.auditor.patterns.witnesses import EncoderWitness, JudgeWitness, Witness
from capcheck.auditor.scan.local_engine import scan
from capcheck.auditor.scan.scanner import Scanner
from capcheck.auditor.scan.scores import Scores
from capcheck.auditor.settings import Settings
from capcheck.core.errors import CapcheckError
from capcheck.datasets import Dataset, ReadOptions, open_dataset
from capcheck.detectors.encoder import EncoderSource
from capcheck.detectors.salience import Salience
from capcheck.runs.record import ANSWERS, Calibration, Counts, DatasetRecord, Note, RunRecord
from capcheck.runs.unchecked import unchecked_text_share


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
    evidence: Evidence | None = None
    on_scanned: Callable[[Callable[[], "Audit"]], None] | None = None
    """Is given a function that, whenever it is called, gives the results as they then stand."""
    _panel: Panel | None = None
    _opinion: SecondOpinion | None = None
    _trials: list[Trial] = field(default_factory=list)
    _shares: FalseShares | None = None

    def run(self) -> None:
        scanner = self.models.scanner(self.settings)
        with self._timing("scan"), announcing_time(self.dataset, self.models, self.settings):
            scores = self._scan(scanner)  # extract the claims, and observe them with the detector
        if scores.samples["score"].is_null().all():
            return self._finish(_only_broken(scores))
        with self._timing("calibrate"):
            salience = Salience(self.models.encoder, self.models.profile)
            images = Images(scores.samples, salience, self.dataset.read_image, self.settings.seed)
            if isinstance(scanner.detector, EncoderSource):
                scores = with_scans_as_reports(scores, images)
            calibration = self._calibrate(scores, images, scanner)
            scores = on_one_scale(scores, scanner.detector, calibration)
            alignment = self.record.alignment
            if alignment.status != "failed" and alignment.failed_styles:
                scores = verdicts.set_aside(scores, alignment.failed_styles)
                images = Images(
                    scores.samples, salience, self.dataset.read_image, self.settings.seed
                )
        if self.record.alignment.status == "failed":
            self._map(ImageMap(images, self.settings.seed))
            return self._finish(verdicts.pass_nothing(scores), images)
        scores = with_boilerplate(scores, images, calibration, self.settings.ignore)
        evidence = Evidence(scores, self.models.profile, calibration)
        if self.on_scanned:
            self.on_scanned(lambda: self._so_far(scores, evidence, images))
        with self._timing("look again"):  # dearer sources, where a claim is open
            self._look_again(evidence, images)
            opinion = self._opinion = self._try_judge(evidence, images)
        trials = self._trials = self._find_patterns(scores, evidence, images, opinion)
        with self._timing("rows"):
            if opinion and not self.patterns_only:
                opinion.ask_at_random()
                opinion.ask_about_open_claims()
            results = self._decide(scores, evidence, trials)
        return self._finish(results, images)

    def _so_far(self, scores: Scores, evidence: Evidence, images: Images) -> "Audit":
        """A copy that ends here, with no further question. The audit itself is left as it is."""
        twin = replace(self, record=self.record.model_copy(deep=True), tables=dict(self.tables))
        evidence = evidence.copy()
        if self._opinion:
            self._opinion.preview(evidence)
        twin._finish(twin._decide(scores, evidence, self._trials), images)
        return twin

    def _scan(self, scanner: Scanner) -> Scores:
        fingerprints = self.dataset.fingerprints()
        if self.settings.engine == "ray":
            from capcheck.auditor.scan.ray_engine import scan_on_ray

            scores = scan_on_ray(self.dataset, scanner, self.settings)
        else:
            scores = scan(self.dataset, scanner)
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
        self.record.alignment = check_alignment(shuffled, scores, calibration, scanner.detector)
        return calibration

    def _map(self, image_map: ImageMap) -> None:
        self.tables["map"], self.record.map_method = image_map.table, image_map.method

    def _look_again(self, evidence: Evidence, images: Images) -> None:
        most = self.settings.most_second_looks
        for source in [] if self.patterns_only else self.models.second_looks:
            look_again(evidence, source, images.by_key, most)
        self.record.calibration = evidence.calibration.model_copy(
            update={"fitted": evidence.fitted}
        )

    def _try_judge(self, evidence: Evidence, images: Images) -> SecondOpinion | None:
        """None if there is no judge whose answers can be used."""
        if self.models.judge is None:
            return None
        opinion = SecondOpinion(self.models.judge, images, evidence, self.settings)
        self._panel, self.record.judge_check = opinion.panel, opinion.check
        return None if opinion.check.status == "failed" else opinion

    def _witnesses(self, images: Images, opinion: SecondOpinion | None) -> list[Witness]:
        if self.settings.judge_detects:
            return [EncoderWitness(images)]
        if opinion and self.models.judge:
            return [JudgeWitness(self.models.judge, opinion.panel, self.models.profile)]
        return []

    def _add_witnesses(
        self,
        witnesses: list[Witness],
        mentions: pl.DataFrame,
        scores: Scores,
        evidence: Evidence,
        images: Images,
    ) -> pl.DataFrame:
        """For what no judge can be asked. Gives the mentions without what these will testify to."""
        heeded = bool(witnesses)
        if self.settings.detector != "reference" and scores.samples["reference"].count():
            witnesses.append(ReferenceWitness(scores.samples))
        if self.models.profile.sight is None:
            return mentions
        witnesses.append(probes := ProbeWitness(self.models, images, heeded))
        if probes.sees_all and len(images.units) >= FEWEST_ANSWERS:
            self.record.smallest_pattern = FEWEST_ANSWERS
        return probes.withhold(mentions, evidence.features())

    def _find_patterns(
        self, scores: Scores, evidence: Evidence, images: Images, opinion: SecondOpinion | None
    ) -> list[Trial]:
        witnesses, image_map = (
            self._witnesses(images, opinion),
            ImageMap(images, self.settings.seed),
        )
        if opinion and opinion.check.status == "ok" and len(images.units) >= FEWEST_ANSWERS:
            self.record.smallest_pattern = FEWEST_ANSWERS
        with self._timing("propose"):
            mentions = list_mentions(scores, images, evidence)
            mentions = self._add_witnesses(witnesses, mentions, scores, evidence, images)
            search = PatternSearch(mentions, images, _hints(scores), witnesses, self.settings.floor)
        with self._timing("confirm"), opinion.confirming() if opinion else nullcontext():
            findings = search.confirm(image_map)
            trials = [finding.trial for finding in findings]
            evidence.shifts = pattern_shifts(trials, evidence.claims())
        with self._timing("summarize"):
            self.record.notes += explain(findings, self.models.summarizer, scores)
        self._map(image_map)
        self.record.patterns = [finding.pattern for finding in findings]
        self.record.notes += notes_on_untested(search.untested)
        return trials

    def _decide(self, scores: Scores, evidence: Evidence, trials: list[Trial]) -> Scores:
        self.evidence, record, fused = evidence, self.record, evidence.claims()
        listed = [pattern.id for pattern in record.patterns]
        answers = self._panel.table(listed) if self._panel else ANSWERS.to_frame()
        self.tables["answers"] = answers
        results = verdicts.decide(scores, evidence, fused, members_of(trials))
        match_examples_to_verdicts(record.patterns, results)
        shares = estimate_false_shares(evidence, fused, scores.samples, answers)
        record.false_claim_share, record.false_share = shares.claims, shares.captions
        record.false_claim_share_after_repair = shares.after_repair
        record.review_sample = draw_review_sample(fused, results.samples, self.settings.seed)
        if not self.models.profile.sight:
            record.notes += notes_on_unchecked_kinds(results.claims, bool(self.models.judge))
        record.cuts, self._shares = evidence.profile.cuts, shares
        return results

    def _finish(self, results: Scores, images: Images | None = None) -> None:
        record = self.record
        self.tables |= vars(results)
        record.counts = Counts(rows=len(results.samples), **Counter(results.samples["status"]))
        record.unchecked_text_share = unchecked_text_share(results.samples)
        describe_groups(record, results, self._shares, self.dataset.options.caption_columns)
        record.complete = not record.dataset.problems
        record.version = version("capcheck")
        record.created = datetime.now(UTC).isoformat(timespec="milliseconds")
        record.settings = self.settings.stored()
        record.models = self.models.infos()
        record.notes[:0] = notes_on_data(record, results.samples, images) if images else ()
        record.notes += [
            *notes_on_patterns(record),
            *notes_on_models(record),
            *notes_on_sight(self.models, self.settings, results.claims),
        ]

    @contextmanager
    def _timing(self, step: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.record.timings[step] = round(time.perf_counter() - started, 3)


def _only_broken(scores: Scores) -> Scores:
    """With no pair scored, broken captions are all that there can be to report."""
    results = verdicts.pass_nothing(scores)
    if "flagged" not in results.samples["status"]:
        reasons = scores.samples["reason"].head(1).to_list() or ["it has no rows"]
        raise CapcheckError(
            f"No pair in the dataset could be scored. The first row's reason: {reasons[0]}. "
            "Run the command with --dry-run to see how the dataset is being read."
        )
    return results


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
