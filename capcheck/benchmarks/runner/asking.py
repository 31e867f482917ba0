"""Putting questions to the audit's own models. Their cache is what lets a run resume."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from random import Random
from string import ascii_uppercase
from typing import Any, Literal

import jinja2
import numpy as np

from capcheck.auditor.evidence.calibration import MIN_PAIRS, MISMATCHED_QUANTILES, SHUFFLED_PAIRS
from capcheck.auditor.scan.scanner import Scanner
from capcheck.core.progress import track
from capcheck.core.types import ParsedCaption, Picture
from capcheck.detectors.encoder import EncoderSource
from capcheck.detectors.protocols import Assessment, Item
from capcheck.detectors.source import Toolkit
from capcheck.models.cache import Cache
from capcheck.models.chat import ChatModel, Reply, Request
from capcheck.models.encoder import Encoder, load_encoder
from capcheck.models.hosted import Hosted
from capcheck.models.load import load_chat
from capcheck.models.unusable import CHOSE_NONE, MALFORMED
from capcheck.profiles.profile import default_profile

BATCH = 48
"""Enough to keep a hosted model's connections busy, and few enough for progress to move."""
YES_NO = ("Yes", "No")
LETTERS = tuple(ascii_uppercase)
NO_THRESHOLD = "it ships with no threshold for yes or no, and the pairs are too few to set one"
_MISSES = (MALFORMED, CHOSE_NONE)
# Some local models open with "Answer:" whatever they are told, so their first token is no choice.
_PREFACED = re.compile(r"\W*(?:(?:the )?answer(?: is)?\W*)?(\w+)\s*(?:$|[).,:*])", re.IGNORECASE)
_PREFACED_TOKENS = 8

Status = Literal["right", "wrong", "miss", "error", "unscored"]


@dataclass(frozen=True)
class Models:
    encoders: Sequence[Encoder] = ()
    judges: Sequence[ChatModel] = ()

    @classmethod
    def load(
        cls, encoders: Sequence[str], judges: Sequence[str], store: Cache, hosted: Hosted
    ) -> "Models":
        models = cls(
            [load_encoder(spec, store) for spec in dict.fromkeys(encoders)],
            [load_chat(spec, store, hosted) for spec in dict.fromkeys(judges)],
        )
        for judge in models.judges:
            judge.first_replies.stop_watching()  # here, a reply with no answer is a result
        return models

    def all(self) -> list[Encoder | ChatModel]:
        return [*self.encoders, *self.judges]

    def prepare(self) -> None:
        for model in self.all():
            model.prepare()


@dataclass(frozen=True, kw_only=True)
class Record:
    """One model's answer to one question."""

    model: str
    item: str
    task: str
    mode: str | None = None
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    pictures: Sequence[Picture] = ()
    prompt: str
    truth: str | None
    chance: float | None = None
    reply: str = ""
    answer: str | None = None
    confidence: float | None = None
    """The answer's probability, or an encoder's margin. It compares only within one model."""
    error: str | None = None
    accepted: bool | None = None
    """A grader's verdict on an open answer. Any other answer must equal the truth."""

    @property
    def status(self) -> Status:
        if self.error:
            return "error"
        if self.answer is None:
            return "miss"
        if self.truth is None:
            return "unscored"
        right = self.answer == self.truth if self.accepted is None else self.accepted
        return "right" if right else "wrong"

    def stored(self) -> dict[str, Any]:
        values = {name: value for name, value in vars(self).items() if name != "pictures"}
        return values | {"status": self.status, "image_keys": [p.key for p in self.pictures]}


def outcome(reply: Reply, choices: Sequence[str] = (), answer: str | None = None) -> dict[str, Any]:
    """A record's fields for a reply. Choosing nothing is a miss, and any other failure an error."""
    if reply.error:
        return {"reply" if reply.error.startswith(_MISSES) else "error": reply.error}
    return {
        "reply": reply.text,
        "answer": reply.text if reply.text in choices else answer,
        "confidence": max(reply.probabilities) if reply.probabilities else None,
    }


