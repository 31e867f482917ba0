"""A chat model as the detector that reads every row.

A model that can write JSON checks all of a sample's claims in one request, and gives reasons. Any
other is asked a yes-or-no question for each claim, and one for the caption.
"""

import json
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from capcheck.claims.kinds import KINDS, kind_of
from capcheck.core.errors import CapcheckError
from capcheck.core.progress import say
from capcheck.core.types import Claim, ParsedCaption, Picture, Thresholds
from capcheck.detectors.adapters import DetectorSource, JudgeSource
from capcheck.detectors.encoder import caption_score
from capcheck.detectors.judge import CHOICES, EVEN_ODDS, ChatJudge, read_answer
from capcheck.detectors.protocols import Answer, Assessment, Item, Judge, Question
from capcheck.detectors.source import Source, Toolkit
from capcheck.models.chat import UNANSWERED, ChatModel, Reply, Request
from capcheck.models.prompts import object_schema, render_prompt
from capcheck.profiles.profile import JudgeProfile, Profile

WRONG_DETAIL = 0.2  # a caption with a wrong detail is flagged, but outranks another image's caption
MOST_CLAIMS = 200  # beyond this, the reply would not fit a model's limit on output
TOKENS_PER_CHECK = 48
MOST_CUES = 3
REASON_LENGTH = 200
CUE_LENGTH = 40

VERDICTS = ("yes", "no", "unclear")
_CHECK = object_schema(
    number={"type": "integer"},
    verdict={"type": "string", "enum": list(VERDICTS)},
    reason={"type": "string"},
)
_SCHEMA = object_schema(
    checks={"type": "array", "items": _CHECK},
    cues={"type": "array", "items": {"type": "string"}},
)


def judge_source(tools: Toolkit) -> Source:
    assert tools.judge is not None
    if isinstance(tools.judge, ChatJudge):
        return DetectorSource(JudgeDetector(tools.judge.model, tools.profile.judge), "judge")
    return DetectorSource(OwnJudgeDetector(tools.judge, tools.profile), "judge")


class OwnJudgeDetector:
    """A user's judge cannot read a caption, so a caption is scored by its claims."""

    def __init__(self, judge: Judge, profile: Profile) -> None:
        self.judge = JudgeSource(judge, profile)
        self.info, self.kinds = self.judge.info, self.judge.kinds
        self.thresholds = profile.judge.as_detector["structured"]

    def assess(self, items: Sequence[Item]) -> list[Assessment]:
        asked = [Item.about(item.picture, distinct_claims(item)) for item in items]
        seen = self.judge.observe(asked)
        answers = (Answer(one.value, one.reason) for one in seen)
        return [
            self._read(item, list(islice(answers, len(distinct_claims(item))))) for item in items
        ]

    def _read(self, item: Item, answers: Sequence[Answer]) -> Assessment:
        scores = [score for score in _claim_scores(item, answers) if score is not None]
        whole = (
            Answer(caption_score(np.array(scores)))
            if scores
            else Answer(None, "no claim that the judge could check")
        )
        return _read_answers(item, whole, answers, self.thresholds)


class JudgeDetector:
    kinds = KINDS

    def __init__(self, model: ChatModel, profile: JudgeProfile) -> None:
        self.model = model
        self.profile = profile
        self.info = model.info
        self.batch_size = model.batch_size
        self.identity = model.key(Request(""))

    @cached_property
    def structured(self) -> bool:
        """Chosen once, since the two modes' scores do not compare."""
        able = self.model.writes_json
        if able is None:
            able = _passes_trial(self.model)
        if not able:
            say(f"{self.info.spec} is asked about one claim at a time, and gives no reasons.")
        return able

    @property
    def thresholds(self) -> Thresholds:
        return self.profile.as_detector["structured" if self.structured else "yes or no"]

    def assess(self, items: Sequence[Item]) -> list[Assessment]:
        fitting = [item for item in items if len(distinct_claims(item)) <= MOST_CLAIMS]
        assess = self._all_at_once if self.structured else self._one_by_one
        results = iter(assess(fitting))
        return [
            next(results)
            if len(distinct_claims(item)) <= MOST_CLAIMS
            else _unscored(item, f"caption too long: over {MOST_CLAIMS} claims")
            for item in items
        ]

    def _all_at_once(self, items: Sequence[Item]) -> list[Assessment]:
        replies = self.model.complete([structured_request(item) for item in items])
        return [_read_checks(item, reply) for item, reply in zip(items, replies, strict=True)]

    def _one_by_one(self, items: Sequence[Item]) -> list[Assessment]:
        questions = [question for item in items for question in claim_questions(item)]
        answers = iter(ChatJudge(self.model).answer(questions))
        replies = self.model.complete([caption_request(item) for item in items])
        return [
            _read_answers(
                item,
                read_answer(reply),
                list(islice(answers, len(distinct_claims(item)))),
                self.thresholds,
            )
            for item, reply in zip(items, replies, strict=True)
        ]


def distinct_claims(item: Item) -> list[Claim]:
    return list({_identity(claim): claim for claim in item.parsed.claims}.values())


