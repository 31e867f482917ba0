"""Figures with 95% intervals, from records."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean, pvariance
from typing import Literal

from pydantic import BaseModel

from capcheck.benchmarks.runner.asking import Record
from capcheck.core.findings import Interval
from capcheck.stats.intervals import Z_95, wilson


class Figure(BaseModel):
    model: str
    name: str
    value: Interval | None
    """None if the model could not do the task."""
    unit: Literal["share", "difference", "number"] = "share"
    items: int = 0
    questions: int = 0
    chance: float | None = None
    misses: int = 0
    errors: int = 0
    reason: str | None = None
    """Why there is no value."""


def accuracy(name: str, records: Sequence[Record]) -> Figure:
    """Misses and errors count as not right. A model that answered nothing gets no figure."""
    statuses = Counter(record.status for record in records)
    chances = [record.chance for record in records if record.chance is not None]
    figure = Figure(
        model=records[0].model,
        name=name,
        value=share(item_means(records, is_right).values()),
        items=len({record.item for record in records}),
        questions=len(records),
        chance=fmean(chances) if len(chances) == len(records) else None,
        misses=statuses["miss"],
        errors=statuses["error"],
    )
    if figure.misses + figure.errors == len(records):
        reasons = Counter(record.error or "no reply held an answer" for record in records)
        figure.value, figure.reason = None, reasons.most_common(1)[0][0]
    return figure


def breakdown(records: Iterable[Record], group: str) -> list[Figure]:
    """Accuracy for each value of a group. A record with several values counts under each."""
    parts = defaultdict(list)
    for record in records:
        for value in record.groups.get(group, ()):
            parts[value].append(record)
    return [accuracy(value, parts[value]) for value in sorted(parts)]


def is_right(record: Record) -> float:
    return record.status == "right"


def item_means(records: Iterable[Record], value: Callable[[Record], float]) -> dict[str, float]:
    """Questions about one item are not independent, so intervals count items."""
    values = defaultdict(list)
    for record in records:
        values[record.item].append(value(record))
    return {item: fmean(found) for item, found in values.items()}


def share(values: Iterable[float]) -> Interval | None:
    """The mean of values between 0 and 1, for which Wilson's interval errs on the wide side."""
    found = list(values)
    return wilson(math.fsum(found), len(found)) if found else None


def signed_mean(values: Iterable[float]) -> Interval | None:
    """The mean of values between -1 and 1.

    The interval is Bonett and Price's: one more item at each end keeps it open when all agree.
    """
    found = list(values)
    if not found:
        return None
    padded = [*found, -1, 1]
    reach, estimate = Z_95 * math.sqrt(pvariance(padded) / len(padded)), fmean(found)
    low, high = max(fmean(padded) - reach, -1), min(fmean(padded) + reach, 1)
    return Interval(low=min(low, estimate), estimate=estimate, high=max(high, estimate))


def paired_difference(first: Mapping[str, float], second: Mapping[str, float]) -> list[float]:
    return [value - second[item] for item, value in first.items() if item in second]


def weighted_sum(terms: Iterable[tuple[float, Interval]]) -> Interval:
    """A weighted sum of independent figures, its interval recovered from theirs (MOVER)."""
    estimate = below = above = 0.0
    for weight, term in terms:
        ends = sorted(weight * (end - term.estimate) for end in (term.low, term.high))
        estimate += weight * term.estimate
        below, above = below + ends[0] ** 2, above + ends[1] ** 2
    return Interval(low=estimate - below**0.5, estimate=estimate, high=estimate + above**0.5)
