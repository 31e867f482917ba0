"""How long a calibration takes once its images and texts are in the cache."""

import time
from pathlib import Path
from typing import Any

from capcheck.benchmarks.saving import save_results
from capcheck.benchmarks.timing import hardware, in_new_process, peak_gigabytes
from capcheck.calibrating import calibrate
from capcheck.reports.tables import Table

NOTES = ("Each round is a new process, with no judge. A first round fills the cache.",)
COLUMNS = ["Round", "Images", "Probes fitted", "Seconds", "CPU seconds", "Peak GB"]


def time_calibration(data: list[str], options: dict[str, Any], out: Path) -> list[Table]:
    rows = [
        [name, *in_new_process(_round, data, options, out / "profile.json")]
        for name in ("First", "Cached")
    ]
    tables = [Table("Calibrating", COLUMNS, rows, hardware())]
    save_results(out, "The time to calibrate", NOTES, tables, {})
    return tables


def _round(data: list[str], options: dict[str, Any], profile: Path) -> list[object]:
    started, used = time.perf_counter(), time.process_time()
    sight = calibrate(data, profile, judge=None, **options).sight
    seconds = time.perf_counter() - started, time.process_time() - used
    return [sight.images, len(sight.concepts), *seconds, peak_gigabytes()]
