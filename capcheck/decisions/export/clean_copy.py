"""A clean copy of an audited dataset, with a manifest that accounts for every row."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Literal

import polars as pl
from pydantic import BaseModel

from capcheck.claims.repair.cleaning import Cleaner, check_options
from capcheck.core.errors import CapcheckError
from capcheck.datasets.ledger import Ignored
from capcheck.datasets.names import listed
from capcheck.decisions.export import audited_data
from capcheck.decisions.export.best import only_best
from capcheck.decisions.export.destination import appearing, check_out
from capcheck.decisions.export.row_actions import Entry, RowActions
from capcheck.decisions.export.trade import Trade, trades
from capcheck.decisions.gate.rules import interrupted, name_of
from capcheck.runs.folder import Run
from capcheck.runs.review import (
    Findings,
    Review,
    RunLike,
    among,
    as_run,
    findings_of,
    in_patterns,
    read_review,
)

# Hidden, so that loaders which take a whole folder do not read the manifest as data.
BOOKS = ".capcheck"
MANIFEST = "manifest.jsonl"
SUMMARY = "export.json"
LEFT_OUT = "left_out.jsonl"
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
    notes: list[str] = []


def export(
    run: RunLike,
    out: str | os.PathLike[str] | None = None,
    *,
    drop: Literal["flagged", "patterns"] = "flagged",
    patterns: Sequence[str] = (),
    repair: bool = False,
    cut_above: float | None = None,
    keep_tags: int = 0,
    never_drop: bool = False,
    best: bool = False,
    lists: bool = False,
    review: str | os.PathLike[str] | None = None,
    dry_run: bool = False,
) -> Export:
    """Write the rows that are fit to train on to the new folder `out`, in the source's layout.

    `drop` picks the flagged rows or only the rows of confirmed patterns; `patterns` picks only the
    rows of these ids. `repair` cuts their false claims instead, where it can: those at least
    `cut_above` likely to be false, but for the first `keep_tags` tags. `never_drop` keeps the rows
    that no repair can save. These three imply `repair`. `lists` writes `keep.jsonl` and
    `drop.jsonl` in place of a copy. Unscored and unaudited rows are left out.
    `best` keeps only each image's best caption.
    """
    check_options(cut_above, keep_tags)
    run = as_run(run)
    _check_run(run, copying=not lists and not dry_run)
    if drop not in ("flagged", "patterns"):
        raise CapcheckError(f"`drop` is {drop!r}: give 'flagged' or 'patterns'.")
    if out is not None:
        check_out(Path(out), run)
    elif not dry_run:
        raise CapcheckError("Name the folder to write with -o OUT, or preview with --dry-run.")
    decisions = None if review is None else read_review(review, run)
    found = findings_of(run, decisions)
    named = [patterns] if isinstance(patterns, str) else list(patterns)
    chosen = _chosen(found, named)
    only_patterns = drop == "patterns" or bool(named)
    cleared, protected = _cleared(found, decisions, chosen), run.record.settings.get("ignore", ())
    repair = repair or cut_above is not None or keep_tags > 0 or never_drop
    cut = _cut(run, cut_above, only_patterns) if repair else None
    cleaner = Cleaner(protected, keep_tags)
    actions = RowActions(found, chosen, only_patterns, repair, cleared, cleaner, cut, never_drop)

    with ExitStack() as stack:
        dataset = stack.enter_context(audited_data.reopen(run)) if run.record.dataset.data else None
        if dataset is not None:
            audited_data.check_fingerprints(run, dataset)
        entries = list(actions.entries())
        if best:
            entries = only_best(entries, run, found, cut)
        if dry_run or out is None:
            result = _summary(run, actions, entries, sum(1 for _ in audited_data.unaudited(run)))
            return result.model_copy(update={"trades": trades(actions)})
        keep = {e.id: e.repaired_caption for e in entries if e.action != "dropped"}
        if not keep and not lists:
            raise CapcheckError("No row would be kept, so nothing was written. --dry-run says why.")
        scratch = stack.enter_context(appearing(Path(out)))
        left_out = dataset.write(scratch, keep, best) if dataset is not None and not lists else []
        if dataset is not None:
            # After the copy, so that a change made while it was written is caught too.
            audited_data.check_rows(run, dataset)
        books = Path() if lists else Path(BOOKS)
        unaudited = _write_books(scratch / books, _with_unaudited(run, entries), lists)
        result = _summary(run, actions, entries, unaudited)
        result.notes += _list_left_out(scratch / books, left_out)
        # Examples quote false words, and paths would go stale when the folder moves.
        stored = result.model_dump_json(indent=2, exclude={"examples", "trades", "out", "manifest"})
        (scratch / books / SUMMARY).write_text(stored, encoding="utf-8")
    return result.model_copy(update={"out": Path(out), "manifest": Path(out) / books / MANIFEST})


def _check_run(run: Run, copying: bool) -> None:
    if interrupted(run):
        raise CapcheckError(f"The audit of {run.path} did not finish. Run it again, then export.")
    if run.record.alignment.status == "failed":
        raise CapcheckError(
            f"The models of {run.path} cannot tell its pairs from shuffled ones, so no row can be "
            "called clean. Check that captions and images line up, or audit with models that "
            "suit this domain."
        )
    if copying and not run.record.dataset.data:
        raise CapcheckError(
            f"{run.path} audited pairs passed from Python, so there are no files to copy. "
            "Use --lists (lists=True) to get the rows to keep and to drop."
        )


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


def _with_unaudited(run: Run, entries: list[Entry]) -> Iterator[Entry]:
    yield from entries
    reason = f"outside the audit's --{run.record.dataset.selection}"
    for sample in audited_data.unaudited(run):
        yield Entry(sample.id, sample.image, "unaudited", reason=reason)


def _write_books(folder: Path, entries: Iterable[Entry], lists: bool) -> int:
    """Write the manifest, and the lists if wanted. Gives the number of unaudited rows."""
    folder.mkdir(exist_ok=True)
    names = [MANIFEST, "keep.jsonl", "drop.jsonl"] if lists else [MANIFEST]
    unaudited = 0
    with ExitStack() as stack:
        files = {n: stack.enter_context((folder / n).open("w", encoding="ascii")) for n in names}
        for entry in entries:
            print(json.dumps(asdict(entry)), file=files[MANIFEST])
            unaudited += entry.action == "unaudited"
            if not lists or entry.action == "unaudited":
                continue
            row = {"id": entry.id, "image": entry.image}
            if entry.action == "dropped":
                print(json.dumps({**row, "reason": entry.reason}), file=files["drop.jsonl"])
            else:
                caption = entry.repaired_caption or entry.caption
                print(json.dumps({**row, "caption": caption}), file=files["keep.jsonl"])
    return unaudited


def _list_left_out(folder: Path, left_out: list[Ignored]) -> list[str]:
    """Write down what the copy lacks besides rows, and give a note of it."""
    if not left_out:
        return []
    lines = (json.dumps(entry._asdict()) + "\n" for entry in left_out)
    (folder / LEFT_OUT).write_text("".join(lines), encoding="ascii")
    names = listed([entry.name for entry in left_out])
    return [f"Not in the copy: {names}. {BOOKS}/{LEFT_OUT} gives each one's reason."]


def _summary(run: Run, plan: RowActions, entries: list[Entry], unaudited: int) -> Export:
    actions = Counter(entry.action for entry in entries)
    reasons = Counter((e.reason or "").partition(":")[0] for e in entries if e.action == "dropped")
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
            if other.action == "dropped" != own.action
        ]
        if spared:
            notes.append(f"Look at the rows that only --never-drop kept: {listed(spared)}.")
    suspected = found.samples.filter(in_patterns([p.id for p in found.having("suspected")]))
    if doubtful := len(set(suspected["id"]).intersection(entry.id for entry in kept)):
        notes.append(f"{doubtful:,} kept rows are in suspected patterns. --pattern ID drops them.")
    return notes