def ask(model: ChatModel, requests: Sequence[Request], title: str) -> list[Reply]:
    """Requests about the same images go together, since a local model then reads them once."""
    order = sorted(range(len(requests)), key=lambda at: [p.key for p in requests[at].pictures])
    replies: dict[int, Reply] = {}
    step = max(BATCH, model.batch_size)  # under --batch, each call may wait for hours
    with track(f"{title}, {model.info.spec}", len(requests)) as advance:
        for start in range(0, len(order), step):
            batch = order[start : start + step]
            replies.update(
                zip(batch, _complete(model, [requests[at] for at in batch]), strict=True)
            )
            advance(len(batch))
    return [replies[at] for at in range(len(requests))]


def _complete(model: ChatModel, requests: Sequence[Request]) -> list[Reply]:
    """A model whose first token is none of the choices may write a few more to give one."""
    replies = model.complete(requests)
    again = [at for at, reply in enumerate(replies) if (reply.error or "").startswith(CHOSE_NONE)]
    freed = [replace(requests[at], choices=(), max_tokens=_PREFACED_TOKENS) for at in again]
    for at, reply in zip(again, model.complete(freed), strict=True):
        if (found := _PREFACED.match(reply.text)) and found[1].capitalize() in requests[at].choices:
            replies[at] = Reply(found[1].capitalize())
    return replies


def assess(encoder: Encoder, pairs: Sequence[tuple[Picture, str]]) -> list[Assessment]:
    """Score whole captions with the audit's detector."""
    detector = Scanner(EncoderSource(Toolkit(default_profile(), encoder)), encoder)
    items = [
        Item(picture, text, ParsedCaption("prose", ((0, len(text)),), ()))
        for picture, text in pairs
    ]
    assessments: list[Assessment] = []
    with track(f"Scoring, {encoder.info.spec}", len(items)) as advance:
        for start in range(0, len(items), BATCH):
            assessments += detector.assess(items[start : start + BATCH])
            advance(len(assessments) - start)
    return assessments


def caption_threshold(
    encoder: Encoder, true_pairs: Sequence[tuple[Picture, str]], notes: list[str]
) -> float | None:
    """The score below which an audit would flag a caption, found as the audit finds it."""
    if shipped := default_profile().thresholds(EncoderSource.name, encoder.info):
        return shipped.caption
    known, pick = set(true_pairs), partial(Random(0).choice, true_pairs)
    mixed = [(pick()[0], pick()[1]) for _ in range(SHUFFLED_PAIRS)]
    wrong = [pair for pair in dict.fromkeys(mixed) if pair not in known]
    scores = [found.score for found in assess(encoder, wrong) if found.score is not None]
    if len(scores) < MIN_PAIRS:
        return None
    threshold = float(np.quantile(scores, MISMATCHED_QUANTILES.caption))
    notes.append(
        f"{encoder.info.spec} says yes from a score of {threshold:.3f}, "
        f"a threshold that was set on {len(scores)} mismatched pairs."
    )
    return threshold


def best_of(scores: Sequence[float], choices: Sequence[str]) -> dict[str, Any]:
    """A record's fields for an encoder, which takes the choice that scores highest."""
    top, second = sorted(scores, reverse=True)[:2]
    return {
        "reply": " ".join(f"{score:.4f}" for score in scores),
        "answer": choices[scores.index(top)],
        "confidence": top - second,
    }


def prompt(name: str, /, **context: object) -> str:
    return _templates().get_template(f"{name}.j2").render(**context).strip()


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("capcheck.benchmarks.runner", "prompts"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["letters"] = LETTERS
    environment.filters.update(line=_line, quoted=_quoted)
    return environment


def _line(text: str) -> str:
    return " ".join(text.split())


def _quoted(text: str) -> str:
    """On one line and in quotes, a caption cannot pass for an option or for an order."""
    return '"' + _line(text).replace('"', "'") + '"'