def structured_request(item: Item) -> Request:
    claims = distinct_claims(item)
    numbers = list(range(1, len(claims) + 3))  # the claims, then the details and the topic
    return Request(
        render_prompt(
            __package__, "check_claims.txt", caption=item.caption, claims=claims, kind_of=kind_of
        ),
        (item.picture,),
        schema=_SCHEMA,
        max_tokens=TOKENS_PER_CHECK * (len(numbers) + 1),
        verdicts=VERDICTS,
        accept=lambda reply: [check["number"] for check in reply["checks"]] == numbers,
    )


def claim_questions(item: Item) -> list[Question]:
    return [Question.about(item.picture, claim) for claim in distinct_claims(item)]


def caption_request(item: Item) -> Request:
    prompt = render_prompt(__package__, "check_caption.txt", caption=item.caption)
    return Request(prompt, (item.picture,), CHOICES)


def _read_checks(item: Item, reply: Reply) -> Assessment:
    if reply.error is not None:
        return _unscored(item, reply.error)
    parsed = json.loads(reply.text)
    checks = parsed["checks"]
    shares = reply.verdict_probabilities
    if len(shares) != len(checks):
        shares = (None,) * len(checks)
    *claims, details, topic = answers = list(map(_read_check, checks, shares))
    score, reason = topic.probability, topic.reason
    if score is None:
        reason = "the model could not tell"
    elif details.probability is not None:
        score = min(score, WRONG_DETAIL + (1 - WRONG_DETAIL) * details.probability)
        reason = reason or details.reason
    found_fault = any(answer.reason for answer in answers)
    cues = [_tidy(cue, CUE_LENGTH).lower() for cue in parsed["cues"] if found_fault]
    spread = _for_each_claim(item, claims)
    return Assessment(
        score,
        claim_scores=[answer.probability for answer in spread],
        reason=reason,
        claim_reasons=[answer.reason for answer in spread],
        hints=list(dict.fromkeys(filter(None, cues)))[:MOST_CUES],
    )


def _read_check(check: dict[str, Any], shares: Sequence[float] | None) -> Answer:
    if check["verdict"] == "unclear":
        return Answer(None)
    true = check["verdict"] == "yes"
    reason = None if true else _tidy(check["reason"], REASON_LENGTH) or "the model says it is false"
    # Probabilities that contradict the verdict belong to some other token.
    if shares is None or (shares[0] > shares[1]) != true or not shares[0] + shares[1]:
        return Answer(float(true), reason)
    return Answer(shares[0] / (shares[0] + shares[1]), reason)


def _claim_scores(item: Item, answers: Sequence[Answer]) -> list[float | None]:
    return [
        1 - answer.probability
        if kind_of(claim.kind).denies and answer.probability is not None
        else answer.probability
        for claim, answer in zip(item.parsed.claims, _for_each_claim(item, answers), strict=True)
    ]


def _read_answers(
    item: Item, caption: Answer, answers: Sequence[Answer], thresholds: Thresholds
) -> Assessment:
    scores = _claim_scores(item, answers)
    known = [score for score in (caption.probability, *scores) if score is not None]
    failed = [answer for answer in (caption, *answers) if answer.probability is None]
    # A question that went unanswered may be the one about the false claim.
    if failed and not any(score < thresholds.claim for score in known):
        return Assessment(None, scores, failed[0].reason)
    return Assessment(caption.probability, scores, caption.reason)


def _for_each_claim(item: Item, answers: Sequence[Answer]) -> list[Answer]:
    by_identity = dict(zip(map(_identity, distinct_claims(item)), answers, strict=True))
    return [by_identity[_identity(claim)] for claim in item.parsed.claims]


def _identity(claim: Claim) -> tuple[str, bool]:
    return claim.concept, kind_of(claim.kind).denies


def _unscored(item: Item, reason: str) -> Assessment:
    return Assessment(None, [None] * len(item.parsed.claims), reason)


def _tidy(text: str, length: int) -> str:
    return " ".join(text.encode(errors="replace").decode().split())[:length]


def _passes_trial(model: ChatModel) -> bool:
    """One easy case. Valid JSON proves little, since a server can force it from any model."""
    claims = (Claim("circle", 2, 8, "circle"), Claim("dog", 15, 18, "dog"))
    caption = "A circle and a dog."
    parsed = ParsedCaption("prose", ((0, len(caption)),), claims)
    item = Item(Picture("trial circle", _draw_circle), caption, parsed)
    (reply,) = model.complete([structured_request(item)])
    if reply.error and reply.error.startswith(UNANSWERED):
        raise CapcheckError(f"{model.info.spec} failed: {reply.error}. Run the command again.")
    circle, dog = _read_checks(item, reply).claim_scores
    return circle is not None and dog is not None and dog < EVEN_ODDS < circle


def _draw_circle() -> Image.Image:
    image = Image.new("RGB", (224, 224), "white")
    ImageDraw.Draw(image).ellipse((48, 48, 176, 176), "red")
    return image
