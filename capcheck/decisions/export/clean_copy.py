"""A clean copy of an audited dataset, with a manifest that accounts for every row."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import polars as pl

from capcheck.claims.repair.cleaning import Cleaner
from capcheck.core.errors import CapcheckError
from capcheck.datasets.layouts.sidecar import Sidecars
from capcheck.datasets.ledger import Ignored
from capcheck.datasets.names import listed
from capcheck.decisions.export import audited_data
from capcheck.decisions.export.best import only_best
from capcheck.decisions.export.destination import appearing, check_out
from capcheck.decisions.export.options import Options
from capcheck.decisions.export.rewriting import Rewriter, drafts_of, rewritten
from capcheck.decisions.export.row_actions import Entry, RowActions
from capcheck.decisions.export.summary import Export, summarize
from capcheck.decisions.export.trade import trades
from capcheck.decisions.gate.rules import interrupted, name_of
from capcheck.runs.folder import Run
from capcheck.runs.record import NEEDS_PROFILE
from capcheck.runs.review import (
    Findings,
    Review,
    among,
    findings_of,
    in_patterns,
    read_review,
)

# Hidden, so that loaders which take a whole folder do not read the manifest as data.
BOOKS = ".capcheck"
MANIFEST = "manifest.jsonl"
SUMMARY = "export.json"
LEFT_OUT = "left_out.jsonl"


def clean_copy(
    run: Run, out: Path | None, options: Options, load_rewriter: Callable[[str], Rewriter]
) -> Export:
    _check_run(run, options)
    if out is not None:
        check_out(out, run)
    elif not options.dry_run:
        raise CapcheckError("Name the folder to write with -o OUT, or preview with --dry-run.")
    actions, lists = _plan(run, options), options.lists

    with ExitStack() as stack:
        dataset = stack.enter_context(audited_data.reopen(run)) if run.record.dataset.data else None
        if dataset is not None:
            audited_data.check_fingerprints(run, dataset)
        entries = list(actions.entries())
        if options.best:
            entries = only_best(entries, run, actions.findings, actions.cut_above)
        # With `best`, a rewrite that saved a row would give its image a second caption.
        open_ = (entry for entry in entries if not (options.best and entry.action == "dropped"))
        drafts = [] if options.rewrite is None else drafts_of(open_, actions)
        if options.dry_run or out is None:
            result = summarize(run, actions, entries, sum(1 for _ in audited_data.unaudited(run)))
            if options.rewrite is not None:
                result.notes.append(f"--rewrite would send {len(drafts):,} captions to its model.")
            return result.model_copy(update={"trades": trades(actions)})
        rewriter = None
        if options.rewrite is not None and dataset is not None:
            rewriter = load_rewriter(options.rewrite)
            better = rewritten(drafts, actions.cleaner, rewriter, dataset.read_image)
            entries = [better.get(entry.id, entry) for entry in entries]
        keep = {e.id: e.repaired_caption for e in entries if e.action != "dropped"}
        if not keep and not lists:
            raise CapcheckError("No row would be kept, so nothing was written. --dry-run says why.")
        scratch = stack.enter_context(appearing(out))
        left_out = (
            []
            if dataset is None or lists
            else dataset.write(scratch, keep, options.best, options.texts_only)
        )
        if dataset is not None:
            # After the copy, so that a change made while it was written is caught too.
            audited_data.check_rows(run, dataset)
        books = Path() if lists else Path(BOOKS)
        unaudited = _write_books(scratch / books, _with_unaudited(run, entries), lists)
        result = summarize(run, actions, entries, unaudited)
        if options.texts_only and result.dropped:
            dropped = listed([entry.id for entry in entries if entry.action == "dropped"])
            result.notes.append(f"No text can mend these rows, so remove them yourself: {dropped}.")
        result.rewriter = rewriter.info if rewriter else None
        result.notes += _list_left_out(scratch / books, left_out)
        # Examples quote false words, and paths would go stale when the folder moves.
        stored = result.model_dump_json(indent=2, exclude={"examples", "trades", "out", "manifest"})
        (scratch / books / SUMMARY).write_text(stored, encoding="utf-8")
    return result.model_copy(update={"out": out, "manifest": out / books / MANIFEST})


def _plan(run: Run, options: Options) -> RowActions:
    decisions = None if options.review is None else read_review(options.review, run)
    found = findings_of(run, decisions)
    chosen = _chosen(found, list(options.patterns))
    return RowActions(
        found,
        chosen,
        options.only_patterns,
        options.repairs,
        cleared=_cleared(found, decisions, chosen),
        cleaner=Cleaner(run.record.settings.get("ignore", ()), options.keep_tags),
        cut_above=_cut(run, options.cut_above, options.only_patterns) if options.repairs else None,
        never_drop=options.never_drop,
    )


def _check_run(run: Run, options: Options) -> None:
    if interrupted(run):
        raise CapcheckError(f"The audit of {run.path} did not finish. Run it again, then export.")
    if run.record.alignment.status == "failed" and run.record.alignment.needs_profile:
        raise CapcheckError(f"No row of {run.path} can be called clean. {NEEDS_PROFILE}")
    if run.record.alignment.status == "failed":
        raise CapcheckError(
            f"The models of {run.path} cannot tell its pairs from shuffled ones, so no row can be "
            "called clean. Check that captions and images line up, or audit with models that "
            "suit this domain."
        )
    if options.texts_only and run.record.dataset.layout != Sidecars.layout:
        raise CapcheckError(
            f"--texts-only is for images with a caption file each, and {run.path} audited "
            f"{run.record.dataset.layout}. Use --lists --repair to get the captions alone."
        )
    if run.record.dataset.data or options.dry_run:
        return
    if options.rewrite is not None:
        raise CapcheckError(
            f"{run.path} audited pairs passed from Python, so it has no images to check a rewrite "
            "against. Save the pairs as files and audit those, or use --repair."
        )
    if not options.lists:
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
