"""Stage two on the rows that are in memory: all of a small dataset, or a large one's sample."""

import copy
import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from capcheck.auditor.conclusions import totals_of
from capcheck.auditor.evidence import verdicts
from capcheck.auditor.evidence.boilerplate import boilerplate_of, with_boilerplate
from capcheck.auditor.evidence.calibration import (
    REPORT,
    KnownScans,
    calibrate,
    check_alignment,
    checks_reports,
    on_one_scale,
    shuffle,
)
from capcheck.auditor.evidence.cascade import look_again
from capcheck.auditor.evidence.false_share import misfit_of, share_totals
from capcheck.auditor.evidence.fusion import Evidence
from capcheck.auditor.evidence.mentions import list_mentions
from capcheck.auditor.evidence.questioning import Panel
from capcheck.auditor.evidence.second_opinion import SecondOpinion
from capcheck.auditor.images import Images
from capcheck.auditor.model_roles import Models
from capcheck.auditor.notes import (
    notes_on_untested,
)
from capcheck.auditor.patterns.explain import explain
from capcheck.auditor.patterns.image_map import ImageMap
from capcheck.auditor.patterns.members import Members, Rule, members_table, shifts_table
from capcheck.auditor.patterns.probe_witness import ProbeWitness
from capcheck.auditor.patterns.reference_witness import ReferenceWitness
from capcheck.auditor.patterns.search import PatternSearch
from capcheck.auditor.patterns.third_opinion import ThirdOpinion
from capcheck.auditor.patterns.trial import FEWEST_ANSWERS
from capcheck.auditor.patterns.witnesses import EncoderWitness, JudgeWitness, Witness
from capcheck.auditor.ruling import Ruling
from capcheck.auditor.sampling import Draw
from capcheck.auditor.scan.engine import Site
from capcheck.auditor.scan.local_engine import scan
from capcheck.auditor.scan.scanner import Scanner
from capcheck.auditor.scan.scores import Scanned, Scores, join_scores
from capcheck.auditor.settings import SECOND_LOOK_IMAGES, Settings
from capcheck.auditor.timing import timing
from capcheck.auditor.totals import Totals
from capcheck.datasets import ReadOptions, open_dataset
from capcheck.detectors.encoder import EncoderSource
from capcheck.detectors.finder import Finder
from capcheck.detectors.salience import Salience
from capcheck.runs.record import MAP, Calibration, RunRecord


