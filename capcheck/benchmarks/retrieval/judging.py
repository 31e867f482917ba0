"""A judge labels results, and both kinds of model are tested on pairs whose truth is known."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from capcheck.benchmarks.retrieval.pool import Probe
from capcheck.benchmarks.retrieval.rankings import CORRECT, ERROR_TYPES, INCORRECT, Ranking
from capcheck.benchmarks.retrieval.search import Embedded
from capcheck.benchmarks.runner import asking
from capcheck.benchmarks.runner.asking import YES_NO, Record
from capcheck.core.types import Picture
from capcheck.models.chat import ChatModel, Request

PAIRWISE, MATCHING = "Pairwise", "Matching"
_TYPES = dict(zip(asking.LETTERS, ERROR_TYPES, strict=False))


def label_results(
    judge: ChatModel, rankings: Sequence[Ranking], pictures: Mapping[str, Picture]
) -> None:
    """Add the judge's labels. It says whether a result is right, and only then what is wrong."""
    pairs = list(dict.fromkeys(p for r in rankings for p in r.pairs() if p[0] in pictures))
    matches = [_match(pictures[image], caption) for image, caption in pairs]
    verdicts = dict(zip(pairs, asking.ask(judge, matches, "Judging results"), strict=True))
    wrong = [pair for pair, reply in verdicts.items() if reply.text == "No"]
    requests = [
        Request(asking.prompt("error_type", caption=caption), (pictures[image],), tuple(_TYPES))
        for image, caption in wrong
    ]
    labels = {pair: CORRECT for pair, reply in verdicts.items() if reply.text == "Yes"}
    for pair, reply in zip(wrong, asking.ask(judge, requests, "Naming errors"), strict=True):
        labels[pair] = _TYPES.get(reply.text, INCORRECT)
    failed = {pair: asking.outcome(reply).get("error") for pair, reply in verdicts.items()}
    for ranking in rankings:
        ranking.labels[judge.info.spec] = [labels.get(pair) for pair in ranking.pairs()]
        errors = (failed.get(pair, f"image {pair[0]} is missing") for pair in ranking.pairs())
        if found := [error for error in errors if error]:
            ranking.errors[judge.info.spec] = found


def probe_judge(
    judge: ChatModel, probes: Sequence[Probe], pictures: Mapping[str, Picture]
) -> list[Record]:
    asked = [(probe, *side) for probe in probes for side in _sides(probe)]
    requests = [_match(pictures[image], probe.caption) for probe, image, _ in asked]
    replies = asking.ask(judge, requests, "Known pairs")
    return [
        _record(
            judge.info.spec,
            MATCHING,
            probe,
            [pictures[image]],
            truth,
            asking.outcome(reply, YES_NO),
        )
        for (probe, image, truth), reply in zip(asked, replies, strict=True)
    ]


def probe_encoder(
    vectors: Embedded,
    threshold: float | None,
    probes: Sequence[Probe],
    pictures: Mapping[str, Picture],
) -> Iterator[Record]:
    for probe in probes:
        images = probe.negative, probe.positive  # a tie goes to the first, so it is wrong
        scores = {
            name: float(vectors.images[name] @ vectors.texts[probe.caption]) for name in images
        }
        picked = asking.best_of([scores[name] for name in images], ("negative", "positive"))
        shown = [pictures[name] for name in images]
        yield _record(vectors.model, PAIRWISE, probe, shown, "positive", picked)
        for image, truth in _sides(probe):
            outcome = {"error": asking.NO_THRESHOLD}
            if threshold is not None:
                outcome = asking.best_of([scores[image], threshold], YES_NO)
            yield _record(vectors.model, MATCHING, probe, [pictures[image]], truth, outcome)


def _sides(probe: Probe) -> list[tuple[str, str]]:
    return [(probe.positive, "Yes"), (probe.negative, "No")]


def _match(picture: Picture, caption: str) -> Request:
    return Request(asking.prompt("match", captions=[caption]), (picture,), YES_NO)


def _record(
    model: str, task: str, probe: Probe, shown: list[Picture], truth: str, outcome: dict[str, Any]
) -> Record:
    return Record(
        model=model,
        item=probe.id,
        task=task,
        groups={"negative": [probe.kind]},
        pictures=shown,
        prompt=probe.caption,
        truth=truth,
        chance=0.5,
        **outcome,
    )
