"""What an export is to do with a run, part by part."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from capcheck.claims.repair.cleaning import Cleaner
from capcheck.core.errors import CapcheckError
from capcheck.decisions.export.options import Options
from capcheck.decisions.export.row_actions import RowActions
from capcheck.decisions.gate.rules import name_of
from capcheck.runs.folder import Run
from capcheck.runs.review import Findings, Review, Reviewed, among, in_patterns, read_review


@dataclass(frozen=True)
class Plan:
    reviewed: Reviewed
    outline: RowActions
    """The choices and the patterns, and no row."""

    @classmethod
    def of(cls, run: Run, options: Options) -> "Plan":
        reviewed = Reviewed(
            run, None if options.review is None else read_review(options.review, run)
        )
        outline = RowActions(
            reviewed.outline,
            _chosen(reviewed.outline, list(options.patterns)),
            options.only_patterns,
            options.repairs,
            cleaner=Cleaner(run.record.settings.get("ignore", ()), options.keep_tags),
            cut_above=_cut(run, options.cut_above, options.only_patterns)
            if options.repairs
            else None,
            never_drop=options.never_drop,
        )
        return cls(reviewed, outline)

    @property
    def run(self) -> Run:
        return self.reviewed.run

    def parts(self) -> Iterator[RowActions]:
        return map(self.for_rows, self.reviewed.parts())

    def for_rows(self, found: Findings) -> RowActions:
        cleared = _cleared(found, self.reviewed.review, list(self.outline.patterns))
        return replace(self.outline, findings=found, cleared=cleared)


def _cut(run: Run, given: float | None, only_patterns: bool) -> float | None:
    cuts = run.record.cuts
    if given is None:
        return cuts.repair if cuts and not only_patterns else None
    if cuts is None:
        raise CapcheckError(
            f"The claims of {run.path} have no probabilities. Audit again to use --cut-above."
        )
    if only_patterns:
        raise CapcheckError("--cut-above is for all claims. Leave out --pattern and --drop.")
    return given


def _chosen(found: Findings, named: list[str]) -> list[str]:
    live = {pattern.id: pattern for pattern in found.patterns if pattern.status != "dismissed"}
    for key in named:
        if key not in live:
            choices = ", ".join(f"{p.id} ({name_of(p)})" for p in live.values()) or "none"
            raise CapcheckError(
                f"{key} is not a confirmed or suspected pattern. There are: {choices}."
            )
    return named or [pattern.id for pattern in found.having("confirmed")]


def _cleared(found: Findings, review: Review | None, patterns: list[str]) -> list[str]:
    """The rows in which the review found every claim of the patterns true."""
    if review is None:
        return []
    decided = among("claim_id", review.ids("claim")) | among("sample_id", review.ids("sample"))
    true = decided & (pl.col("verdict") == "supported")
    rows = found.claims.filter(in_patterns(patterns)).group_by("sample_id").agg(true=true.all())
    whole = set(found.samples.filter("whole")["id"])
    return [key for key in rows.filter("true").collect()["sample_id"] if key not in whole]
