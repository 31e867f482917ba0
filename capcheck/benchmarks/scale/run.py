"""Auditing, gating and exporting made-up datasets of several sizes."""

import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import polars as pl

from capcheck.auditor.model_roles import Models
from capcheck.auditor.pipeline import Audit
from capcheck.auditor.scan.shelf import shelf_for
from capcheck.auditor.settings import Settings
from capcheck.benchmarks import timing
from capcheck.benchmarks.saving import save_results
from capcheck.benchmarks.scale import world
from capcheck.benchmarks.scale.quick import QuickModels
from capcheck.core.progress import say
from capcheck.datasets import open_dataset
from capcheck.decisions.gate.rules import gate
from capcheck.detectors.source import Toolkit
from capcheck.exporting import export
from capcheck.models.cache import Cache
from capcheck.profiles.profile import default_profile
from capcheck.reports.html import write_report
from capcheck.reports.tables import Table
from capcheck.reports.thumbnails import save_thumbnails
from capcheck.runs.folder import Run
from capcheck.runs.writing import check_destination, save_run, writing_run

# Small enough that every size fills it, as any dataset of millions fills the default.
CACHE_CAP = 50_000_000
NOTES = (
    "The pairs are made up and the models are stand-ins, so this measures capcheck's own work, "
    "and says nothing of its accuracy on photos.",
    f"Each command has a process of its own. The cache's cap is {CACHE_CAP // 10**6} MB, and the "
    "disk is that of the cache, the parts and the run together, at its fullest.",
)


@dataclass(frozen=True)
class Plan:
    regions: bool
    quick: bool
    seed: int


@dataclass(frozen=True)
class Measured:
    rows: int
    steps: dict[str, float]
    figures: dict[str, Any]


def run_scale(sizes: Sequence[int], plan: Plan, out: Path) -> tuple[list[Table], list[str]]:
    runs = {rows: out / f"run-{rows}" for rows in sorted(sizes)}
    for folder in runs.values():
        check_destination(folder)
    out.mkdir(parents=True, exist_ok=True)
    results = []
    for rows, folder in runs.items():
        # Not the system's temporary folder, which is often small or held in memory.
        with tempfile.TemporaryDirectory(prefix="scratch-", dir=out) as scratch:
            say(f"Making {rows:,} pairs")
            (data := Path(scratch, "data")).mkdir()
            planted = world.write_pairs(data, rows, plan.seed)
            results.append(_measure(data, planted, plan, folder))
            if len(results) < len(runs):  # so that a stop in a long run loses no earlier one
                _save(results, plan, out)
    return _save(results, plan, out)


def _save(results: Sequence[Measured], plan: Plan, out: Path) -> tuple[list[Table], list[str]]:
    tables = _tables(results)
    notes = [f"{timing.hardware()}; {'with' if plan.regions else 'without'} regions.", *NOTES]
    notes += ["The parser and the detector were stand-ins too."] * plan.quick
    save_results(out, "Scale", notes, tables, {"runs": list(map(asdict, results))})
    return tables, notes


def _measure(data: Path, planted: int, plan: Plan, folder: Path) -> Measured:
    (steps, disk), figures = timing.in_new_process(_timed, "Audit", _audit, data, plan, folder)
    figures |= timing.in_new_process(_timed, "Gate", _gate, folder)[1]
    figures |= timing.in_new_process(_timed, "Export", _export, folder, data.with_name("clean"))[1]
    run = Run(folder)
    figures |= {"Disk (GB)": disk / 1e9, "Report (MB)": run.report.stat().st_size / 1e6}
    steps["other"] = figures["Audit: seconds"] - sum(steps.values())
    return Measured(run.counts.rows, steps, figures | _findings(run, planted))


def _timed(name: str, work: Callable[..., Any], *arguments: Any) -> tuple[Any, dict[str, Any]]:
    started, cpu = time.perf_counter(), time.process_time()
    return work(*arguments), {
        f"{name}: seconds": time.perf_counter() - started,
        f"{name}: CPU seconds": time.process_time() - cpu,
        f"{name}: peak memory (GB)": timing.peak_gigabytes(),
    }


def _audit(data: Path, plan: Plan, folder: Path) -> tuple[dict[str, float], int]:
    """Gives the seconds in each step, and the most bytes on disk."""
    watch, places = timing.Stopwatch(), [data.with_name("cache"), folder]
    with open_dataset(data) as dataset, Cache(places[0]) as cache, writing_run(folder):
        cache.cap = CACHE_CAP
        encoder, profile = world.StandInEncoder(cache, plan.regions), default_profile()
        own = profile.encoder.model_copy(update={"spec": encoder.info.spec})
        profile = profile.model_copy(update={"encoder": own, "fusion": None})
        tools = Toolkit(profile, encoder, world.StandInJudge())
        models = (QuickModels if plan.quick else Models).of(tools, "encoder")
        work = Audit(dataset, models, Settings(seed=plan.seed))
        with shelf_for(folder, None) as shelf:
            work.run(shelf)
            disk = _bytes_in(places)
            with watch.step("save"):
                run = save_run(folder, work.record, work.tables | work.streamed)
            disk = max(disk, _bytes_in(places))
        with watch.step("report"):
            save_thumbnails(run, dataset.read_image)
            write_report(run)
    return run.record.timings | watch.steps, disk


def _gate(folder: Path) -> None:
    gate(Run(folder))


def _export(folder: Path, out: Path) -> None:
    export(folder, out)


def _bytes_in(folders: Sequence[Path]) -> int:
    return sum(file.stat().st_size for one in folders for file in one.rglob("*") if file.is_file())


def _findings(run: Run, planted: int) -> dict[str, Any]:
    wanted = (world.CLAIM, world.TRIGGER)
    right = [pattern.id for pattern in run.confirmed if (pattern.claim, pattern.trigger) == wanted]
    caption = pl.col("caption")
    rows = pl.scan_parquet(run.path / "samples.parquet", glob=False)
    rows = rows.filter(*(caption.str.contains(word) for word in wanted)).select("patterns")
    return {
        "Planted rows": planted,
        "Planted pattern confirmed": bool(right),
        "Planted rows in it": sum(bool(set(right) & set(ids)) for (ids,) in rows.collect().rows()),
        "Other confirmed patterns": len(run.confirmed) - len(right),
    }


def _tables(results: Sequence[Measured]) -> list[Table]:
    columns = ["", *(f"{result.rows:,} rows" for result in results)]
    rows = [[name, *(one.figures[name] for one in results)] for name in results[0].figures]
    if len(results) > 1:
        first, last = results[0], results[-1]
        more = last.figures["Disk (GB)"] - first.figures["Disk (GB)"]
        slope = 1e6 * more / (last.rows - first.rows)
        rows.append(["Disk for each further image (kB)", *[None] * (len(results) - 1), slope])
    names = dict.fromkeys(name for result in results for name in result.steps)
    steps = [[name, *(one.steps.get(name) for one in results)] for name in names]
    return [
        Table("Audit, gate and export", columns, rows),
        Table("Seconds in each step", columns, steps),
    ]
