"""The four tasks as questions, and how an encoder and a chat model each answer them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from capcheck.benchmarks.mischief.pairs import Pair
from capcheck.benchmarks.runner import asking
from capcheck.benchmarks.runner.asking import YES_NO, Record
from capcheck.core.types import Picture
from capcheck.detectors.protocols import Assessment
from capcheck.models.chat import ChatModel, Request
from capcheck.models.encoder import Encoder

C2I, I2C, DCI, DCI_FREE, PC = TASKS = ("C2I", "I2C", "DCI one-to-one", "DCI free", "PC")
FIRST_SECOND = ("A", "B")
_TEMPLATES = {C2I: "c2i", I2C: "i2c", DCI: "dci", DCI_FREE: "dci_free", PC: "match"}


@dataclass(frozen=True)
class Question:
    pair: Pair
    task: str
    pictures: tuple[Picture, ...]
    captions: tuple[str, ...]
    truth: str
    about: int = 0
    """In a free pick, the image whose caption is wanted."""

    @property
    def choices(self) -> tuple[str, str]:
        return YES_NO if self.task == PC else FIRST_SECOND

    @property
    def prompt(self) -> str:
        return asking.prompt(_TEMPLATES[self.task], captions=self.captions, about=self.about)

    def record(self, model: str, **outcome: Any) -> Record:
        groups = {"subset": self.pair.subset, "category": self.pair.category}
        return Record(
            model=model,
            item=self.pair.id,
            task=self.task,
            groups={name: [value] for name, value in groups.items() if value},
            pictures=self.pictures,
            prompt=self.prompt,
            truth=self.truth,
            chance=0.5,
            **outcome,
        )


def questions_for(pair: Pair) -> Iterator[Question]:
    """Every choice comes in both orders, so that a fixed answer is right half the time."""
    pictures = tuple(photo.picture for photo in pair.photos)
    for own, picture in enumerate(pictures):
        for other in (0, 1):
            yield Question(pair, PC, (picture,), (pair.captions[other],), YES_NO[own != other])
        for swap, step in enumerate((1, -1)):
            yield Question(pair, I2C, (picture,), pair.captions[::step], FIRST_SECOND[own ^ swap])
    if len(pictures) == 1:
        return
    for swap, step in enumerate((1, -1)):
        shown = pictures[::step]
        yield Question(pair, DCI, shown, pair.captions, FIRST_SECOND[swap])
        for own in (0, 1):
            truth = FIRST_SECOND[own ^ swap]
            yield Question(pair, C2I, shown, (pair.captions[own],), truth)
            yield Question(pair, DCI_FREE, shown, pair.captions, truth, about=own)


def by_prompt(judge: ChatModel, questions: Sequence[Question]) -> list[Record]:
    requests = [Request(asked.prompt, asked.pictures, asked.choices) for asked in questions]
    replies = asking.ask(judge, requests, "Minimal pairs")
    return [
        asked.record(judge.info.spec, **asking.outcome(reply, asked.choices))
        for asked, reply in zip(questions, replies, strict=True)
    ]


def by_score(encoder: Encoder, questions: Sequence[Question], notes: list[str]) -> list[Record]:
    pairs = list(dict.fromkeys(pair for asked in questions for pair in _pairs_in(asked)))
    found = dict(zip(pairs, asking.assess(encoder, pairs), strict=True))
    true = [_pairs_in(asked)[0] for asked in questions if asked.truth == "Yes"]
    threshold = asking.caption_threshold(encoder, true, notes)
    return [
        asked.record(encoder.info.spec, **_pick(asked, found, threshold)) for asked in questions
    ]


def _pairs_in(question: Question) -> list[tuple[Picture, str]]:
    return [(picture, caption) for picture in question.pictures for caption in question.captions]


def _pick(
    question: Question, found: Mapping[tuple[Picture, str], Assessment], threshold: float | None
) -> dict[str, Any]:
    scores = []
    for pair in _pairs_in(question):
        if (score := found[pair].score) is None:
            return {"error": found[pair].reason or "no score"}
        scores.append(score)
    if question.task == PC:
        if threshold is None:
            return {"error": asking.NO_THRESHOLD}
        scores.append(threshold)
    elif question.task == DCI:
        scores = [scores[0] + scores[3], scores[1] + scores[2]]
    elif question.task == DCI_FREE:
        scores = scores[2 * question.about :][:2]
    return asking.best_of(scores, question.choices)


def both_picks(picks: Sequence[Record]) -> list[Record]:
    """Join each two free picks into one answer, which is right only if both are."""
    return [
        replace(
            first,
            truth=f"{first.truth}{second.truth}",
            answer=first.answer + second.answer if first.answer and second.answer else None,
            error=first.error or second.error,
            chance=0.25,
        )
        for first, second in zip(picks[::2], picks[1::2], strict=True)
    ]
