"""The one retry layer. The SDKs' own are off: they retry empty accounts and sleep for hours."""

import random
import threading
import time
from collections.abc import Callable, Mapping
from email.utils import parsedate_to_datetime
from typing import Literal, TypeVar

ATTEMPTS = 8  # with a fifth of all requests failing, 3 in a million then go unanswered
FIRST_CONTACT_ATTEMPTS = 3  # a server that never answered is more likely mistyped than restarting
FIRST_WAIT = 0.5
LONGEST_WAIT = 60.0  # rate limits are counted by the minute

# busy: try later. lost: no usable reply, though it may have been billed. rejected: this request
# is at fault. key, billing, missing (no such model or path), blind (the model takes no images):
# every request will fail.
FailureKind = Literal[
    "busy", "lost", "unreachable", "rejected", "key", "billing", "missing", "blind"
]

T = TypeVar("T")


class Failure(Exception):
    """A call that brought no answer. Its message holds no credentials."""

    def __init__(
        self, kind: FailureKind, message: str, status: int | None = None, parameter: str = ""
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.status = status
        self.parameter = parameter
        """The one at fault, if the server says which."""
        self.wait: float | None = None

    @property
    def transient(self) -> bool:
        return self.kind in ("busy", "lost", "unreachable")

    @property
    def fatal(self) -> bool:
        return self.kind in ("key", "billing", "missing", "blind")


class Stopped(Exception):
    """Another request has ended the run."""


class Retrier:
    """Shared by one model's threads, so that a rate limit holds them all back."""

    def __init__(self) -> None:
        self.stop = threading.Event()
        self._not_before = 0.0
        self._reached = False

    def call(self, action: Callable[[], T], attempts: int = ATTEMPTS) -> T:
        """Raises the last `Failure` if no attempt succeeds."""
        attempt, wait = 0, 0.0
        while True:
            if self.stop.wait(max(wait, self._not_before - time.monotonic(), 0)):
                raise Stopped
            attempt += 1
            try:
                result = action()
            except Failure as failure:
                self._reached |= failure.kind != "unreachable"
                allowed = attempts if self._reached else min(attempts, FIRST_CONTACT_ATTEMPTS)
                if not failure.transient or attempt >= allowed:
                    raise
                wait = backoff(attempt, failure.wait)
                if failure.status == 429:
                    self._not_before = max(self._not_before, time.monotonic() + wait)
            else:
                self._reached = True
                return result


def backoff(attempt: int, asked: float | None) -> float:
    """Seconds to wait after a failed attempt, counted from 1. Jitter keeps threads apart."""
    own = FIRST_WAIT * 2 ** (attempt - 1) * random.uniform(0.75, 1.0)
    return min(max(own, asked or 0), LONGEST_WAIT)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The wait that the server asks for, in seconds."""
    readings: list[Callable[[], float]] = [
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    ]
    for read in readings:
        try:
            return max(0.0, read())
        except (KeyError, ValueError, OverflowError):
            continue
    return None
