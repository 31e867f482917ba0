"""Running the minimal-pair tasks, and the accuracies and biases that come of them."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from capcheck.benchmarks.mischief import tasks
from capcheck.benchmarks.mischief.drawn import draw_pairs
from capcheck.benchmarks.mischief.pairs import read_pairs
from capcheck.benchmarks.mischief.tasks import C2I, DCI_FREE, I2C, PC, TASKS
from capcheck.benchmarks.runner import figures
from capcheck.benchmarks.runner.asking import Models, Record
from capcheck.benchmarks.runner.figures import Figure
from capcheck.benchmarks.runner.results import Results, Section, worst_failures
from capcheck.benchmarks.runner.rows import choose

TASKS_NOTE = (
    "C2I picks an image for a caption, I2C a caption for an image, DCI pairs both with both, "
    "and PC says yes or no to one pair."
)
BIAS_NOTE = (
    "In points, over the questions that were answered. Confirmation bias is PC on true pairs minus "
    "false pairs, modality asymmetry is I2C minus C2I, and position bias is first options chosen "
    "minus second."
)


def run_mischief(
    data: Path | None,
    models: Models,
    out: Path,
    *,
    images: Path | None,
    count: int,
    limit: int | None,
    seed: int,
) -> Results:
    data = data or draw_pairs(out / "drawn", count, seed)
    pairs = choose(read_pairs(data, images), limit, seed, kind=lambda pair: pair.category)
    questions = [question for pair in pairs for question in tasks.questions_for(pair)]
    single = sum(len(pair.photos) == 1 for pair in pairs)
    notes = [f"Rows with one image ({single:,}) support only I2C and PC."] if single else []
    models.prepare()
    answers = [tasks.by_score(encoder, questions, notes) for encoder in models.encoders]
    answers += [tasks.by_prompt(judge, questions) for judge in models.judges]
    records = [record for found in answers for record in found]
    return Results(
        benchmark="mischief",
        title="Minimal pairs",
        models=models,
        settings={"data": data, "limit": limit, "seed": seed, "items": len(pairs)},
        synthetic=any(pair.synthetic for pair in pairs),
        notes=notes,
        sections=_sections(answers),
        records=[record.stored() for record in records],
        failures=worst_failures(records),
    )


def _sections(answers: Sequence[Sequence[Record]]) -> list[Section]:
    scored = [_by_task(records) for records in answers]
    overall = [figures.accuracy(*entry) for found in scored for entry in _with_halves(found)]
    biases = [figure for records in answers for figure in _biases(records)]
    sections = [Section("Accuracy", overall, TASKS_NOTE), Section("Bias", biases, BIAS_NOTE)]
    for group in ("subset", "category"):
        parts = [
            figure.model_copy(update={"name": f"{figure.name}: {task}"})
            for found in scored
            for task, records in found.items()
            for figure in figures.breakdown(records, group)
        ]
        sections.append(Section(f"By {group}", sorted(parts, key=lambda figure: figure.name)))
    return sections


def _by_task(records: Sequence[Record]) -> dict[str, list[Record]]:
    found = {task: [record for record in records if record.task == task] for task in TASKS}
    found[DCI_FREE] = tasks.both_picks(found[DCI_FREE])
    return {task: asked for task, asked in found.items() if asked}


def _with_halves(found: Mapping[str, list[Record]]) -> Iterator[tuple[str, list[Record]]]:
    yield from found.items()
    for name, truth in (("PC on true pairs", "Yes"), ("PC on false pairs", "No")):
        yield name, [record for record in found[PC] if record.truth == truth]


def _biases(records: Sequence[Record]) -> Iterator[Figure]:
    answered = [record for record in records if record.answer]

    def right(task: str, truth: str | None = None) -> dict[str, float]:
        chosen = (r for r in answered if r.task == task and truth in (None, r.truth))
        return figures.item_means(chosen, figures.is_right)

    biases = {
        "Confirmation bias": figures.paired_difference(right(PC, "Yes"), right(PC, "No")),
        "Modality asymmetry": figures.paired_difference(right(I2C), right(C2I)),
    }
    for task in TASKS[:-1]:
        picks = (record for record in answered if record.task == task)
        leaning = figures.item_means(picks, lambda record: 1 if record.answer == "A" else -1)
        biases[f"Position bias: {task}"] = list(leaning.values())
    for name, values in biases.items():
        if values:
            yield Figure(
                model=records[0].model,
                name=name,
                value=figures.signed_mean(values),
                unit="difference",
                items=len(values),
                chance=0,
            )
