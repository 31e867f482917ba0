"""Auditing made-up datasets of several sizes, through to the report."""

import tempfile
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import polars as pl

from capcheck.auditor.model_roles import Models
from capcheck.auditor.pipeline import Audit
from capcheck.auditor.settings import Settings
from capcheck.benchmarks import timing
from capcheck.benchmarks.saving import save_results
from capcheck.benchmarks.scale import world
from capcheck.core.progress import say
from capcheck.datasets import open_dataset
from capcheck.decisions.gate.rules import gate
from capcheck.detectors.source import Toolkit
from capcheck.models.cache import Cache
from capcheck.profiles.profile import default_profile
from capcheck.reports.html import write_report
from capcheck.reports.tables import Table
from capcheck.reports.thumbnails import save_thumbnails
from capcheck.runs.folder import Run
from capcheck.runs.writing import check_destination, save_run, writing_run

NOTES = (
    "The pairs are made up and the models are stand-ins, so this measures capcheck's own work, "
    "and says nothing of its accuracy on photos.",
    "The map is of a sample, so its time does not grow with the rows.",
)


@dataclass(frozen=True)
class Measured:
    rows: int
    steps: dict[str, float]
    figures: dict[str, Any]


def run_scale(
    sizes: Sequence[int], regions: bool, seed: int, out: Path
) -> tuple[list[Table], list[str]]:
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
            planted = world.write_pairs(data, rows, seed)
            results.append(timing.in_new_process(_measure, data, planted, regions, seed, folder))
    tables = _tables(results)
    notes = [f"{timing.hardware()}; {'with' if regions else 'without'} regions.", *NOTES]
    save_results(out, "Scale", notes, tables, {"runs": list(map(asdict, results))})
    return tables, notes


def _measure(data: Path, planted: int, regions: bool, seed: int, folder: Path) -> Measured:
    watch, started, cpu = timing.Stopwatch(), time.perf_counter(), time.process_time()
    with open_dataset(data) as dataset, Cache(data.with_name("cache")) as cache:
        encoder = world.StandInEncoder(cache, regions)
        profile = default_profile()
        own = profile.encoder.model_copy(update={"spec": encoder.info.spec})
        tools = Toolkit(
            profile.model_copy(update={"encoder": own, "fusion": None}),
            encoder,
            world.StandInJudge(),
        )
        work = Audit(dataset, Models.of(tools, "encoder"), Settings(seed=seed))
        with writing_run(folder):
            work.run()
            with watch.step("save"):
                run = save_run(folder, work.record, work.tables)
            with watch.step("report"):
                save_thumbnails(run, dataset.read_image)
                write_report(run)
        seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
        figures = {
            "Seconds": seconds,
            "CPU seconds": cpu,
            "Peak memory (GB)": timing.peak_gigabytes(),
            "Cache (GB)": cache.size() / 1e9,
            "Report (MB)": run.report.stat().st_size / 1e6,
        }
        cache.close(trim=False)  # it is about to be deleted
    steps = run.record.timings | watch.steps
    steps["other"] = seconds - sum(steps.values())
    started = time.perf_counter()
    gate(Run(folder))
    figures["Seconds to gate the run"] = time.perf_counter() - started
    return Measured(run.counts.rows, steps, figures | _findings(run, planted))


def _findings(run: Run, planted: int) -> dict[str, Any]:
    wanted = (world.CLAIM, world.TRIGGER)
    right = [pattern.id for pattern in run.confirmed if (pattern.claim, pattern.trigger) == wanted]
    caption = pl.col("caption")
    rows = run.samples.filter(*(caption.str.contains(word) for word in wanted))
    return {
        "Planted rows": planted,
        "Planted pattern confirmed": bool(right),
        "Planted rows in it": sum(bool(set(right) & set(ids)) for ids in rows["patterns"]),
        "Other confirmed patterns": len(run.confirmed) - len(right),
    }


def _tables(results: Sequence[Measured]) -> list[Table]:
    columns = ["", *(f"{result.rows:,} rows" for result in results)]
    rows = [[name, *(one.figures[name] for one in results)] for name in results[0].figures]
    if len(results) > 1:
        whole = [one.figures["Seconds"] for one in results]
        rows.append(["Time over the first run's", *(seconds / whole[0] for seconds in whole)])
    names = dict.fromkeys(name for result in results for name in result.steps)
    steps = [[name, *(one.steps.get(name) for one in results)] for name in names]
    return [Table("Whole audit", columns, rows), Table("Seconds in each step", columns, steps)]
