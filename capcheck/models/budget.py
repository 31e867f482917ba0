"""A hard limit on spending, shared by all of a run's models and threads.

A request reserves the most that it could cost before it is sent, and gives back what it did not
use. So requests in flight cannot carry the total past the limit.
"""

import threading
from typing import Any, NamedTuple

from capcheck.core.errors import CapcheckError

BATCH_RATE = 0.5  # both vendors bill a batch at half of the listed price
CACHE_WRITE_RATE = 1.25  # for input that the vendor keeps for reuse, which OpenAI does unasked


class Tokens(NamedTuple):
    input: int
    output: int
    cache_writes: int = 0
    """The part of the input that is billed at `CACHE_WRITE_RATE`."""


class Price(NamedTuple):
    """For a million tokens."""

    input: float
    output: float

    def of(self, tokens: Tokens, batch: bool = False) -> float:
        billed = tokens.input + (CACHE_WRITE_RATE - 1) * tokens.cache_writes
        listed = (billed * self.input + tokens.output * self.output) / 1e6
        return listed * BATCH_RATE if batch else listed


class Budget:
    def __init__(self, max_cost: float | None, max_requests: int | None) -> None:
        self.max_cost = max_cost
        self.max_requests = max_requests
        self.spent = 0.0
        self.requests = 0
        self._held: list[float] = []
        self._changed = threading.Condition()

    def try_reserve(self, cost: float) -> bool:
        with self._changed:
            if self._out_of_requests() or (
                self.max_cost is not None and self.spent + sum(self._held) + cost > self.max_cost
            ):
                return False
            self.requests += 1
            self._held.append(cost)
            return True

    def reserve(self, cost: float) -> None:
        """Wait until the requests in flight leave room for this one. Raise if they do not."""
        with self._changed:
            while not self.try_reserve(cost):
                if self._out_of_requests() or not self._held:
                    raise self.reached()
                self._changed.wait()

    def settle(self, reserved: float, cost: float) -> None:
        with self._changed:
            self._held.remove(reserved)
            self.spent += cost
            self._changed.notify_all()

    def reached(self) -> CapcheckError:
        if self._out_of_requests():
            cause = f"--max-requests {self.max_requests} is used up"
        else:
            cause = f"the next request could go over --max-cost {self.max_cost:g}"
            cause += f" ({self.spent:.4g} spent)"
        return CapcheckError(
            f"Stopped at the budget: {cause}. Every answer so far is cached. To resume, run the "
            "command again: it pays only for the rest, up to the limit that you then give."
        )

    def _out_of_requests(self) -> bool:
        return self.max_requests is not None and self.requests >= self.max_requests

    def __reduce__(self) -> tuple[Any, ...]:
        # Each copy would spend the whole limit again.
        if self.max_cost is not None or self.max_requests is not None:
            raise CapcheckError("A budget cannot be shared between processes. Audit in just one.")
        return Budget, (None, None)
