"""What each source said of a claim, in words for a reviewer."""

import math
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, TypeGuard

import numpy as np
import polars as pl

from capcheck.claims.kinds import columns, kind_of
from capcheck.detectors.details import MARGIN
from capcheck.detectors.lettering import LEAST_MATCH
from capcheck.detectors.sides import SHARE, WAY
from capcheck.reports.words import percent
from capcheck.runs.folder import Run
from capcheck.stats.association import sigmoid

# The stored names of a source's probability that the picture shows a concept, and of its judge.
SHOWN, JUDGE = "shown", "judge"
BEST_TILE = "best tile"


class Observation(NamedTuple):
    source: str
    says: str
    leans: Literal["true", "false"] | None
    """Which way it speaks of the claim. None if it is undecided."""


def _side(log_odds: float) -> Observation:
    share = float(sigmoid(np.array(log_odds)))
    return Observation("Regions", f"put {percent(share)} of its signs there", _leans(share - 0.5))


def _order(way: float) -> Observation:
    return Observation("Regions", f"put them {'that' if way > 0 else 'the other'} way", _leans(way))


def _rivals(margin: float) -> Observation:
    if margin > 0:
        return Observation("Detector", "finds that it fits better than any rival", "true")
    return Observation("Detector", "finds a rival that fits better", None)


def _letters(match: float) -> Observation:
    if match == 1:
        return Observation("Text reader", "found every word", "true")
    return Observation("Text reader", f"found only a {percent(match)} match for one word", None)


def _leans(margin: float) -> Literal["true", "false"]:
    return "true" if margin > 0 else "false"


# What the measures of a side, an order, a value and a quotation say, by their stored names.
DETAILS = {SHARE: _side, WAY: _order, MARGIN: _rivals, LEAST_MATCH: _letters}


class Witness:
    """Speaks for the sources, of the claims of some rows.

    A measure that only the fitted model reads has no threshold, so it is given as a rank.
    """

    def __init__(self, run: Run, rows: pl.Expr) -> None:
        self._calibration = run.record.calibration
        self._asked = set(run.answers.filter(rows).select("sample_id", "concept").rows())
        tiles = run.observations.filter(pl.col("measure") == BEST_TILE)
        answers = run.observations.filter(pl.col("measure") == SHOWN, pl.col("source") != JUDGE)
        own = pl.col("claim_id").is_in(run.claims.filter(rows)["claim_id"].implode())
        self._scores = _ordered(run.claims.filter(columns.is_thing())["score"])
        self._tiles = _ordered(tiles["value"])
        self._own_tiles = dict(tiles.filter(own).select("claim_id", "value").rows())
        details = run.observations.filter(own, pl.col("measure").is_in(list(DETAILS)))
        self._details = details.select("claim_id", "measure", "value").rows_by_key("claim_id")
        self._answers = answers.filter(own).drop("measure").rows_by_key("claim_id")

    def of(self, claim: dict[str, Any]) -> Iterator[Observation]:
        kind = kind_of(claim["kind"])
        if details := self._details.get(claim["claim_id"]):
            yield from (DETAILS[measure](value) for measure, value in details if _known(value))
        elif _known(score := claim["score"]):
            yield self._detector(score, kind.is_thing)
        if _known(tile := self._own_tiles.get(claim["claim_id"])):
            yield Observation("Enlarged tiles", _standing(tile, self._tiles), None)
        for source, shown in self._answers.get(claim["claim_id"], ()):
            truth = 1 - shown if kind.denies and _known(shown) else shown
            yield _answer(source.capitalize(), truth)
        if _known(claim["judge"]) or (claim["sample_id"], claim["concept"]) in self._asked:
            yield _answer("Judge", claim["judge"])

    def _detector(self, score: float, thing: bool) -> Observation:
        calibration, figure = self._calibration, f"score {score:.3g}"
        if calibration is None:
            return Observation("Detector", figure, None)
        if calibration.fitted and thing:
            return Observation("Detector", f"{_standing(score, self._scores)} ({figure})", None)
        if score < calibration.claim:
            return Observation("Detector", f"rejects it ({figure})", "false")
        if score < calibration.doubt:
            return Observation("Detector", f"doubts it ({figure})", None)
        return Observation("Detector", f"accepts it ({figure})", "true")


def _known(value: float | None) -> TypeGuard[float]:
    return value is not None and math.isfinite(value)


def _ordered(values: pl.Series) -> pl.Series:
    return values.filter(values.is_finite()).sort()


def _standing(value: float, ordered: pl.Series) -> str:
    below = ordered.search_sorted(value, "left")
    above = len(ordered) - ordered.search_sorted(value, "right")
    if above == below:
        return "as clear as most things"
    word = "fainter" if above > below else "clearer"
    return f"{word} than {percent(max(above, below) / len(ordered))} of things"


def _answer(source: str, truth: float | None) -> Observation:
    if not _known(truth):
        return Observation(source, "gave no answer", None)
    leans: Literal["true", "false"] = "false" if truth < 0.5 else "true"
    return Observation(source, f"{percent(max(truth, 1 - truth))} sure that it is {leans}", leans)
