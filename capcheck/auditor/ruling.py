"""What was learned from a large dataset's sample, applied to each chunk of its rows."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import polars as pl

from capcheck.auditor.conclusions import totals_of
from capcheck.auditor.evidence import verdicts
from capcheck.auditor.evidence.boilerplate import with_boilerplate
from capcheck.auditor.evidence.calibration import KnownScans, on_one_scale
from capcheck.auditor.evidence.cascade import look_again
from capcheck.auditor.evidence.false_share import Misfit, share_totals
from capcheck.auditor.evidence.fusion import Evidence
from capcheck.auditor.evidence.mentions import searchable
from capcheck.auditor.evidence.second_opinion import SecondOpinion
from capcheck.auditor.images import Images
from capcheck.auditor.patterns.members import Rule, members_table, shifts_table
from capcheck.auditor.sampling import Draw
from capcheck.auditor.scan.engine import Site
from capcheck.auditor.scan.parts import Chunk
from capcheck.auditor.scan.scores import Scores
from capcheck.auditor.scan.shelf import Shelf
from capcheck.auditor.settings import Settings
from capcheck.auditor.totals import Totals
from capcheck.core import progress
from capcheck.detectors.salience import Salience
from capcheck.profiles.profile import Profile
from capcheck.runs.record import ANSWERS, Calibration, JudgeCheck
from capcheck.runs.writing import as_stored

DECIDED = ("samples", "claims", "observations", "answers")


@dataclass
class Ruling:
    """The audit fills it in as far as it gets. Without `evidence`, no row is passed."""

    profile: Profile | None = None
    scans: KnownScans | None = None
    calibration: Calibration | None = None
    set_aside: Sequence[str] = ()
    boilerplate: Sequence[str] = ()
    evidence: Evidence | None = None
    """The later sources' observations of the sample, without its claims."""
    rules: Sequence[Rule] = ()
    misfit: Misfit | None = None
    row_budget: int | Literal["all"] | None = None
    judge_check: JudgeCheck | None = None
    """None unless the judge is to be asked about each chunk's open claims."""
    answers: pl.DataFrame = field(default_factory=ANSWERS.to_frame)


@dataclass(frozen=True)
class Decided:
    """A chunk's tables stay on the shelf, and only this comes back."""

    totals: Totals
    sampled: Scores


def decide_chunk(
    ruling: Ruling, draw: Draw, rows: int, folder: str, chunk: Chunk, site: Site
) -> Decided:
    """`rows` is the size of the dataset. The tables go to `folder` on the shelf."""
    with progress.aside(), progress.showing_progress(False):
        settings = Settings(seed=draw.seed, judge_budget=0, row_budget=_share(ruling, chunk, rows))
        results, answers, shares = _decide(ruling, settings, chunk, site)
    for name, table in {**vars(results), "answers": answers}.items():
        as_stored(name, table).write_parquet(content := io.BytesIO())
        site.shelf.put(_file(folder, chunk, name), content.getvalue())
    site.models.encoder.cache.keep_to_cap()
    sampled = replace(results, observations=results.observations.clear())
    return Decided(
        totals_of(results, ruling.calibration, ruling.misfit) + shares,
        sampled.only(draw(results.samples)),
    )


def taken_off(
    shelf: Shelf, folder: str, chunks: Sequence[Chunk], name: str
) -> Iterator[pl.DataFrame]:
    """One of the decided tables, a chunk at a time. It can be read once."""
    for chunk in chunks:
        yield pl.read_parquet(shelf.read(file := _file(folder, chunk, name)))
        shelf.remove(file)


def _file(folder: str, chunk: Chunk, name: str) -> str:
    return f"{folder}/{chunk.start}-{name}.parquet"


def _share(ruling: Ruling, chunk: Chunk, rows: int) -> int | Literal["all"] | None:
    """A number of questions is shared out by rows."""
    if not (budget := ruling.row_budget) or budget == "all":
        return budget
    return budget * (chunk.start + chunk.rows) // rows - budget * chunk.start // rows


def _decide(
    ruling: Ruling, settings: Settings, chunk: Chunk, site: Site
) -> tuple[Scores, pl.DataFrame, Totals]:
    scanned, models = chunk.read(site.shelf).sketched(), site.models
    scores, answers = scanned.scores, ANSWERS.to_frame()
    if ruling.profile is None or ruling.calibration is None:
        return verdicts.pass_nothing(scores), answers, Totals({})
    salience, records = Salience(models.encoder, ruling.profile), scanned.vectors
    images = Images(scores.samples, records, salience, site.dataset.read_image, settings.seed)
    if ruling.scans:
        scores = ruling.scans.as_reports(scores, images)
    scores = on_one_scale(scores, models.detector, ruling.calibration)
    if ruling.evidence is None or ruling.misfit is None:
        return verdicts.pass_nothing(scores), answers, Totals({})
    scores = verdicts.set_aside(scores, ruling.set_aside)
    scores = with_boilerplate(scores, ruling.calibration, ruling.boilerplate)
    evidence = ruling.evidence.about(scores)
    for source in models.second_looks:
        look_again(evidence, source, images.by_key, None if settings.row_budget == "all" else 0)
    mentions = searchable(evidence) if ruling.rules else pl.DataFrame()
    members = [rule.members(mentions, images) for rule in ruling.rules]
    evidence.shifts = shifts_table(members)
    if ruling.judge_check and models.judge:
        opinion = SecondOpinion(models.judge, images, evidence, settings, ruling.judge_check)
        opinion.ask_about_open_claims(ruling.answers)
        answers = opinion.panel.table([])
    fused = evidence.claims()
    results = verdicts.decide(scores, evidence, fused, members_table(members))
    return results, answers, share_totals(evidence, fused, scores.samples, ruling.misfit)
