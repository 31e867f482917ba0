"""What an export did, in counts and notes."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from capcheck.core.types import ModelInfo
from capcheck.datasets.names import listed
from capcheck.decisions.export.rewriting import USED
from capcheck.decisions.export.row_actions import IN_A_PATTERN, Entry, RowActions
from capcheck.decisions.export.trade import Trade
from capcheck.runs.folder import Run
from capcheck.runs.review import (
    in_patterns,
)

EXAMPLES = 5


class Export(BaseModel):
    """What an export did, or would do."""

    format: int = 1
    run: str
    run_created: str
    out: Path | None = None
    """None for a dry run, as is `manifest`."""
    manifest: Path | None = None
    kept: int
    """Rows copied unchanged."""
    repaired: int
    dropped: int
    unaudited: int
    """Rows outside the audit's `--limit` or `--sample`. They are left out."""
    dropped_by_reason: dict[str, int]
    examples: list[tuple[str, str]] = []
    """A few repaired captions, before and after."""
    cut_above: float | None = None
    """The probability of being false from which claims were cut."""
    trades: list[Trade] = []
    """In a dry run of a repair, what other cuts would do."""
    rewrites: dict[str, int] = {}
    """How many of a model's rewrites were "used", and how many were not, by cause."""
    rewriter: ModelInfo | None = None
    notes: list[str] = []


def summarize(run: Run, plan: RowActions, entries: list[Entry], unaudited: int) -> Export:
    actions = Counter(entry.action for entry in entries)
    reasons = Counter((e.reason or "").partition(":")[0] for e in entries if e.action == "dropped")
    rewrites = Counter(e.rewrite.partition(":")[0] for e in entries if e.rewrite)
    examples = [(e.caption or "", e.repaired_caption) for e in entries if e.repaired_caption]
    return Export(
        run=str(run.path.resolve()),
        run_created=run.record.created,
        kept=actions["kept"],
        repaired=actions["repaired"],
        dropped=actions["dropped"],
        unaudited=unaudited,
        dropped_by_reason=dict(reasons.most_common()),
        examples=examples[:EXAMPLES],
        cut_above=plan.cut_above,
        rewrites=dict(rewrites.most_common()),
        notes=_notes(run, plan, entries),
    )


def _why_kept(plan: RowActions) -> str:
    causes = {
        "only patterns' rows were chosen": plan.only_patterns,
        "--keep-tags covers their false tags": plan.cleaner.keep_tags,
        "--never-drop was given": plan.never_drop,
    }
    return (
        " or ".join(cause for cause, holds in causes.items() if holds) or "--cut-above is so high"
    )


def _notes(run: Run, plan: RowActions, entries: list[Entry]) -> list[str]:
    found = plan.findings
    notes = [f"Rows that could not be read are absent: {p}" for p in run.record.dataset.problems]
    kept = [entry for entry in entries if entry.action == "kept"]
    if flagged := sum(entry.status == "flagged" for entry in kept):
        notes.append(f"{flagged:,} flagged rows are kept, since {_why_kept(plan)}.")
    if unscored := sum(entry.status == "unscored" for entry in kept):
        why = "a lone trigger word" + ", or --never-drop" * plan.never_drop
        notes.append(f"{unscored:,} rows are kept although nothing checked them: {why}.")
    if plan.never_drop:
        strict = replace(plan, never_drop=False).entries()
        spared = [
            own.id
            for own, other in zip(entries, strict, strict=True)
            if other.action == "dropped" != own.action and own.rewrite != USED
        ]
        if spared:
            notes.append(f"Look at the rows that only --never-drop kept: {listed(spared)}.")
    unchosen = [p.id for p in found.having("suspected") if p.id not in plan.patterns]
    suspected = found.samples.filter(in_patterns(unchosen))
    if doubtful := len(set(suspected["id"]).intersection(entry.id for entry in kept)):
        notes.append(
            f"{doubtful:,} kept rows are in suspected patterns. --pattern ID --repair cuts their "
            "doubtful claims."
        )
    if plan.only_patterns and not plan.repair:
        dropped = {entry.id for entry in entries if entry.reason == IN_A_PATTERN}
        if true := len(dropped - plan.with_false_claims()):
            notes.append(
                f"The claim seems true in {true:,} of the dropped rows. --repair keeps them."
            )
    return notes