@dataclass
class Study:
    """It fills in the `record`, and the `ruling` by which other rows can be decided."""

    site: Site
    settings: Settings
    record: RunRecord
    draw: Draw | None = None
    """What drew its rows. A sample gets only the fixed budgets, and leaves the `row_budget`."""
    patterns_only: bool = False
    ruling: Ruling = field(default_factory=Ruling)
    map: pl.DataFrame = field(default_factory=MAP.to_frame)
    images: Images | None = None
    evidence: Evidence | None = None
    opinion: SecondOpinion | None = None
    """None if there is no judge whose answers can be used."""
    _scores: Scores = field(init=False)
    _panel: Panel | None = None
    _members: list[Members] = field(default_factory=list)

    def run(self, sample: Scanned, on_calibrated: Callable[[], None]) -> None:
        self._scores = sample.scores
        if sample.scores.samples["score"].is_null().all():
            return
        with timing(self.record, "calibrate"):
            images, calibration = self._calibrate(sample.vectors)
        if self.record.alignment.status == "failed":
            self._map(ImageMap(images, self.settings.seed))
            return
        self.ruling.boilerplate = boilerplate_of(
            self._scores, images, calibration, self.settings.ignore
        )
        self._scores = with_boilerplate(self._scores, calibration, self.ruling.boilerplate)
        evidence = self.evidence = Evidence(self._scores, self.models.profile, calibration)
        on_calibrated()
        with timing(self.record, "look again"):  # dearer sources, where a claim is open
            self._look_again(evidence, images)
            opinion = self.opinion = self._try_judge(evidence, images)
        self.ruling.rules = self._find_patterns(self._scores, evidence, images, opinion)
        with timing(self.record, "rows"):
            if opinion and not self.patterns_only:
                opinion.ask_at_random()
                opinion.ask_about_open_claims()

    def decide(self) -> tuple[Scores, Totals]:
        scores, evidence, ruling = self._scores, self.evidence, self.ruling
        if evidence is None:
            results = verdicts.pass_nothing(scores)
            return results, totals_of(results, ruling.calibration, None, self.images)
        fused, self.record.cuts = evidence.claims(), evidence.profile.cuts
        if self._panel:
            ruling.answers = self._panel.table([pattern.id for pattern in self.record.patterns])
        ruling.evidence = evidence.about(join_scores([]))
        ruling.misfit = misfit_of(evidence, fused, scores.samples, ruling.answers)
        results = verdicts.decide(scores, evidence, fused, members_table(self._members))
        shares = share_totals(evidence, fused, scores.samples, ruling.misfit)
        return results, totals_of(results, ruling.calibration, ruling.misfit, self.images) + shares

    def so_far(self) -> "Study":
        """A copy that ends here, with every answer that has come. This one is left as it is."""
        twin = copy.copy(self)
        twin.record, twin.ruling = self.record.model_copy(deep=True), replace(self.ruling)
        twin.evidence = self.evidence and self.evidence.copy()
        if self.opinion and twin.evidence:
            self.opinion.preview(twin.evidence)
        return twin

    @property
    def models(self) -> Models:
        return self.site.models

    @property
    def share(self) -> float:
        """Of the dataset's images, those that it has."""
        return self.draw.share if self.draw else 1

    def _calibrate(self, records: np.ndarray) -> tuple[Images, Calibration]:
        scores, ruling, scanner = self._scores, self.ruling, self.models.scanner(self.settings)
        images, detector = self._list_images(scores, records), scanner.detector
        if isinstance(detector, EncoderSource):
            ruling.scans = KnownScans.among(scores, images)
            scores = ruling.scans.as_reports(scores, images) if ruling.scans else scores
        trusted, shuffled = self._trusted(scanner), shuffle(scores, images, scanner)
        calibration = calibrate(scanner, shuffled, trusted).overridden(
            self.settings.caption_threshold, self.settings.claim_threshold
        )
        alignment = self.record.alignment = check_alignment(shuffled, scores, calibration, detector)
        self.record.calibration = ruling.calibration = calibration
        ruling.set_aside = alignment.failed_styles
        # Reports that are too rare to be in the sample must not pass for want of a test.
        if REPORT not in scores.samples["style"] and not checks_reports(detector, calibration):
            ruling.set_aside = [*ruling.set_aside, REPORT]
        self._scores = on_one_scale(scores, detector, calibration)
        if alignment.status != "failed" and alignment.failed_styles:
            self._scores = verdicts.set_aside(self._scores, alignment.failed_styles)
            images = self._list_images(self._scores, records)
        return images, calibration

    def _list_images(self, scores: Scores, records: np.ndarray) -> Images:
        salience, seed = Salience(self.models.encoder, self.models.profile), self.settings.seed
        self.images = Images(scores.samples, records, salience, self.site.dataset.read_image, seed)
        self.images.find_scale()
        self.ruling.profile = self.images.profile
        return self.images

    def _trusted(self, scanner: Scanner) -> Scores | None:
        if self.settings.trusted is None:
            return None
        compared = self.settings.detector == "reference"
        column = self.site.dataset.options.reference_column if compared else None
        with open_dataset(self.settings.trusted, ReadOptions(reference_column=column)) as pairs:
            return scan(pairs, scanner)

    def _map(self, image_map: ImageMap) -> None:
        self.map, self.record.map_method = image_map.table, image_map.method

    def _look_again(self, evidence: Evidence, images: Images) -> None:
        most = SECOND_LOOK_IMAGES if self.draw else self.settings.most_second_looks
        for source in [] if self.patterns_only else self.models.second_looks:
            look_again(evidence, source, images.by_key, most)
        self.record.calibration = evidence.calibration.model_copy(
            update={"fitted": evidence.fitted}
        )

    def _try_judge(self, evidence: Evidence, images: Images) -> SecondOpinion | None:
        if self.models.judge is None:
            return None
        opinion = SecondOpinion(self.models.judge, images, evidence, self.settings)
        self._panel, self.record.judge_check = opinion.panel, opinion.check
        if self.draw:
            opinion.leave_row_budget()
        return None if opinion.check.status == "failed" else opinion

    def _witnesses(self, images: Images, opinion: SecondOpinion | None) -> list[Witness]:
        if self.settings.judge_detects:
            return [EncoderWitness(images)]
        if opinion and self.models.judge:
            return [JudgeWitness(self.models.judge, opinion.panel, self.models.profile)]
        return []

    def _third_opinion(self, images: Images, opinion: SecondOpinion | None) -> ThirdOpinion | None:
        """It was fitted beside the profile's own judge."""
        profile, judge = self.models.profile, self.models.judge
        if not (profile.finder and opinion and judge and judge.trust.fitted):
            return None
        finder = Finder(profile.finder.spec, profile, self.models.encoder.cache)
        return ThirdOpinion(finder, profile.finder, images)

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
        with timing(self.record, "propose"):
            mentions = list_mentions(scores, images, evidence)
            mentions = self._add_witnesses(witnesses, mentions, scores, evidence, images)
            hints, third = _hints(scores), self._third_opinion(images, opinion)
            search = PatternSearch(mentions, images, hints, witnesses, self.settings.floor, third)
        with timing(self.record, "confirm"), opinion.confirming() if opinion else nullcontext():
            findings = search.confirm(image_map)
            claims = evidence.claims()
            self._members = [Members.of(finding.trial, claims) for finding in findings]
            evidence.shifts = shifts_table(self._members)
        with timing(self.record, "summarize"):
            self.record.notes += explain(findings, self.models.summarizer, scores)
        self._map(image_map)
        self.record.patterns = [finding.pattern for finding in findings]
        self.record.notes += notes_on_untested(search.untested)
        if third:
            self.record.notes += third.notes()
            self.record.models |= {"finder": third.info} if third.info else {}
        pairs = zip(findings, self._members, strict=True) if self.draw else ()
        return [Rule.of(finding, members.shift, mentions) for finding, members in pairs]

    @property
    def _smallest_pattern(self) -> int:
        return math.ceil(FEWEST_ANSWERS / self.share)


def _hints(scores: Scores) -> list[str]:
    """The features that the detector named most often."""
    hints = scores.samples["hints"].drop_nulls().explode().drop_nulls().str.to_lowercase()
    return hints.value_counts().sort("count", "hints", descending=[True, False])["hints"].to_list()
