"""An audit, from a dataset to its record and tables."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import chain

import polars as pl

from capcheck.auditor.conclusions import conclude
from capcheck.auditor.evidence.calibration import REPORT
from capcheck.auditor.evidence.fusion import Evidence
from capcheck.auditor.expected_time import announcing_time
from capcheck.auditor.model_roles import Models
from capcheck.auditor.notes import (
    notes_on_data,
    notes_on_models,
    notes_on_patterns,
    notes_on_sample,
    notes_on_sight,
    notes_on_turned_images,
    notes_on_unchecked_kinds,
)
from capcheck.auditor.ruling import DECIDED, decide_chunk, taken_off
from capcheck.auditor.sampling import Draw, Gathered, draw_sample
from capcheck.auditor.scan import parts, vectors
from capcheck.auditor.scan.engine import Engine, Site
from capcheck.auditor.scan.opening import open_engine
from capcheck.auditor.scan.parts import Chunk, Part
from capcheck.auditor.scan.scores import Scanned, Scores, join_scanned
from capcheck.auditor.scan.shelf import Shelf
from capcheck.auditor.settings import Settings
from capcheck.auditor.study import Study
from capcheck.auditor.timing import timing
from capcheck.auditor.totals import Totals
from capcheck.core.progress import say, track
from capcheck.datasets import Dataset
from capcheck.runs.record import DatasetRecord, Note, RunRecord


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

    def run(self, shelf: Shelf | None = None) -> None:
        """Parts wait on the `shelf`, or else in memory."""
        site = Site(self.models, self.dataset, shelf or Shelf())
        with open_engine(site, self.settings) as engine:
            scanned, chunks = self._scan(engine)  # extract the claims, and have the detector look
            if len(chunks) > 1:
                with timing(self.record, "sample"):
                    sample, draw = draw_sample(scanned, chunks, engine, self.settings.seed)
            else:
                sample, draw = join_scanned([one.read(site.shelf) for one in chunks]), None
            study = self._study(sample, draw, site)
            results, totals = study.decide()
            if draw:
                with timing(self.record, "apply"):
                    results, totals = self._apply(study, draw, chunks, engine)
        self._finish(study, results, totals)

    def _scan(self, engine: Engine) -> tuple[list[Part], list[Chunk]]:
        size = sys.maxsize if self.in_memory else parts.ROWS_PER_CHUNK
        with timing(self.record, "scan"), announcing_time(self.dataset, self.models, self.settings):
            fingerprints, scanned = self.dataset.fingerprints(), engine.scan(size)
        rows = sum(part.rows for part in scanned)
        if reused := sum(part.reused for part in scanned):
            say(f"{reused:,} of {rows:,} rows were already scanned, and have not changed.")
        self.record.dataset = _describe_dataset(self.dataset, rows, fingerprints)
        self.record.notes += [Note(code="dataset", text=text) for text in self.dataset.notes]
        return scanned, list(parts.chunks_of(scanned, size))

    def _study(self, sample: Scanned, draw: Draw | None, site: Site) -> Study:
        study = Study(site, self.settings, self.record, draw, self.patterns_only)
        so_far = partial(self._so_far, study)
        with self.models.encoder.knowing(vectors.whole_by_key(sample.vectors)):
            study.run(sample, lambda: self.on_scanned(so_far) if self.on_scanned else None)
        return study

    def _apply(
        self, study: Study, draw: Draw, chunks: list[Chunk], engine: Engine
    ) -> tuple[Scores, Totals]:
        """Decide every row. Gives the results of the sample's, and the totals of all."""
        ruling, totals = study.ruling, Totals({})
        budget = ruling.row_budget = self.settings.row_budget
        if study.opinion and budget and not self.settings.judge_detects:
            ruling.judge_check = study.opinion.check
            if budget != "all":  # the controls may have taken some
                ruling.row_budget = min(
                    budget, self.settings.most_questions - study.opinion.panel.asked
                )
        rows, folder = sum(chunk.rows for chunk in chunks), study.site.shelf.scratch
        work, sample = partial(decide_chunk, ruling, draw, rows, folder), Gathered(draw)
        decided = engine.map(work, chunks, judged=ruling.judge_check is not None)
        with track("Deciding every row", rows) as advance:
            for chunk, one in zip(chunks, decided, strict=True):
                sample.add(Scanned(one.sampled, vectors.NONE))
                totals += one.totals
                advance(chunk.rows)
        shelf, alignment = study.site.shelf, self.record.alignment
        self.streamed = {name: taken_off(shelf, folder, chunks, name) for name in DECIDED}
        self.streamed["answers"] = chain([ruling.answers], self.streamed["answers"])
        untested = REPORT in ruling.set_aside and REPORT not in alignment.failed_styles
        if untested and REPORT in totals["rows"]["style"] and ruling.evidence:
            alignment.failed_styles, alignment.needs_profile = list(ruling.set_aside), True
        return sample.whole().scores, totals

    def _so_far(self, study: Study) -> "Audit":
        """A copy that ends here, with no further question. The audit itself is left as it is."""
        study = study.so_far()
        twin = replace(self, record=study.record)
        twin._finish(study, *study.decide())
        if study.share < 1:
            twin.record.dataset.selection = "sample"
        return twin

    def _finish(self, study: Study, results: Scores, totals: Totals) -> None:
        """`results` are those of the study's rows, and `totals` those of all."""
        record, misfit, self.evidence = self.record, study.ruling.misfit, study.evidence
        self.tables = vars(results) | {"map": study.map, "answers": study.ruling.answers}
        columns = self.dataset.options.caption_columns
        conclude(record, results, totals, misfit, columns, self.settings.seed)
        record.settings, record.models = self.settings.stored(), self.models.infos() | record.models
        record.notes[:0] = notes_on_data(record, totals, study.images) if study.images else ()
        record.notes += [
            *notes_on_turned_images(totals),
            *notes_on_sample(record, totals, results.samples["score"].count(), study.share),
        ]
        if misfit and not self.models.profile.sight:
            record.notes += notes_on_unchecked_kinds(totals, bool(self.models.judge))
        record.notes += [
            *notes_on_patterns(record),
            *notes_on_models(record),
            *notes_on_sight(self.models, self.settings, totals),
        ]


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
