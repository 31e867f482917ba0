"""What each source said of a claim, in words for a reviewer."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple, TypeGuard

import numpy as np
import polars as pl

from capcheck.claims.kinds import columns, kind_of
from capcheck.detectors.details import MARGIN
from capcheck.detectors.lettering import LEAST_MATCH
from capcheck.detectors.sides import SHARE, WAY
from capcheck.reports.words import percent
from capcheck.runs.folder import Run
from capcheck.runs.parts import select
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

    def __init__(self, run: Run, rows: pl.Expr, claims: pl.DataFrame) -> None:
        self._calibration = run.record.calibration
        self._asked = set(select(run, "answers", rows, "sample_id", "concept").rows())
        own = select(run, "observations", pl.col("claim_id").is_in(claims["claim_id"].implode()))
        tiles = own.filter(measure=BEST_TILE)
        self._own_tiles = dict(tiles.select("claim_id", "value").rows())
        details = own.filter(pl.col("measure").is_in(list(DETAILS)))
        self._details = details.select("claim_id", "measure", "value").rows_by_key("claim_id")
        answers = own.filter(pl.col("measure") == SHOWN, pl.col("source") != JUDGE)
        self._answers = answers.drop("measure").rows_by_key("claim_id")
        things = run.slices("claims", "score", where=columns.is_thing())
        self._scores = _Ranks(claims["score"], things)
        all_tiles = run.slices("observations", "value", where=pl.col("measure") == BEST_TILE)
        self._tiles = _Ranks(tiles["value"], all_tiles)

    def of(self, claim: dict[str, Any]) -> Iterator[Observation]:
        kind = kind_of(claim["kind"])
        if details := self._details.get(claim["claim_id"]):
            yield from (DETAILS[measure](value) for measure, value in details if _known(value))
        elif _known(score := claim["score"]):
            yield self._detector(score, kind.is_thing)
        if _known(tile := self._own_tiles.get(claim["claim_id"])):
            yield Observation("Enlarged tiles", self._tiles.standing(tile), None)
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
            return Observation("Detector", f"{self._scores.standing(score)} ({figure})", None)
        if score < calibration.claim:
            return Observation("Detector", f"rejects it ({figure})", "false")
        if score < calibration.doubt:
            return Observation("Detector", f"doubts it ({figure})", None)
        return Observation("Detector", f"accepts it ({figure})", "true")


def _known(value: float | None) -> TypeGuard[float]:
    return value is not None and math.isfinite(value)


class _Ranks:
    """Where a few values stand among all those of some tables of one column."""

    def __init__(self, values: pl.Series, tables: Iterable[pl.DataFrame]) -> None:
        self._values = _ordered(values)
        self._below, self._above = np.zeros((2, len(self._values)), np.int64)
        self._all = 0
        for table in tables if len(self._values) else ():
            others = _ordered(table.to_series())
            self._below += others.searchsorted(self._values, "left")
            self._above += len(others) - others.searchsorted(self._values, "right")
            self._all += len(others)

    def standing(self, value: float) -> str:
        place = self._values.searchsorted(value)
        below, above = int(self._below[place]), int(self._above[place])
        if above == below:
            return "as clear as most things"
        word = "fainter" if above > below else "clearer"
        return f"{word} than {percent(max(above, below) / self._all)} of things"


def _ordered(values: pl.Series) -> np.ndarray:
    return np.sort(values.filter(values.is_finite()).to_numpy())


def _answer(source: str, truth: float | None) -> Observation:
    if not _known(truth):
        return Observation(source, "gave no answer", None)
    leans: Literal["true", "false"] = "false" if truth < 0.5 else "true"
    return Observation(source, f"{percent(max(truth, 1 - truth))} sure that it is {leans}", leans)
