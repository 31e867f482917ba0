"""Running the listing questions, and accuracy by level, task and capability."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from capcheck.benchmarks.crosscheck.grading import Grader
from capcheck.benchmarks.crosscheck.listings import draw_listings
from capcheck.benchmarks.crosscheck.modes import answer_all
from capcheck.benchmarks.crosscheck.questions import CAPABILITIES, LEVELS, TASKS, read_questions
from capcheck.benchmarks.runner import figures
from capcheck.benchmarks.runner.asking import Models, Record
from capcheck.benchmarks.runner.figures import Figure
from capcheck.benchmarks.runner.results import Results, Section, worst_failures
from capcheck.benchmarks.runner.rows import choose
from capcheck.core.errors import CapcheckError
from capcheck.models.chat import ChatModel
from capcheck.stats.intervals import wilson

MEAN_NOTE = "Each figure is a mean of tasks, without any that the model could not do."
DROP_NOTE = (
    "In points: the level 1 task minus the mean of the level 2 and 3 tasks that need its "
    "capability. The chance column gives the drop that guessing would show."
)


def run_crosscheck(
    data: Path | None,
    models: Models,
    out: Path,
    *,
    grader: ChatModel | None,
    modes: Sequence[str],
    max_tokens: int,
    images: Path | None,
    count: int,
    limit: int | None,
    seed: int,
) -> Results:
    notes = [
        f"{encoder.info.spec} is an encoder, which cannot answer questions on a listing."
        for encoder in models.encoders
    ]
    if not models.judges:
        raise CapcheckError(f"{' '.join(notes)} Name a chat model with --judge.")
    data = data or draw_listings(out / "drawn", count, seed)
    questions = choose(read_questions(data, images), limit, seed, kind=lambda asked: asked.task)
    judges, grader = models.judges, grader or models.judges[0]
    used = Models(judges=list(dict.fromkeys([*judges, grader])))
    used.prepare()
    grading = Grader(grader, questions)
    runs = [
        grading.grade(answer_all(judge, questions, mode, max_tokens))
        for mode in modes
        for judge in judges
    ]
    records = [record for run in runs for record in run]
    settings = {"modes": modes, "max_tokens": max_tokens, "grader": grader.info.spec}
    return Results(
        benchmark="crosscheck",
        title="Conflicts in listings",
        models=used,
        settings={"data": data, "limit": limit, "seed": seed, "items": len(questions), **settings},
        synthetic=any(question.synthetic for question in questions),
        notes=notes + grading.notes,
        sections=list(_sections(runs, modes)),
        records=[record.stored() for record in records],
        failures=worst_failures(records),
    )


def _sections(runs: Sequence[Sequence[Record]], modes: Sequence[str]) -> Iterator[Section]:
    scored = [(str(run[0].mode), _by_task(run)) for run in runs]
    overall = [_mean(mode, tasks, TASKS) for mode, tasks in scored]
    yield Section("Accuracy", [figure for figure in overall if figure], MEAN_NOTE)
    needing = {name: [t for t in TASKS if n in TASKS[t]] for n, name in CAPABILITIES.items()}
    groupings: dict[str, Mapping[str, Collection[str]]]
    groupings = {"By level": LEVELS, "By capability": needing}
    for mode in modes:
        found = [tasks for own, tasks in scored if own == mode]
        for title, groups in groupings.items():
            means = (_mean(name, tasks, names) for tasks in found for name, names in groups.items())
            yield Section(title, [figure for figure in means if figure], mode=mode)
        yield Section("By task", [f for tasks in found for f in tasks.values()], mode=mode)
        scopes = {"All": list(TASKS)} | needing
        drops = (_drop(name, tasks, names) for tasks in found for name, names in scopes.items())
        yield Section("Drop from atomic to composed", [f for f in drops if f], DROP_NOTE, mode)


def _by_task(run: Sequence[Record]) -> dict[str, Figure]:
    found = {task: [record for record in run if record.task == task] for task in TASKS}
    return {task: figures.accuracy(task, records) for task, records in found.items() if records}


def _mean(name: str, tasks: Mapping[str, Figure], names: Collection[str]) -> Figure | None:
    parts = [tasks[task] for task in names if task in tasks]
    # Misses are the model's own doing, so a task that it missed throughout still pulls a mean down.
    done = [part for part in parts if part.errors < part.questions]
    if not any(part.value for part in done):
        return parts[0].model_copy(update={"name": name, **_counts(parts)}) if parts else None
    values = [part.value or wilson(0, part.items) for part in done]
    return Figure(
        model=done[0].model,
        name=name,
        value=figures.weighted_sum((1 / len(done), value) for value in values),
        chance=fmean(part.chance or 0 for part in done),
        **_counts(parts),
    )


def _counts(parts: Sequence[Figure]) -> dict[str, Any]:
    names = ("items", "questions", "misses", "errors")
    return {name: sum(getattr(part, name) for part in parts) for name in names}


def _drop(name: str, tasks: Mapping[str, Figure], names: Collection[str]) -> Figure | None:
    atomic = _mean(name, tasks, [task for task in names if len(TASKS[task]) == 1])
    composed = _mean(name, tasks, [task for task in names if len(TASKS[task]) > 1])
    if not (atomic and atomic.value and composed and composed.value):
        return None
    return Figure(
        model=atomic.model,
        name=name,
        value=figures.weighted_sum([(1, atomic.value), (-1, composed.value)]),
        unit="difference",
        chance=(atomic.chance or 0) - (composed.chance or 0),
        **_counts([atomic, composed]),
    )
