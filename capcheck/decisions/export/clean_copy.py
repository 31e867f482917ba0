"""A clean copy of an audited dataset, with a manifest that accounts for every row."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

from capcheck.core.errors import CapcheckError
from capcheck.core.progress import track
from capcheck.datasets.disk_map import DiskMap
from capcheck.datasets.layouts.sidecar import Sidecars
from capcheck.decisions.export import audited_data
from capcheck.decisions.export.best import only_best
from capcheck.decisions.export.books import BOOKS, MANIFEST, SUMMARY, add_entries, list_left_out
from capcheck.decisions.export.destination import appearing, check_out
from capcheck.decisions.export.options import Options
from capcheck.decisions.export.plan import Plan
from capcheck.decisions.export.rewriting import Draft, Rewriter, drafts_of, rewritten
from capcheck.decisions.export.row_actions import Entry, Parts, RowActions
from capcheck.decisions.export.summary import Export, Summary
from capcheck.decisions.export.trade import trades
from capcheck.decisions.gate.rules import interrupted
from capcheck.runs.folder import SLICE_ROWS, Run
from capcheck.runs.record import NEEDS_PROFILE


def clean_copy(
    run: Run, out: Path | None, options: Options, load_rewriter: Callable[[str], Rewriter]
) -> Export:
    _check_run(run, options)
    if out is not None:
        check_out(out, run)
    elif not options.dry_run:
        raise CapcheckError("Name the folder to write with -o OUT, or preview with --dry-run.")
    plan, lists = Plan.of(run, options), options.lists

    with ExitStack() as stack:
        dataset = stack.enter_context(audited_data.reopen(run)) if run.record.dataset.data else None
        if dataset is not None:
            audited_data.check_fingerprints(run, dataset)
        parts = only_best(plan) if options.best else ((a, list(a.entries())) for a in plan.parts())
        if options.dry_run or out is None:
            return _preview(plan, options, parts)
        rewriter = None if options.rewrite is None else load_rewriter(options.rewrite)
        scratch = stack.enter_context(appearing(out))
        # The books wait under a name that no file of the dataset has, until the copy is made.
        (pending := scratch / f".{secrets.token_hex(8)}").mkdir()
        summary, keep = Summary(plan), DiskMap()
        for actions, entries in _tracked(parts, run, shown=rewriter is None):
            if rewriter is not None and dataset is not None:
                drafts = _drafts(actions, entries, options)
                better = rewritten(drafts, actions.cleaner, rewriter, dataset.read_image)
                entries = [better.get(entry.id, entry) for entry in entries]
            summary.add(actions, entries)
            add_entries(pending, entries, lists)
            for entry in () if lists else entries:
                if entry.action != "dropped":
                    keep[entry.id] = entry.repaired_caption
        if not keep and not lists:
            raise CapcheckError("No row would be kept, so nothing was written. --dry-run says why.")
        left_out = (
            []
            if dataset is None or lists
            else dataset.write(scratch, keep, options.best, options.texts_only)
        )
        if dataset is not None:
            # After the copy, so that a change made while it was written is caught too.
            audited_data.check_rows(run, dataset)
        result = summary.result(unaudited=add_entries(pending, _unaudited(run), lists))
        if options.texts_only and result.dropped:
            dropped = summary.named("dropped")
            result.notes.append(f"No text can mend these rows, so remove them yourself: {dropped}.")
        result.rewriter = rewriter.info if rewriter else None
        result.notes += list_left_out(pending, left_out)
        # Examples quote false words, and paths would go stale when the folder moves.
        stored = result.model_dump_json(indent=2, exclude={"examples", "trades", "out", "manifest"})
        (pending / SUMMARY).write_text(stored, encoding="utf-8")
        books = Path() if lists else Path(BOOKS)
        _move_files(pending, scratch / books)
    return result.model_copy(update={"out": out, "manifest": out / books / MANIFEST})


def _preview(plan: Plan, options: Options, parts: Parts) -> Export:
    summary, drafts = Summary(plan), 0
    for actions, entries in _tracked(parts, plan.run):
        summary.add(actions, entries)
        drafts += 0 if options.rewrite is None else len(_drafts(actions, entries, options))
    result = summary.result(unaudited=sum(1 for _ in audited_data.unaudited(plan.run)))
    if options.rewrite is not None:
        result.notes.append(f"--rewrite would send {drafts:,} captions to its model.")
    return result.model_copy(update={"trades": trades(plan)})


def _tracked(parts: Parts, run: Run, shown: bool = True) -> Parts:
    """A rewrite shows its own progress."""
    if not shown or run.counts.rows <= SLICE_ROWS:
        yield from parts
        return
    with track("Deciding the rows", run.counts.rows) as advance:
        for actions, entries in parts:
            yield actions, entries
            advance(len(entries))


def _drafts(actions: RowActions, entries: list[Entry], options: Options) -> list[Draft]:
    """With `best`, a rewrite that saved a row would give its image a second caption."""
    open_ = (entry for entry in entries if not (options.best and entry.action == "dropped"))
    return drafts_of(open_, actions)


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


def _unaudited(run: Run) -> Iterator[Entry]:
    reason = f"outside the audit's --{run.record.dataset.selection}"
    for sample in audited_data.unaudited(run):
        yield Entry(sample.id, sample.image, "unaudited", reason=reason)


def _move_files(source: Path, target: Path) -> None:
    target.mkdir(exist_ok=True)
    for file in list(source.iterdir()):
        file.replace(target / file.name)
    source.rmdir()
