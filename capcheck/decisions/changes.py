"""Which of two runs' patterns are the same one, and whether it changed by more than noise."""

import math
from typing import Literal
from weakref import WeakKeyDictionary

import polars as pl
from pydantic import BaseModel

from capcheck.claims.kinds import kind_of
from capcheck.core.findings import Interval, Pattern
from capcheck.decisions.gate.policy import trigger_names
from capcheck.runs.folder import Run
from capcheck.runs.review import in_patterns
from capcheck.runs.spill import by_key
from capcheck.stats.intervals import wilson

Change = Literal["new", "worse", "unknown", "same", "better", "gone"]
WORST_FIRST: tuple[Change, ...] = ("new", "worse", "unknown", "same", "better", "gone")
# Triggers with no name in common are one trigger if they pick out mostly the same images.
SHARED_IMAGES = 0.5
# Asked for with every share. The keys are weak, since a temporary run's folder lasts as it does.
_CHECKED_IMAGES: WeakKeyDictionary[Run, int] = WeakKeyDictionary()
_IMAGES = pl.col("image_key").unique()


class PatternChange(BaseModel):
    """One pattern in run A and run B. It is confirmed or suspected in at least one of them."""

    change: Change
    claim: str
    trigger: str | None
    a: Pattern | None = None
    b: Pattern | None = None
    share_a: Interval | None = None
    """The pattern's rows as a share of the run's checked rows."""
    share_b: Interval | None = None
    detail: str = ""


def exceeds(b: Interval, a: Interval) -> bool:
    """Whether the interval of b - a lies above zero (Newcombe's combination of the two)."""
    return b.estimate - a.estimate > math.hypot(b.estimate - b.low, a.high - a.estimate)


def checked_images(run: Run) -> int:
    if run not in _CHECKED_IMAGES:
        keys = run.slices("samples", _IMAGES, where=pl.col("status") != "unscored")
        _CHECKED_IMAGES[run] = sum(one["image_key"].n_unique() for one in by_key(keys, "image_key"))
    return _CHECKED_IMAGES[run]


def share_of_checked(rows: float, run: Run) -> Interval | None:
    """Captions of one image tend to be wrong together, so the noise is that of the images."""
    checked = run.counts.passed + run.counts.flagged
    if not checked:
        return None
    share, images = min(rows / checked, 1), max(checked_images(run), 1)
    noise = wilson(round(share * images), images)
    return Interval(low=min(noise.low, share), estimate=share, high=max(noise.high, share))


def pattern_changes(
    run_a: Run, patterns_a: list[Pattern], run_b: Run, patterns_b: list[Pattern]
) -> list[PatternChange]:
    live_a = [pattern for pattern in patterns_a if pattern.status != "dismissed"]
    live_b = [pattern for pattern in patterns_b if pattern.status != "dismissed"]
    matches = [
        (likeness, a, b)
        for a in live_a
        for b in live_b
        if (likeness := _likeness(run_a, a, run_b, b))
    ]
    matches.sort(key=lambda match: -match[0])
    pairs: dict[str, Pattern] = {}
    for _, a, b in matches:
        if a.id not in pairs and b not in pairs.values():
            pairs[a.id] = b
    # Two patterns of A may have merged in B: the second is not gone.
    for _, a, b in matches:
        pairs.setdefault(a.id, b)
    changes = [_change(run_a, a, run_b, pairs.get(a.id)) for a in live_a]
    changes += [_change(run_a, None, run_b, b) for b in live_b if b not in pairs.values()]
    return sorted(changes, key=lambda entry: WORST_FIRST.index(entry.change))


def _likeness(run_a: Run, a: Pattern, run_b: Run, b: Pattern) -> int:
    """Zero for different patterns, and more for surer matches."""
    if kind_of(a.kind).label(a.claim) != kind_of(b.kind).label(b.claim):
        return 0
    if a.trigger == b.trigger:
        return 4
    if trigger_names(a) & trigger_names(b):
        return 3
    if _share_images(run_a, a, run_b, b):
        return 2
    return int(a.trigger is None or b.trigger is None)


def _share_images(run_a: Run, a: Pattern, run_b: Run, b: Pattern) -> bool:
    keys = (
        table.with_columns(side=side)
        for side, (run, pattern) in enumerate([(run_a, a), (run_b, b)])
        for table in run.slices("samples", _IMAGES, where=in_patterns([pattern.id]))
    )
    sizes, either = [0, 0], 0
    for table in by_key(keys, "image_key"):
        either += table["image_key"].n_unique()
        for side in (0, 1):
            sizes[side] += table.filter(side=side)["image_key"].n_unique()
    return sum(sizes) - either > SHARED_IMAGES * min(sizes)


def _change(run_a: Run, a: Pattern | None, run_b: Run, b: Pattern | None) -> PatternChange:
    named = b or a
    assert named is not None
    change: Change
    if a is None:
        blind = _blind_spot(run_a, run_b, named)
        change, detail = "new", f"Run A could have missed it: {blind}." if blind else ""
    elif b is None:
        blind = _blind_spot(run_b, run_a, a)
        change = "unknown" if blind else "gone"
        detail = f"Run B could have missed it: {blind}." if blind else ""
    else:
        worse, better = _grew(run_a, a, run_b, b), _grew(run_b, b, run_a, a)
        change = "worse" if worse else "better" if better else "same"
        detail = "" if a.trigger == b.trigger else f"In run A its trigger is {a.trigger or 'none'}."
    return PatternChange(
        change=change,
        claim=named.claim,
        trigger=named.trigger,
        a=a,
        b=b,
        share_a=share_of_checked(a.rows, run_a) if a else None,
        share_b=share_of_checked(b.rows, run_b) if b else None,
        detail=detail,
    )


def _grew(run_a: Run, a: Pattern, run_b: Run, b: Pattern) -> bool:
    """More rows or a higher false rate, and so more false rows: a wider trigger is not enough."""

    def more(rows_a: float, rows_b: float) -> bool:
        share_a, share_b = share_of_checked(rows_a, run_a), share_of_checked(rows_b, run_b)
        return share_a is not None and share_b is not None and exceeds(share_b, share_a)

    if a.false_rate is None or b.false_rate is None:
        return more(a.rows, b.rows)
    cause = more(a.rows, b.rows) or exceeds(b.false_rate, a.false_rate)
    return cause and more(a.rows * a.false_rate.estimate, b.rows * b.false_rate.estimate)


def _blind_spot(run: Run, other: Run, pattern: Pattern) -> str:
    """Why `run` might not show a pattern that is as common in its data as in `other`'s."""
    if run.record.alignment.status == "failed":
        return "its models cannot check its data"
    share, smallest = share_of_checked(pattern.rows, other), run.record.smallest_pattern
    images = checked_images(run)
    too_rare = smallest is None or share is None or share.estimate * images < smallest
    if too_rare and images < checked_images(other):
        return "it checked too few images"
    if too_rare and (smallest or 0) > (other.record.smallest_pattern or math.inf):
        return "it sought patterns in too small a sample"
    return "" if run.complete else "it is incomplete"
