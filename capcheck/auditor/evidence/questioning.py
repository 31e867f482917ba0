"""Putting questions to the judge within a budget, and keeping its answers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import polars as pl

from capcheck.auditor.evidence.close_up import close_ups
from capcheck.auditor.images import Images
from capcheck.core.errors import CapcheckError
from capcheck.core.progress import Advance, track
from capcheck.core.types import ClaimKind
from capcheck.detectors.judge import EVEN_ODDS, ChatJudge
from capcheck.detectors.protocols import Answer, Judge, Question
from capcheck.runs.record import ANSWERS

CLOSE_UP = "close-up"


@dataclass(frozen=True)
class Query:
    position: int
    concept: str
    kind: ClaimKind
    subject: str | None
    sample_id: str

    @classmethod
    def about(cls, mention: dict[str, Any]) -> "Query":
        return cls(*(mention[name] for name in cls.__dataclass_fields__))

    @property
    def key(self) -> tuple[int, str]:
        return self.position, self.concept


class Panel:
    """A question costs one unit of budget the first time that this audit asks it, cached or not."""

    def __init__(self, judge: Judge, images: Images) -> None:
        self._judge = judge
        self.firm_below: float = getattr(judge, "firm_below", EVEN_ODDS)
        self._images = images
        self.close_up_from = (
            judge.close_up_from if isinstance(judge, ChatJudge) and images.has_regions else None
        )
        self._answers: dict[tuple[tuple[int, str], bool], Answer] = {}
        self._log: list[dict[str, Any]] = []
        self._limit = 0
        self._advance: Advance = lambda steps: None

    @property
    def asked(self) -> int:
        return len(self._answers)

    @property
    def left(self) -> int:
        return self._limit - self.asked

    @contextmanager
    def spending(self, title: str, budget: int) -> Iterator[None]:
        self._limit = self.asked + budget
        with track(title, budget) as self._advance:
            yield

    def knows(self, query: Query, close: bool = False) -> bool:
        return (query.key, close) in self._answers

    def ask(
        self, queries: Sequence[Query], purpose: str, patterns: Sequence[str] = ()
    ) -> list[float | None]:
        """The probability that each claim is true. The caller keeps within `left`."""
        close = purpose == CLOSE_UP
        new = list({one.key: one for one in queries if not self.knows(one, close)}.values())
        new.sort(key=lambda query: query.position)  # an image's questions are cheaper together
        step = getattr(self._judge, "batch_size", None) or max(len(new), 1)
        for start in range(0, len(new), step):
            self._put(new[start : start + step], close)
        for index, query in enumerate(queries):
            answer = self._answers[query.key, close]
            self._log.append(
                {
                    "sample_id": query.sample_id,
                    "image_key": self._images.table["image_key"][query.position],
                    "concept": query.concept,
                    "kind": query.kind,
                    "purpose": purpose,
                    "pattern": patterns[index] if patterns else None,
                    "probability": answer.probability,
                    "reason": answer.reason,
                }
            )
        return [_truth(one, self._answers[one.key, close].probability) for one in queries]

    def table(self, patterns: Sequence[str]) -> pl.DataFrame:
        """Every answer. One for a candidate that is not among `patterns` names no pattern."""
        listed = pl.when(pl.col("pattern").is_in(patterns)).then("pattern")
        return pl.DataFrame(self._log, schema=ANSWERS).with_columns(listed)

    def _put(self, queries: Sequence[Query], close: bool) -> None:
        positions = [query.position for query in queries]
        if close:
            pictures = close_ups(self._images, positions, [query.concept for query in queries])
        else:
            pictures = self._images.pictures(positions)
        questions = [
            Question(picture, query.concept, query.kind, query.subject)
            for picture, query in zip(pictures, queries, strict=True)
        ]
        answers = list(self._judge.answer(questions))
        if len(answers) != len(questions) or not all(map(_valid, answers)):
            raise CapcheckError(
                "A judge's answer() must return one Answer for each question, with a probability "
                "from 0 to 1, or None."
            )
        self._answers.update(zip(((one.key, close) for one in queries), answers, strict=True))
        self._advance(len(queries))


def _valid(answer: object) -> bool:
    return isinstance(answer, Answer) and (
        answer.probability is None or 0 <= answer.probability <= 1
    )


def _truth(query: Query, shown: float | None) -> float | None:
    return 1 - shown if shown is not None and query.kind == "absence" else shown
