"""Timing the contenders in turn. Finished trials are kept, so a run can be resumed."""

import io
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any

from PIL import Image

from capcheck.benchmarks import timing
from capcheck.benchmarks.labels import Labels
from capcheck.benchmarks.saving import save_results
from capcheck.benchmarks.speed.fidelity import fidelity
from capcheck.benchmarks.speed.single_pairs import SinglePairs, time_single_pairs
from capcheck.benchmarks.speed.trials import (
    CACHED,
    COLD,
    STEPS,
    WITH_LOADING,
    Pair,
    Trial,
    time_loop,
    time_scan,
)
from capcheck.benchmarks.speed.whole_audit import audit_tables, time_audit
from capcheck.claims.parsing import parse_caption
from capcheck.core.errors import BadImage, CapcheckError
from capcheck.core.files import write_atomic
from capcheck.core.progress import say
from capcheck.core.text import digest
from capcheck.datasets import ReadOptions, open_dataset
from capcheck.datasets.images import decode_image
from capcheck.models.checkpoint import find_checkpoint
from capcheck.models.runtime import choose_runtime
from capcheck.reports.tables import Table

SCAN, SAME, USUAL, FLOAT = "capcheck", "loop, same texts", "usual loop", "capcheck, float"
AUDIT = "whole audit"
FLOAT_RUNTIME = "cpu-float"
SINGLE_PAIRS = 128
TRIAL_FORMAT = "2"  # kept trials without CPU seconds by step are run again
CLOCKS = ("", False), (" (CPU seconds)", True)
NOTES = (
    "Each trial starts in a new process with empty caches, and uses one caption of each image.",
    "Rates are medians over the rounds, and leave out loading the model. With the vocabulary "
    "cached, they also leave out embedding it, which is done once for each encoder.",
)

Trials = Mapping[str, Sequence[Trial]]


@dataclass(frozen=True)
class Plan:
    encoder: str
    limit: int
    rounds: int
    fidelity: bool
    audit: bool = False
    same_texts: bool = True
    checker: bool = True


def run_speed(
    data: str, options: ReadOptions, plan: Plan, labels: Labels | None, out: Path
) -> tuple[list[Table], list[str]]:
    revision, runtime = find_checkpoint(plan.encoder).revision, choose_runtime().name
    hardware = f"{timing.hardware()}, {_threads()} in use"
    compared = plan.fidelity and runtime != FLOAT_RUNTIME
    with tempfile.TemporaryDirectory(prefix="capcheck-") as copies:
        pairs = _choose_pairs(data, options, plan.limit, Path(copies))
        set_up = [version("capcheck"), plan.encoder, revision, runtime, hardware, TRIAL_FORMAT]
        content = (digest(pair.file.name, pair.caption) for pair in pairs)
        folder = out / "trials" / digest(*set_up, *content)[:12]
        trials: dict[str, list[Trial]] = defaultdict(list)
        for name, number in _turns(plan) + [(FLOAT, 1)] * compared:
            trials[name].append(_resume(name, number, pairs, plan.encoder, runtime, folder))
        scans = {name: found for name, found in trials.items() if name != AUDIT}
        tables = [_speeds(scans, len(pairs)), _ratios(scans), _steps(scans)]
        if plan.checker:
            tables.append(_single_pairs(pairs, plan.encoder, runtime, folder / "checker.json"))
    if plan.audit:
        tables += audit_tables(trials[AUDIT], trials[USUAL])
    if compared:
        figures = fidelity(_place(folder, SCAN, 1), _place(folder, FLOAT, 1), pairs, labels)
        rows = [[name, value] for name, value in figures.items()]
        tables.append(Table(f"{runtime} against float torch", ["", "Value"], rows))
    notes = [f"{len(pairs):,} pairs; {plan.encoder}; {runtime}; {hardware}.", *NOTES]
    stored = {name: [trial.model_dump() for trial in found] for name, found in trials.items()}
    save_results(out, "Speed", notes, tables, {"trials": stored})
    return tables, notes


def _threads() -> int:
    """Every contender takes torch's count, which follows the CPU affinity and OMP_NUM_THREADS."""
    import torch

    return torch.get_num_threads()


def _choose_pairs(data: str, options: ReadOptions, limit: int, folder: Path) -> list[Pair]:
    """Local copies of the first pairs that every contender can score.

    A repeated image would cost capcheck nothing and the loops a full pass, so none is repeated.
    """
    pairs: dict[str, Pair] = {}
    with open_dataset(data, options) as dataset:
        for sample in dataset.samples():
            if sample.problem or not sample.caption or not parse_caption(sample.caption).sentences:
                continue
            try:
                if (key := digest(image := sample.read())) in pairs:
                    continue
                decode_image(image)
                Image.open(io.BytesIO(image))
            except (BadImage, OSError):
                continue
            (folder / key).write_bytes(image)
            pairs[key] = Pair(folder / key, sample.caption, sample.image)
            if len(pairs) == limit:
                break
    if not pairs:
        raise CapcheckError(f"{data} has no pair that a plain Pillow loop could score.")
    return list(pairs.values())


