"""An audit, from a dataset to its record and tables."""

import math
import secrets
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import chain

import numpy as np
import polars as pl

from capcheck.auditor.conclusions import conclude, totals_of
from capcheck.auditor.evidence import verdicts
from capcheck.auditor.evidence.boilerplate import boilerplate_of, with_boilerplate
from capcheck.auditor.evidence.calibration import (
    KnownScans,
    calibrate,
    check_alignment,
    on_one_scale,
    shuffle,
)
from capcheck.auditor.evidence.cascade import look_again
from capcheck.auditor.evidence.false_share import misfit_of, share_totals
from capcheck.auditor.evidence.fusion import Evidence
from capcheck.auditor.evidence.mentions import list_mentions
from capcheck.auditor.evidence.questioning import Panel
from capcheck.auditor.evidence.second_opinion import SecondOpinion
from capcheck.auditor.expected_time import announcing_time
from capcheck.auditor.images import Images
from capcheck.auditor.model_roles import Models
from capcheck.auditor.notes import (
    notes_on_data,
    notes_on_models,
    notes_on_patterns,
    notes_on_sample,
    notes_on_sight,
    notes_on_turned_images,
    notes_on_unchecked_kinds,
    notes_on_untested,
)
from capcheck.auditor.patterns.explain import explain
from capcheck.auditor.patterns.image_map import ImageMap
from capcheck.auditor.patterns.members import Members, Rule, members_table, shifts_table
from capcheck.auditor.patterns.probe_witness import ProbeWitness
from capcheck.auditor.patterns.reference_witness import ReferenceWitness
from capcheck.auditor.patterns.search import PatternSearch
from capcheck.auditor.patterns.trial import FEWEST_ANSWERS
from capcheck.auditor.patterns.witnesses import EncoderWitness, JudgeWitness, Witness
from capcheck.auditor.ruling import DECIDED, Ruling, decide_chunk, taken_off
from capcheck.auditor.sampling import Draw, draw_sample
from capcheck.auditor.scan import parts
from capcheck.auditor.scan.engine import Bench, Engine
from capcheck.auditor.scan.local_engine import scan
from capcheck.auditor.scan.opening import open_engine
from capcheck.auditor.scan.parts import Chunk, Part
from capcheck.auditor.scan.scanner import Scanner
from capcheck.auditor.scan.scores import Scanned, Scores, join_scanned, join_scores
from capcheck.auditor.scan.shelf import Shelf
from capcheck.auditor.scan.vectors import whole_by_key
from capcheck.auditor.settings import Settings
from capcheck.auditor.totals import Totals
from capcheck.core.progress import say, track
from capcheck.datasets import Dataset, ReadOptions, open_dataset
from capcheck.detectors.encoder import EncoderSource
from capcheck.detectors.salience import Salience
from capcheck.runs.record import Calibration, DatasetRecord, Note, RunRecord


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
    in_memory: bool = False
    """Hold the whole dataset, however large. Otherwise a large one's rows are in `streamed`."""
    streamed: dict[str, Iterable[pl.DataFrame]] = field(default_factory=dict)
    """Tables that are read from the shelf, once, a chunk at a time."""
    _draw: Draw | None = None
    _panel: Panel | None = None
    _opinion: SecondOpinion | None = None
    _members: list[Members] = field(default_factory=list)

    def run(self, shelf: Shelf | None = None) -> None:
        """Parts wait on the `shelf`, or else in memory."""
        bench, ruling = Bench(self.models, self.dataset, shelf or Shelf()), Ruling(self.settings)
        with open_engine(bench, self.settings) as engine:
            with self._timing("scan"), announcing_time(self.dataset, self.models, self.settings):
                scanned = self._scan(
                    engine
                )  # extract the claims, and observe them with the detector
            chunks = list(parts.chunks_of(scanned, self._chunk_size))
            if len(chunks) > 1:
                with self._timing("sample"):
                    sample, self._draw = draw_sample(scanned, chunks, engine, self.settings.seed)
            else:
                sample = join_scanned([chunk.read(bench.shelf) for chunk in chunks])
            with self.models.encoder.knowing(whole_by_key(sample.vectors)):
                results, totals, images = self._learn(sample, ruling)
            if self._draw:
                with self._timing("apply"):
                    results, totals = self._apply(ruling, self._draw, chunks, engine, bench.shelf)
        self._finish(results, totals, ruling, images)

    def _learn(self, sample: Scanned, ruling: Ruling) -> tuple[Scores, Totals, Images | None]:
        """Stage two on the rows that are in memory. What it learns goes into the `ruling`."""
        scores, scanner = sample.scores, self.models.scanner(self.settings)
        if scores.samples["score"].is_null().all():
            return *self._pass_nothing(scores, ruling), None
        with self._timing("calibrate"):
            images = self._images(scores, sample.vectors, ruling)
            if isinstance(scanner.detector, EncoderSource):
                ruling.scans = KnownScans.among(scores, images)
                scores = ruling.scans.as_reports(scores, images) if ruling.scans else scores
            calibration = ruling.calibration = self._calibrate(scores, images, scanner)
            scores = on_one_scale(scores, scanner.detector, calibration)
            alignment = self.record.alignment
            if alignment.status != "failed" and alignment.failed_styles:
                ruling.set_aside = alignment.failed_styles
                scores = verdicts.set_aside(scores, ruling.set_aside)
                images = self._images(scores, sample.vectors, ruling)
        if alignment.status == "failed":
            self._map(ImageMap(images, self.settings.seed))
            return *self._pass_nothing(scores, ruling, images), images
        ruling.boilerplate = boilerplate_of(scores, images, calibration, self.settings.ignore)
        scores = with_boilerplate(scores, calibration, ruling.boilerplate)
        evidence = Evidence(scores, self.models.profile, calibration)
        if self.on_scanned:
            self.on_scanned(lambda: self._so_far(scores, evidence, images, ruling))
        with self._timing("look again"):  # dearer sources, where a claim is open
            self._look_again(evidence, images)
            opinion = self._opinion = self._try_judge(evidence, images)
        ruling.rules = self._find_patterns(scores, evidence, images, opinion)
        with self._timing("rows"):
            if opinion and not self.patterns_only:
                opinion.ask_at_random()
                opinion.ask_about_open_claims()
            return *self._decide(scores, evidence, images, ruling), images

    def _apply(
        self, ruling: Ruling, draw: Draw, chunks: list[Chunk], engine: Engine, shelf: Shelf
    ) -> tuple[Scores, Totals]:
        """Decide every row. Gives the results of the sample's, and the totals of all."""
        if self._opinion and self.settings.row_budget and not self.settings.judge_detects:
            ruling.judge_check = self._opinion.check
        rows, folder = sum(chunk.rows for chunk in chunks), f"decided/{secrets.token_hex(8)}"
        work = partial(decide_chunk, ruling, draw, rows, folder)
        sampled, totals = [], Totals({})
        with track("Deciding every row", rows) as advance:
            for chunk, one in zip(
                chunks, engine.map(work, chunks, bool(ruling.judge_check)), strict=True
            ):
                sampled.append(one.sampled)
                totals += one.totals
                advance(chunk.rows)
        self.streamed = {name: taken_off(shelf, folder, chunks, name) for name in DECIDED}
        self.streamed["answers"] = chain([ruling.answers], self.streamed["answers"])
        results = join_scores(sampled)
        return results.only(draw(results.samples)), totals

    def _so_far(
        self, scores: Scores, evidence: Evidence, images: Images, ruling: Ruling
    ) -> "Audit":
        """A copy that ends here, with no further question. The audit itself is left as it is."""
        twin = replace(self, record=self.record.model_copy(deep=True), tables=dict(self.tables))
        evidence, ruling = evidence.copy(), replace(ruling)
        if self._opinion:
            self._opinion.preview(evidence)
        twin._finish(*twin._decide(scores, evidence, images, ruling), ruling, images)
        if self._draw:
            twin.record.dataset.selection = "sample"
        return twin

    @property
    def _chunk_size(self) -> int:
        return sys.maxsize if self.in_memory else parts.ROWS_PER_CHUNK

    @property
    def _own_settings(self) -> Settings:
        """Beyond the sample's fixed budgets, a large dataset is questioned chunk by chunk."""
        by_chunk = self._draw and self.settings.row_budget
        return replace(self.settings, row_budget=None) if by_chunk else self.settings

    def _scan(self, engine: Engine) -> list[Part]:
        fingerprints = self.dataset.fingerprints()
        scanned = engine.scan(self._chunk_size)
        rows = sum(part.rows for part in scanned)
        if reused := sum(part.reused for part in scanned):
            say(f"{reused:,} of {rows:,} rows were already scanned, and have not changed.")
        self.record.dataset = _describe_dataset(self.dataset, rows, fingerprints)
        self.record.notes += [Note(code="dataset", text=text) for text in self.dataset.notes]
        return scanned

    def _images(self, scores: Scores, records: np.ndarray, ruling: Ruling) -> Images:
        salience, seed = Salience(self.models.encoder, self.models.profile), self.settings.seed
        images = Images(scores.samples, records, salience, self.dataset.read_image, seed)
        images.find_scale()
        ruling.profile = images.profile
        return images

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
        most = self._own_settings.most_second_looks
        for source in [] if self.patterns_only else self.models.second_looks:
            look_again(evidence, source, images.by_key, most)
        self.record.calibration = evidence.calibration.model_copy(
            update={"fitted": evidence.fitted}
        )

    def _try_judge(self, evidence: Evidence, images: Images) -> SecondOpinion | None:
        """None if there is no judge whose answers can be used."""
        if self.models.judge is None:
            return None
        opinion = SecondOpinion(self.models.judge, images, evidence, self._own_settings)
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
            self.record.smallest_pattern = self._smallest_pattern
        return probes.withhold(mentions, evidence.features())

    def _find_patterns(
        self, scores: Scores, evidence: Evidence, images: Images, opinion: SecondOpinion | None
    ) -> list[Rule]:
        witnesses, image_map = (
            self._witnesses(images, opinion),
            ImageMap(images, self.settings.seed),
        )
        if opinion and opinion.check.status == "ok" and len(images.units) >= FEWEST_ANSWERS:
            self.record.smallest_pattern = self._smallest_pattern
        with self._timing("propose"):
            mentions = list_mentions(scores, images, evidence)
            mentions = self._add_witnesses(witnesses, mentions, scores, evidence, images)
            search = PatternSearch(mentions, images, _hints(scores), witnesses, self.settings.floor)
        with self._timing("confirm"), opinion.confirming() if opinion else nullcontext():
            findings = search.confirm(image_map)
            claims = evidence.claims()
            self._members = [Members.of(finding.trial, claims) for finding in findings]
            evidence.shifts = shifts_table(self._members)
        with self._timing("summarize"):
            self.record.notes += explain(findings, self.models.summarizer, scores)
        self._map(image_map)
        self.record.patterns = [finding.pattern for finding in findings]
        self.record.notes += notes_on_untested(search.untested)
        pairs = zip(findings, self._members, strict=True) if self._draw else ()
        return [Rule.of(finding, members.shift, mentions) for finding, members in pairs]

    @property
    def _smallest_pattern(self) -> int:
        return math.ceil(FEWEST_ANSWERS / (self._draw.share if self._draw else 1))

    def _decide(
        self, scores: Scores, evidence: Evidence, images: Images, ruling: Ruling
    ) -> tuple[Scores, Totals]:
        self.evidence, fused, self.record.cuts = evidence, evidence.claims(), evidence.profile.cuts
        if self._panel:
            ruling.answers = self._panel.table([pattern.id for pattern in self.record.patterns])
        self.tables["answers"] = ruling.answers
        ruling.evidence = evidence.about(join_scores([]))
        ruling.misfit = misfit_of(evidence, fused, scores.samples, ruling.answers)
        results = verdicts.decide(scores, evidence, fused, members_table(self._members))
        shares = share_totals(evidence, fused, scores.samples, ruling.misfit)
        return results, totals_of(results, ruling.calibration, ruling.misfit, images) + shares

    def _pass_nothing(
        self, scores: Scores, ruling: Ruling, images: Images | None = None
    ) -> tuple[Scores, Totals]:
        results = verdicts.pass_nothing(scores)
        return results, totals_of(results, ruling.calibration, ruling.misfit, images)

    def _finish(
        self, results: Scores, totals: Totals, ruling: Ruling, images: Images | None
    ) -> None:
        """`results` are those of the sample, and `totals` those of all the rows."""
        record = self.record
        self.tables |= vars(results)
        columns = self.dataset.options.caption_columns
        conclude(record, results, totals, ruling.misfit, columns, self.settings.seed)
        record.settings, record.models = self.settings.stored(), self.models.infos()
        record.notes[:0] = notes_on_data(record, totals, images) if images else ()
        record.notes += notes_on_turned_images(totals)
        if self._draw:
            record.notes += notes_on_sample(record, totals, len(results.samples), self._draw.share)
        if ruling.misfit and not self.models.profile.sight:
            record.notes += notes_on_unchecked_kinds(totals, bool(self.models.judge))
        record.notes += [
            *notes_on_patterns(record),
            *notes_on_models(record),
            *notes_on_sight(self.models, self.settings, totals),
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
