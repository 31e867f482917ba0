"""Any `Detector` or `Judge` as a source. It may be a user's own, so its results are checked."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from capcheck.claims.kinds import FIRST_KINDS
from capcheck.core.errors import CapcheckError
from capcheck.core.types import ModelInfo, Thresholds
from capcheck.detectors.protocols import Answer, Assessment, Detector, Item, Judge, Question
from capcheck.detectors.source import HINT, SCORE, SHOWN, Cost, Observation, Source
from capcheck.profiles.profile import Profile


def info_of(model: object) -> ModelInfo:
    return getattr(model, "info", None) or ModelInfo(f"python:{type(model).__name__}")


class DetectorSource(Source):
    def __init__(self, detector: Detector, name: str = "detector", cost: Cost = Cost.QUESTIONS):
        self.detector, self.name, self.cost = detector, name, cost
        self.kinds = getattr(detector, "kinds", FIRST_KINDS)
        self.batch_size = getattr(detector, "batch_size", self.batch_size)
        self.info = info_of(detector)

    @property
    def thresholds(self) -> Thresholds | None:
        own = getattr(self.detector, "thresholds", None)
        if own and not all(map(math.isfinite, (own.caption, own.claim, own.doubt))):
            raise CapcheckError(f"A detector's thresholds must be finite numbers, not {own}.")
        return own

    @property
    def identity(self) -> str:
        return repr((self.name, self.thresholds, getattr(self.detector, "identity", None)))

    def observe(self, items: Sequence[Item]) -> Iterator[Observation]:
        numbers = [_supported(item, self) for item in items]
        given = [_with_claims(item, own) for item, own in zip(items, numbers, strict=True)]
        results = list(self.detector.assess(given)) if given else []
        if len(results) != len(items) or not all(isinstance(one, Assessment) for one in results):
            raise CapcheckError("A detector's assess() must return one Assessment for each item.")
        for index, (own, result) in enumerate(zip(numbers, results, strict=True)):
            if {len(result.claim_scores), len(result.claim_reasons)} - {0, len(own)}:
                raise CapcheckError(
                    "A detector must give one score for each of item.parsed.claims, or none at all."
                )
            yield Observation(index, None, SCORE, _number(result.score), result.reason)
            reasons = result.claim_reasons if len(result.claim_reasons) else [None] * len(own)
            for number, score, reason in zip(own, result.claim_scores, reasons, strict=False):
                yield Observation(index, number, SCORE, _number(score), reason)
            yield from (Observation(index, None, HINT, None, hint) for hint in result.hints)


class JudgeSource(Source):
    """The judge is given each claim's concept, and never the caption."""

    name = "judge"
    info: ModelInfo
    cost = Cost.QUESTIONS

    def __init__(self, judge: Judge, profile: Profile) -> None:
        self.judge = judge
        self.kinds = getattr(judge, "kinds", FIRST_KINDS)
        self.batch_size = getattr(judge, "batch_size", None)
        self.info = info_of(judge)
        self.trust = profile.trust(self.info)
        self._sight = profile.sight

    def sees(self, concept: str, kind: str) -> bool:
        """Under a calibrated profile, it is asked only about what it can be believed on."""
        return self._sight is None or self._sight.sees("judge", concept, kind)

    def observe(self, items: Sequence[Item]) -> Iterator[Observation]:
        questions = {
            (index, number): Question.about(item.picture, item.parsed.claims[number])
            for index, item in enumerate(items)
            for number in _supported(item, self)
            if self.sees(item.parsed.claims[number].concept, item.parsed.claims[number].kind)
        }
        answers = list(self.judge.answer(list(questions.values()))) if questions else []
        if len(answers) != len(questions) or not all(map(_is_valid, answers)):
            raise CapcheckError(
                "A judge's answer() must return one Answer for each question, with a probability "
                "from 0 to 1, or None."
            )
        for (index, number), answer in zip(questions, answers, strict=True):
            yield Observation(index, number, SHOWN, _number(answer.probability), answer.reason)


def _supported(item: Item, source: Source) -> list[int]:
    return [at for at, claim in enumerate(item.parsed.claims) if claim.kind in source.kinds]


def _with_claims(item: Item, numbers: Sequence[int]) -> Item:
    claims = tuple(item.parsed.claims[number] for number in numbers)
    return replace(item, parsed=replace(item.parsed, claims=claims))


def _number(score: float | None) -> float | None:
    return float(score) if score is not None and math.isfinite(score) else None


def _is_valid(answer: object) -> bool:
    return isinstance(answer, Answer) and (
        answer.probability is None or 0 <= answer.probability <= 1
    )