def _turns(plan: Plan) -> list[tuple[str, int]]:
    """Every other round goes backwards, so that a drift in the machine's speed favours no one."""
    names = [SCAN, *[SAME] * plan.same_texts, USUAL, *[AUDIT] * plan.audit]
    rounds = range(1, plan.rounds + 1)
    return [(name, n) for n in rounds for name in (names if n % 2 else names[::-1])]


def _place(folder: Path, name: str, number: int) -> Path:
    return folder / f"{name.replace(',', '').replace(' ', '-')}-{number}"


def _resume(
    name: str, number: int, pairs: Sequence[Pair], spec: str, runtime: str, folder: Path
) -> Trial:
    place = _place(folder, name, number)
    try:
        trial = Trial.model_validate_json((place / "trial.json").read_bytes())
    except (OSError, ValueError):
        say(f"Round {number}: {name}")
    else:
        say(f"Round {number}: {name} is taken from {place}")
        return trial
    if name in (SAME, USUAL):
        trial = timing.in_new_process(time_loop, pairs, spec, runtime, name == SAME)
    else:
        runtime = FLOAT_RUNTIME if name == FLOAT else runtime
        work = time_audit if name == AUDIT else time_scan
        trial = timing.in_new_process(work, pairs, spec, runtime, place)
    write_atomic(place / "trial.json", trial.model_dump_json(indent=1))
    return trial


def _single_pairs(pairs: Sequence[Pair], spec: str, runtime: str, file: Path) -> Table:
    try:
        taken = SinglePairs.model_validate_json(file.read_bytes())
    except (OSError, ValueError):
        say("Checker")
        taken = timing.in_new_process(time_single_pairs, pairs[:SINGLE_PAIRS], spec, runtime)
        write_atomic(file, taken.model_dump_json(indent=1))
    rows: list[list[Any]] = [
        [name, seconds, seconds / taken.scan]
        for name, seconds in (("scan", taken.scan), ("Checker.check", taken.checker))
    ]
    note = f"Warm, on the first {len(pairs[:SINGLE_PAIRS]):,} pairs, and with no second looks."
    return Table("One pair at a time", ["", "CPU seconds a pair", "Times the scan's"], rows, note)


def _seconds(trials: Sequence[Trial], left_out: Sequence[str], cpu: bool = False) -> float:
    return median(trial.seconds(left_out, cpu) for trial in trials)


def _speeds(trials: Trials, pairs: int) -> Table:
    rows: list[list[Any]] = []
    for name, found in trials.items():
        rates = [pairs / trial.seconds() for trial in found]
        peak = max(filter(None, (trial.peak_gigabytes for trial in found)), default=None)
        cold, warm = (pairs / _seconds(found, left_out) for left_out in (COLD, CACHED))
        rows.append([name, cold, f"{min(rates):.2f}-{max(rates):.2f}", warm, found[0].texts, peak])
    columns = ["", "Cold", "Range", "Vocabulary cached", "Texts encoded", "Peak memory (GB)"]
    return Table("Pairs a second", columns, rows)


def _ratios(trials: Trials) -> Table:
    def ratios(name: str, cpu: bool) -> list[float]:
        return [
            _seconds(trials[name], left_out, cpu) / _seconds(trials[SCAN], left_out, cpu)
            for left_out in (COLD, CACHED, WITH_LOADING)
        ]

    loops = [name for name in (SAME, USUAL) if name in trials]
    rows = [[name + label, *ratios(name, cpu)] for name in loops for label, cpu in CLOCKS]
    columns = ["Against", "Cold", "Vocabulary cached", "Cold, with loading"]
    return Table("How many times as fast capcheck is", columns, rows)


def _steps(trials: Trials) -> Table:
    def medians(found: Sequence[Trial], cpu: bool) -> list[float]:
        counted = [trial.cpu_steps if cpu else trial.steps for trial in found]
        return [median(steps.get(step, 0.0) for steps in counted) for step in STEPS]

    rows = [
        [name + label, *medians(found, cpu)]
        for name, found in trials.items()
        for label, cpu in CLOCKS
    ]
    note = "Images include decoding. Other is reading, finding claims and scoring."
    return Table("Seconds in each step", ["", *map(str.capitalize, STEPS)], rows, note)
