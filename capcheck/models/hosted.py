"""Settings for models that are reached over a network."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from capcheck.core.errors import CapcheckError
from capcheck.models.budget import Budget, Price

ANY_MODEL = "*"


@dataclass(frozen=True, kw_only=True)
class Hosted:
    """All the models that are given one `Hosted` object draw on its one budget."""

    concurrency: int = 8
    """Requests in flight to each model."""
    timeout: float = 120.0
    """Seconds to wait for one reply."""
    max_cost: float | None = None
    """Stop before spending more than this, in the currency of `prices`."""
    max_requests: int | None = None
    """Stop before sending more requests than this, retries included."""
    prices: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """For a model's name, or "*" for any: the price of a million input and output tokens."""
    batch: bool = False
    """Use the vendor's batch API."""

    def __post_init__(self) -> None:
        if self.concurrency < 1 or not 0 < self.timeout < math.inf:
            raise CapcheckError("Give a concurrency of 1 or more, and a timeout above 0 seconds.")
        if not all(_is_amount(limit or 0) for limit in (self.max_cost, self.max_requests)):
            raise CapcheckError("A limit on cost or requests must be a number, 0 or more.")
        if not all(len(pair) == 2 and all(map(_is_amount, pair)) for pair in self.prices.values()):
            raise CapcheckError(
                "A price is two numbers, 0 or more: for a million input and output tokens."
            )
        self.budget  # noqa: B018  (made now, so that no copy can make one of its own)

    @cached_property
    def budget(self) -> Budget:
        return Budget(self.max_cost, self.max_requests)

    def price(self, model: str) -> Price | None:
        pair = self.prices.get(model, self.prices.get(ANY_MODEL))
        return None if pair is None else Price(*pair)


def _is_amount(value: float) -> bool:
    return 0 <= value < math.inf
