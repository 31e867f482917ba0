"""A run's figures, from the totals of all its rows and the results of its sample."""

from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version

import polars as pl

from capcheck.auditor.evidence.false_share import Misfit, draw_review_sample, share_of
from capcheck.auditor.grouping import describe_groups, group_totals, ranking_of
from capcheck.auditor.images import Images
from capcheck.auditor.notes import note_totals
from capcheck.auditor.patterns.explain import match_examples_to_verdicts
from capcheck.auditor.scan.scores import Scores
from capcheck.auditor.totals import Totals
from capcheck.core.errors import CapcheckError
from capcheck.runs.record import Calibration, Counts, RunRecord
from capcheck.runs.unchecked import text_lengths, text_share


def totals_of(
    results: Scores,
    calibration: Calibration | None,
    misfit: Misfit | None,
    images: Images | None = None,
) -> Totals:
    """Without `images`, near-duplicates count as different pictures."""
    samples = results.samples
    units = images.table.select("image_key", unit=pl.Series(images.unit)) if images else None
    members = samples.select("patterns").filter(pl.col("patterns").list.len() > 0)
    own = {
        "statuses": samples.group_by("status").agg(pl.len(), example=pl.first("reason")),
        "text": pl.DataFrame([text_lengths(samples)], ["left out", "whole"], orient="row"),
        "members": members.explode("patterns").group_by("patterns").len(),
    }
    return Totals(own) + note_totals(results, calibration, units) + group_totals(results, misfit)


def conclude(
    record: RunRecord,
    sample: Scores,
    totals: Totals,
    misfit: Misfit | None,
    caption_columns: Sequence[str],
    seed: int,
) -> None:
    """Fill in the record. `misfit` is None where no claim got a probability."""
    statuses = totals["statuses"]
    counts = dict(statuses.select("status", "len").iter_rows())
    record.counts = Counts(rows=sum(counts.values()), **counts)
    if record.calibration is None and not record.counts.flagged:  # not even a broken caption
        raise CapcheckError(
            "No pair in the dataset could be scored. The first row's reason: "
            f"{next(iter(statuses['example']), 'it has no rows')}. "
            "Run the command with --dry-run to see how the dataset is being read."
        )
    record.unchecked_text_share = text_share(*totals["text"].row(0))
    if misfit:
        for sums in totals["shares"].iter_rows(named=True):
            setattr(record, sums["field"], share_of(sums))
        members = dict(totals["members"].iter_rows())
        for pattern in record.patterns:
            pattern.rows = members.get(pattern.id, 0)
        match_examples_to_verdicts(record.patterns, sample)
        record.review_sample = draw_review_sample(sample, seed)
    describe_groups(record, totals)
    record.ranking = ranking_of(sample, misfit, caption_columns)
    record.complete = not record.dataset.problems
    record.version = version("capcheck")
    record.created = datetime.now(UTC).isoformat(timespec="milliseconds")
