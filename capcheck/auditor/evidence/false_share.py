"""The share of captions that hold a false claim, from the judge's view of a random sample."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from capcheck.auditor.evidence.questioning import Panel, Query
from capcheck.auditor.images import Images
from capcheck.auditor.scan.scores import Scores
from capcheck.core.findings import Interval
from capcheck.core.text import digest
from capcheck.detectors.judge import EVEN_ODDS
from capcheck.profiles.profile import JudgeProfile
from capcheck.stats.intervals import corrected, wilson

MOST_CAPTIONS, MIN_CAPTIONS = 400, 30
# Each caption's weakest claims are put to the judge, if the detector has any doubt of them.
CLAIMS_PER_CAPTION = 3
MIN_EVIDENCE = -1.0
CONTROLS, CONTROLS_RIGHT = 6, 0.8
# A wider interval says too little to be worth showing.
WIDEST = 0.7


@dataclass(frozen=True)
class FalseShare:
    share: Interval | None
    why_not: str = ""


def estimate_false_share(
    scores: Scores, mentions: pl.DataFrame, images: Images, panel: Panel, seed: int
) -> FalseShare:
    """The sample is fixed before any answer is seen, and is the same for every judge."""
    captions = _random_captions(scores, images, seed)
    own = mentions.filter(pl.col("sample_id").is_in(captions))
    if len(captions) < MIN_CAPTIONS:
        return FalseShare(None, f"that takes {MIN_CAPTIONS} or more checked images")
    if own["sample_id"].n_unique() < len(captions) / 2:
        return FalseShare(None, "too few captions have claims that could be checked")
    surest = own.filter(~pl.col("denied")).sort("score", descending=True, maintain_order=True)
    controls = _queries(surest.unique("unit", keep="first", maintain_order=True).head(CONTROLS))
    strangers = _strangers(controls, images)
    weakest = (
        own.filter(pl.col("evidence") > MIN_EVIDENCE)
        .sort("score", maintain_order=True)
        .unique(["sample_id", "concept"], keep="first", maintain_order=True)
        .partition_by("sample_id", as_dict=True)
    )
    plans = [_queries(weakest.get((id,), own.clear()).head(CLAIMS_PER_CAPTION)) for id in captions]
    affordable = np.cumsum(list(map(len, plans))) <= panel.left - len(controls) - len(strangers)
    if len(plans := plans[: affordable.sum()]) < MIN_CAPTIONS:
        return FalseShare(None, "the judge's budget is too small; raise --judge-budget")
    checks = panel.ask([*controls, *strangers], "control")
    right = [
        truth is not None and _rejects(truth) == (index >= len(controls))
        for index, truth in enumerate(checks)
    ]
    if sum(right) < CONTROLS_RIGHT * len(right):
        return FalseShare(None, "the judge got easy control questions wrong")
    truths = iter(panel.ask([query for plan in plans for query in plan], "sample"))
    return _correct([[next(truths) for _ in plan] for plan in plans], images.profile.judge)


def _random_captions(scores: Scores, images: Images, seed: int) -> list[str]:
    """One caption of each of the first images."""
    first = images.table.head(MOST_CAPTIONS).select("image_key", "position")
    rows = scores.samples.filter(pl.col("score").is_not_null()).join(first, on="image_key")
    lots = pl.Series([digest(seed, caption) for caption in rows["caption"]], dtype=pl.String)
    rows = rows.with_columns(lot=lots).sort("position", "lot", "id")
    return rows.unique("position", keep="first", maintain_order=True)["id"].to_list()


def _queries(mentions: pl.DataFrame) -> list[Query]:
    return [Query.about(mention) for mention in mentions.iter_rows(named=True)]


def _strangers(controls: list[Query], images: Images) -> list[Query]:
    """For each control image, the everyday thing that it is least likely to show."""
    words = images.profile.vocabulary
    shown = images.show(np.array([query.position for query in controls], int), words)
    return [
        Query(query.position, words[row.argmin()], "object", None, query.sample_id)
        for query, row in zip(controls, shown, strict=True)
    ]


def _rejects(truth: float | None) -> bool:
    return truth is not None and truth < EVEN_ODDS


def _correct(captions: list[list[float | None]], judge: JudgeProfile) -> FalseShare:
    hits = [any(map(_rejects, truths)) for truths in captions]
    unknown = sum(None in truths and not hit for truths, hit in zip(captions, hits, strict=True))
    asked = np.array(list(map(len, captions)))

    def alarms(rate: float) -> float:
        return float((1 - (1 - rate) ** asked).mean())

    def share(observed: float, rate: float, caught: float) -> float:
        return corrected(observed, min(alarms(rate), caught - 0.05), caught)

    low = share(wilson(sum(hits), len(hits)).low, judge.false_alarm.high, judge.caught.high)
    high = share(
        wilson(sum(hits) + unknown, len(hits)).high, judge.false_alarm.low, judge.caught.low
    )
    usual = share(
        sum(hits) / max(len(hits) - unknown, 1), judge.false_alarm.usual, judge.caught.usual
    )
    if high - low > WIDEST:
        return FalseShare(None, "the judge's own errors leave the answer too uncertain")
    return FalseShare(Interval(low=low, estimate=min(max(usual, low), high), high=high))
