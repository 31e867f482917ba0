"""How long an audit is going to take, from the pace that this machine shows as the scan begins."""

import math
import os
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from PIL import Image

from capcheck.auditor.model_roles import Models
from capcheck.auditor.settings import Settings
from capcheck.core import progress
from capcheck.core.types import Claim, Picture
from capcheck.datasets import Dataset
from capcheck.detectors.protocols import Item, Question
from capcheck.models.endpoint import is_hosted

# A shorter stretch of the scan says little about its pace.
MEASURED_SECONDS = 2.0
# A pace can mislead: a resumed scan flies over the cached rows, and a cluster starts slowly.
# The time is given again once it is out by this factor, and by this many seconds.
OUT_BY_FACTOR, OUT_BY_SECONDS = 2, 120
# The later steps are tried on a picture for each core, up to this many, of a photo's size.
MOST_PICTURES, PICTURE_SIZE = 4, (640, 480)


@contextmanager
def announcing_time(dataset: Dataset, models: Models, settings: Settings) -> Iterator[None]:
    """Wrap the scan."""
    if not progress.is_shown():
        yield
        return
    if settings.engine == "local":  # Ray counts the rows as it cuts them into parts
        dataset.count_ahead()
    with progress.watching(_Announcer(models, settings).hear):
        yield


class _Announcer:
    def __init__(self, models: Models, settings: Settings) -> None:
        self._models, self._settings = models, settings
        self._since, self._done = progress.work_clock(), 0
        self._pace: float | None = None
        self._claims = [Claim("", 0, 0, word) for word in models.profile.vocabulary[:2]]

    def hear(self, done: int, total: int | None) -> None:
        seconds = progress.work_clock() - self._since
        if seconds < MEASURED_SECONDS or done == self._done:
            return
        pace, left = seconds / (done - self._done), None if total is None else max(total - done, 0)
        if self._is_news(pace, left):
            self._pace = pace
            with progress.aside():
                line = self._line(pace, left, total)
            progress.say(line)
        self._since, self._done = progress.work_clock(), done

    def _is_news(self, pace: float, left: int | None) -> bool:
        if self._pace is None:
            return True
        low, high = sorted((pace, self._pace))
        return high > OUT_BY_FACTOR * low and (left is None or (high - low) * left > OUT_BY_SECONDS)

    def _line(self, pace: float, left: int | None, rows: int | None) -> str:
        if left is None:
            parts = [f"about {_duration(1000 * pace)} for each 1,000 rows of the scan"]
        else:
            parts = [f"about {_duration(pace * left)} more for the scan"]
        # An audit that finds its vectors in the cache may well need to load no model at all.
        if self._models.encoder.info.calls:
            parts += self._later(math.inf if rows is None else rows)
        return f"Expected time: {', then '.join(parts)}"

    def _later(self, rows: float) -> Iterator[str]:
        settings, judge = self._settings, self._models.judge
        images = min(rows, settings.most_second_looks or math.inf)
        if self._second_looks and images < math.inf:
            yield f"at most {_duration(images * self._second_looks)} for second looks"
        if judge is None or not (questions := settings.most_questions):
            return
        if settings.row_budget == "all":
            yield "the judge's questions, as many as there are open claims"
        elif not isinstance(settings.judge, str) or is_hosted(settings.judge):
            yield f"at most {questions:,} questions for the judge"  # a trial could cost money
        else:
            first, further = self._questions
            images = min(rows, questions)
            seconds = images * first + (questions - images) * further
            yield f"at most {_duration(seconds)} for the judge"

    @cached_property
    def _pictures(self) -> list[Picture]:
        """No cache has met them."""
        return [_noise() for _ in range(min(os.cpu_count() or 1, MOST_PICTURES))]

    @cached_property
    def _second_looks(self) -> float:
        """Seconds an image. A source's features go unread without a detector that was fitted."""
        fitted = self._models.detector.features and self._models.detector.thresholds
        claim = self._claims[0]
        items = [Item.about(picture, [claim]) for picture in self._pictures]
        return sum(
            _seconds_each(source.observe, items)
            for source in self._models.second_looks
            if claim.kind in source.kinds and (fitted or not source.features)
        )

    @cached_property
    def _questions(self) -> tuple[float, float]:
        """Seconds for the first question about an image, and for a further one."""
        assert self._models.judge
        answer = self._models.judge.judge.answer
        first, further = (
            _seconds_each(answer, [Question.about(picture, claim) for picture in self._pictures])
            for claim in self._claims
        )
        return first, further


def _noise() -> Picture:
    image = Image.frombytes("RGB", PICTURE_SIZE, secrets.token_bytes(3 * math.prod(PICTURE_SIZE)))
    return Picture(secrets.token_hex(16), lambda: image)


def _seconds_each(work: Callable[[list[Any]], Iterable[object]], items: list[Any]) -> float:
    started = progress.work_clock()
    list(work(items))
    return (progress.work_clock() - started) / len(items)


def _duration(seconds: float) -> str:
    """In the largest unit of which it takes two or more."""
    for unit, length in (("days", 86_400), ("hours", 3_600), ("min", 60)):
        if (count := seconds / length) >= 2:
            return f"{count:,.0f} {unit}"
    return f"{seconds:.0f} s"
