"""Measuring how the detector and the judge err on each kind of claim, for confirming patterns."""

from collections.abc import Sequence

import polars as pl

from capcheck.auditor.evidence.close_up import SIDE, halves, has_halves, side_by_side
from capcheck.auditor.evidence.fusion import against
from capcheck.benchmarks.kinds.facts import Twins
from capcheck.datasets.images import picture_of
from capcheck.detectors.adapters import JudgeSource
from capcheck.detectors.protocols import Answer
from capcheck.profiles.errors import DOUBTS, measure_errors
from capcheck.profiles.fusion import FIRST, sigmoid
from capcheck.profiles.profile import Profile

# A side takes two more passes over an image, so one twin is asked for so many judged photos.
PHOTOS_PER_SIDE = 5


def with_kind_errors(
    profile: Profile, twins: Sequence[Twins], claims: pl.DataFrame, judge: JudgeSource, judged: int
) -> Profile:
    """`claims` are the observed `twins`, each true one just before its false one."""
    if against(judge.name) not in claims or profile.fusion is None:
        return profile
    doubts = (
        pl.when(pl.col("kind") == name).then(sigmoid(steps[FIRST].log_odds))
        for name in claims["kind"].unique()
        if FIRST in (steps := profile.fusion.kinds[name].steps)
    )
    sided = pl.Series([has_halves(*one) for one in claims.select("kind", "value").iter_rows()])
    claims = claims.with_columns(
        p_false=pl.coalesce(pl.lit(None, pl.Float64), *doubts),
        answer=sigmoid(-pl.col(against(judge.name))),
        twin=pl.int_range(pl.len()) // 2,
    )
    whole = claims.filter(~sided).partition_by("kind", as_dict=True)
    tables = {str(name): own for (name,), own in sorted(whole.items())}
    opposed = claims.filter(sided).filter(pl.len().over("twin") == 2).drop_nulls("p_false")
    tables[SIDE] = _by_halves(opposed, twins, judge, judged // PHOTOS_PER_SIDE)
    measured = {name: rates for name, own in tables.items() if (rates := measure_errors(own))}
    errors = {"errors": profile.errors(judge.info) | measured}
    return profile.model_copy(update={"judge": profile.judge.model_copy(update=errors)})


def _by_halves(
    claims: pl.DataFrame, twins: Sequence[Twins], judge: JudgeSource, most: int
) -> pl.DataFrame:
    """A third of those asked are twins whose true claim is in doubt, which are few but matter."""
    true = claims.filter(~pl.col("false"))
    doubted = true.filter(pl.col("p_false") >= DOUBTS[0])["twin"].head(most // 3)
    believed = true.filter(pl.col("p_false") < DOUBTS[0])["twin"].head(most - len(doubted))
    answers = {}
    for number in (*doubted, *believed):
        twin = twins[number]
        seen = judge.observe(halves(picture_of(twin.image.read_bytes()), twin.true))
        here, there = (Answer(one.value) for one in sorted(seen, key=lambda one: one.item))
        for false, both in enumerate([(here, there), (there, here)]):
            answers[number, false] = side_by_side(*both).probability
    given = [answers.get(key) for key in claims.select("twin", "false").iter_rows()]
    return claims.with_columns(answer=pl.Series(given, dtype=pl.Float64))
