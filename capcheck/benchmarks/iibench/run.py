"""Asking II-Bench's questions in each mode, scoring them, and writing submissions."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from capcheck.benchmarks.iibench.items import GROUPS, OPTIONS, Item, find_shots, read_items
from capcheck.benchmarks.iibench.published import extract_as_published
from capcheck.benchmarks.runner import asking, figures
from capcheck.benchmarks.runner.asking import Models, Record
from capcheck.benchmarks.runner.extraction import extract_letter
from capcheck.benchmarks.runner.figures import Figure
from capcheck.benchmarks.runner.results import Results, Section, worst_failures
from capcheck.benchmarks.runner.rows import choose, write_rows
from capcheck.core.errors import CapcheckError
from capcheck.core.text import digest
from capcheck.models.chat import ChatModel, Request
from capcheck.models.encoder import Encoder

HINTS = ("domain", "emotion", "rhetoric")
SHOTS = {"1-shot": 1, "2-shot": 2, "3-shot": 3}
CHOICES = asking.LETTERS[:OPTIONS]
BASELINE = "longest option"
NOTE = (
    "Misses and errors count against accuracy. The few-shot modes leave out the three examples. "
    "The longest option is a baseline that never sees the image."
)
ENCODER_NOTE = (
    "An encoder cannot read a question, a hint or an example. It picks the option that best "
    "matches the image, and only in the mode 'none'."
)


@dataclass(frozen=True, kw_only=True)
class Protocol:
    modes: Sequence[str]
    extraction: str
    max_tokens: int


def run_iibench(
    data: Path,
    models: Models,
    out: Path,
    protocol: Protocol,
    *,
    images: Path | None,
    dev: Path | None,
    limit: int | None,
    seed: int,
) -> Results:
    modes = protocol.modes
    if not models.judges and "none" not in modes:
        raise CapcheckError(f"{ENCODER_NOTE} Name a chat model with --judge.")
    items = choose(read_items(data, images, [m for m in modes if m in HINTS]), limit, seed)
    shots = find_shots(data, dev, images) if SHOTS.keys() & set(modes) else []
    models.prepare()
    runs, baselines = [], []
    for mode in modes:
        asked = [i for i in items if mode not in SHOTS or all(i.id != shot.id for shot in shots)]
        if not asked:
            raise CapcheckError(f"Only the examples of --mode {mode} are left. Raise --limit.")
        runs += [_by_score(encoder, asked) for encoder in models.encoders if mode == "none"]
        shown = shots[: SHOTS.get(mode, 0)]
        runs += [_by_prompt(judge, asked, mode, shown, protocol) for judge in models.judges]
        baselines.append([_longest(item, mode) for item in asked])
    records = [record for run in runs for record in run]
    return Results(
        benchmark="iibench",
        title="II-Bench",
        models=models,
        settings={
            "data": data,
            "limit": limit,
            "seed": seed,
            "items": len(items),
            **vars(protocol),
        },
        notes=[*_submit(runs, out), *([ENCODER_NOTE] if models.encoders else [])],
        sections=list(_sections([*runs, *baselines], modes)),
        records=[record.stored() for record in records],
        failures=worst_failures(records),
    )


def _record(item: Item, model: str, mode: str, **fields: Any) -> Record:
    shown: dict[str, Any] = {"pictures": [item.photo.picture], "prompt": _prompt(item, mode)}
    return Record(
        model=model,
        item=item.id,
        task="implication",
        mode=mode,
        groups=item.groups,
        truth=item.answer,
        chance=1 / OPTIONS,
        **shown | fields,
    )


def _prompt(item: Item, mode: str, shots: Sequence[Item] = ()) -> str:
    hint = item.groups[mode] if mode in HINTS else ()
    return asking.prompt("implication", item=item, shots=shots, hint=hint, reason=mode == "cot")


def _by_prompt(
    judge: ChatModel, items: Sequence[Item], mode: str, shots: Sequence[Item], protocol: Protocol
) -> list[Record]:
    published = protocol.extraction == "published"
    extract = extract_as_published if published else extract_letter
    form: dict[str, Any] = {"choices": CHOICES}
    if published or mode == "cot":
        form = {"max_tokens": protocol.max_tokens}
    requests = [
        Request(_prompt(item, mode, shots), tuple(i.photo.picture for i in (*shots, item)), **form)
        for item in items
    ]
    replies = asking.ask(judge, requests, f"II-Bench, {mode}")
    return [
        _record(
            item,
            judge.info.spec,
            mode,
            prompt=request.prompt,
            pictures=request.pictures,
            **asking.outcome(reply, request.choices, extract(reply.text, item.options)),
        )
        for item, request, reply in zip(items, requests, replies, strict=True)
    ]


def _by_score(encoder: Encoder, items: Sequence[Item]) -> list[Record]:
    pairs = [(item.photo.picture, option) for item in items for option in item.options]
    assessments, records = asking.assess(encoder, pairs), []
    for index, item in enumerate(items):
        own = assessments[index * OPTIONS : (index + 1) * OPTIONS]
        scores = [found.score for found in own if found.score is not None]
        if len(scores) == OPTIONS:
            outcome = asking.best_of(scores, CHOICES)
        else:
            outcome = {"error": next((found.reason for found in own if found.reason), "no score")}
        records.append(_record(item, encoder.info.spec, "none", **outcome))
    return records


def _longest(item: Item, mode: str) -> Record:
    lengths = [len(option) for option in item.options]
    return _record(item, BASELINE, mode, answer=CHOICES[lengths.index(max(lengths))])


def _sections(runs: Sequence[Sequence[Record]], modes: Sequence[str]) -> Iterator[Section]:
    scored = [known for run in runs if (known := [r for r in run if r.truth])]
    yield Section("Accuracy", [figures.accuracy(str(run[0].mode), run) for run in scored], NOTE)
    asked = [run for run in runs if run[0].model != BASELINE]
    yield Section("Unanswered", [figure for run in asked for figure in _unanswered(run)])
    for mode in modes:
        parts = [
            figure.model_copy(update={"name": f"{group.replace('_', ' ')}: {figure.name}"})
            for group in GROUPS
            for run in scored
            if run[0].mode == mode
            for figure in figures.breakdown(run, group)
        ]
        yield Section("Breakdown", parts, mode=mode)


def _unanswered(run: Sequence[Record]) -> Iterator[Figure]:
    for status in ("miss", "error"):
        yield Figure(
            model=run[0].model,
            name=f"{run[0].mode}: {status} rate",
            value=figures.share(record.status == status for record in run),
            items=len(run),
            questions=len(run),
        )


def _submit(runs: Sequence[Sequence[Record]], out: Path) -> list[str]:
    folder = out / "submissions"
    for run in runs:
        model = run[0].model
        # The digest keeps apart two models whose names differ only in what a file name drops.
        name = re.sub(r"[^\w.]+", "-", model)[-60:].strip("-.") + "-" + digest(model)[:6]
        answers = ({"id": record.item, "answer": record.answer or ""} for record in run)
        write_rows(folder / f"{name}-{run[0].mode}.jsonl", answers)
    hidden = len({record.item for run in runs for record in run if record.truth is None})
    unscored = [f"Questions with no published answer ({hidden:,}) are not scored."] * bool(hidden)
    return [*unscored, f"A submission for each model and mode is in {folder}."]
