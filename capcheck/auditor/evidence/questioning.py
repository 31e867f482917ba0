"""Putting questions to the judge within a budget, and keeping its answers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import polars as pl

from capcheck.auditor.evidence.close_up import halves, side_by_side
from capcheck.auditor.images import Images
from capcheck.claims.kinds import kind_of
from capcheck.core.progress import Advance, track
from capcheck.core.types import Claim
from capcheck.detectors.adapters import JudgeSource
from capcheck.detectors.protocols import Answer, Item
from capcheck.runs.record import ANSWERS

CLOSE_UP = "close-up"
OTHER_KIND = "the judge does not take this kind of claim"


@dataclass(frozen=True)
class Query:
    position: int
    concept: str
    kind: str
    subject: str | None
    sample_id: str
    value: str | None = None

    @classmethod
    def about(cls, mention: dict[str, Any]) -> "Query":
        return cls(*(mention[name] for name in cls.__dataclass_fields__))

    @property
    def claim(self) -> Claim:
        return Claim("", 0, 0, self.concept, self.kind, self.subject, self.value)

    @property
    def key(self) -> tuple[int, str]:
        return self.position, self.concept


class Panel:
    """A question costs one unit of budget the first time that this audit asks it, cached or not."""

    def __init__(self, judge: JudgeSource, images: Images) -> None:
        self._judge = judge
        self.kinds = judge.kinds
        self._images = images
        self._answers: dict[tuple[tuple[int, str], bool], Answer] = {}
        self._log: list[dict[str, Any]] = []
        self._limit = self._second_halves = 0
        self._advance: Advance = lambda steps: None

    @property
    def asked(self) -> int:
        return len(self._answers) + self._second_halves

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
        self,
        queries: Sequence[Query],
        purpose: str,
        patterns: Sequence[str] = (),
        close: bool = False,
    ) -> list[float | None]:
        """The probability that each claim is true. The caller keeps within `left`.

        A `close` look is for a claim of a side. It asks for the subject in each of two halves.
        """
        new = list({one.key: one for one in queries if not self.knows(one, close)}.values())
        new.sort(key=lambda query: query.position)  # an image's questions are cheaper together
        step = self._judge.batch_size or max(len(new), 1)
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
                    "purpose": CLOSE_UP if close else purpose,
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

    def heard(self) -> pl.DataFrame:
        """The answers about whole images, with those that `ask` has yet to return."""
        keys = self._images.table["image_key"]
        rows = [
            (keys[position], concept, answer.probability)
            for ((position, concept), close), answer in self._answers.items()
            if not close
        ]
        schema = {"image_key": pl.String, "concept": pl.String, "value": pl.Float64}
        return pl.DataFrame(rows, schema, orient="row")

    def _put(self, queries: Sequence[Query], close: bool) -> None:
        pictures = self._images.pictures([query.position for query in queries])
        pairs = list(zip(pictures, queries, strict=True))
        if close:
            items = [item for picture, one in pairs for item in halves(picture, one.claim)]
        else:
            items = [Item.about(picture, [one.claim]) for picture, one in pairs]
        seen = {one.item: Answer(one.value, one.reason) for one in self._judge.observe(items)}
        answers = [seen.get(index, Answer(None, OTHER_KIND)) for index in range(len(items))]
        if close:
            answers = list(map(side_by_side, answers[::2], answers[1::2]))
            self._second_halves += len(queries)
        for query, answer in zip(queries, answers, strict=True):
            self._answers[query.key, close] = answer
        self._advance(len(items))


def _truth(query: Query, shown: float | None) -> float | None:
    return 1 - shown if shown is not None and kind_of(query.kind).denies else shown
