"""What a user waits for: the whole default audit, from an empty cache to its report."""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any

from capcheck.api import audit
from capcheck.benchmarks.speed.trials import Pair, Trial
from capcheck.benchmarks.timing import peak_gigabytes
from capcheck.core.environment import environment
from capcheck.models.cache import Cache
from capcheck.reports.tables import Table

STEPS_NOTE = (
    "The scan includes the vocabulary. Look again is tiles and the judge's controls, confirm is "
    "the judge on patterns and any clustering, and rows is the judge on single claims."
)


def time_audit(pairs: Sequence[Pair], spec: str, runtime: str, folder: Path) -> Trial:
    """The run is left in `folder`."""
    with (
        tempfile.TemporaryDirectory(prefix="capcheck-") as empty,
        environment(CAPCHECK_RUNTIME=runtime, CAPCHECK_CACHE=empty),
    ):
        started, cpu = time.perf_counter(), time.process_time()
        run = audit([(pair.file, pair.caption) for pair in pairs], folder / "run", encoder=spec)
        seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
        with Cache() as cache:
            held = {holding.kind: holding.entries for holding in cache.holdings()}
    steps = run.record.timings
    return Trial(
        steps=steps | {"reports and other": seconds - sum(steps.values())},
        texts=held.pop("text", 0),
        peak_gigabytes=peak_gigabytes(),
        cpu_seconds=cpu,
        outputs=held,
    )


def audit_tables(audits: Sequence[Trial], loops: Sequence[Trial]) -> list[Table]:
    """`loops` are the usual loop's trials."""

    def totals(trials: Sequence[Trial]) -> list[Any]:
        cpu = [trial.cpu_seconds for trial in trials if trial.cpu_seconds]
        return [
            median(trial.seconds() for trial in trials),
            median(sum(trial.steps.values()) for trial in trials),
            median(cpu) if cpu else None,
        ]

    own, usual = totals(audits), totals(loops)
    ratios = [other and one / other for one, other in zip(own, usual, strict=True)]
    names = "Seconds", "Seconds with loading", "CPU seconds with loading"
    rows = [list(row) for row in zip(names, own, usual, ratios, strict=True)]
    peak = max(filter(None, (trial.peak_gigabytes for trial in audits)), default=None)
    first = audits[0]
    work: list[list[Any]] = [
        ["Images and tiles encoded", first.outputs.get("image", 0)],
        ["Texts encoded", first.texts],
        ["Images shown to the judge", first.outputs.get("judge features")],
        ["The judge's replies", first.outputs.get("reply", 0)],
        ["Peak memory (GB)", peak],
    ]
    seconds = {step: median(trial.steps.get(step, 0.0) for trial in audits) for step in first.steps}
    steps = [[step, taken, taken / sum(seconds.values())] for step, taken in seconds.items()]
    return [
        Table("The whole audit", ["", "Audit", "Usual loop", "Times the loop's"], rows),
        Table("The whole audit, by step", ["", "Seconds", "Share"], steps, STEPS_NOTE),
        Table("The whole audit's work", ["", "Value"], work),
    ]
