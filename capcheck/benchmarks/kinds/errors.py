"""Measuring how the detector and the judge err on each kind of claim, for confirming patterns."""

from collections.abc import Sequence

import polars as pl

from capcheck.auditor.evidence.close_up import halves, has_halves, side_by_side
from capcheck.auditor.evidence.fusion import against
from capcheck.auditor.model_roles import Models
from capcheck.auditor.patterns.witnesses import errors_name
from capcheck.benchmarks.kinds.facts import Twins
from capcheck.claims.kinds.counts import Count
from capcheck.datasets.images import picture_of
from capcheck.detectors.adapters import JudgeSource
from capcheck.detectors.protocols import Answer
from capcheck.profiles.errors import DOUBTS, measure_errors
from capcheck.profiles.fusion import FIRST, sigmoid
from capcheck.profiles.profile import Profile

# A side takes two more passes over an image, so one twin is asked for so many judged photos.
PHOTOS_PER_SIDE = 5


def with_kind_errors(
    twins: Sequence[Twins], claims: pl.DataFrame, profile: Profile, models: Models, judged: int
) -> Profile:
    """`claims` are the observed `twins`, each true one just before its false one."""
    judge, kinds = models.judge, profile.fusion.kinds if profile.fusion else {}
    if judge is None or against(judge.name) not in claims:
        return profile
    steps = {name: kinds[name].steps.get(FIRST) for name in claims["kind"].unique()}
    doubts = (
        pl.when(pl.col("kind") == name).then(sigmoid(step.log_odds))
        for name, step in steps.items()
        if step
    )
    claims = claims.with_columns(p_false=pl.coalesce(pl.lit(None, pl.Float64), *doubts))
    said = claims.select("kind", "value", pl.col("p_false").is_null()).rows()
    claims = claims.with_columns(
        pl.when(kind=Count.name)
        .then(pl.col("p_false").fill_null(profile.cuts.supported))
        .otherwise("p_false"),
        answer=sigmoid(-pl.col(against(judge.name))),
        twin=pl.int_range(pl.len()) // 2,
        name=pl.Series([errors_name(*one) for one in said]),
        sided=pl.Series([has_halves(kind, value) for kind, value, _ in said]),
    )
    opposed = claims.filter(pl.col("sided").all().over("twin")).drop_nulls("p_false")
    sides = _by_halves(opposed, twins, judge, judged // PHOTOS_PER_SIDE)
    tables = pl.concat([claims.filter(~pl.col("sided")), sides]).partition_by("name", as_dict=True)
    measured = {str(name): measure_errors(own) for (name,), own in sorted(tables.items())}
    errors = profile.errors(judge.info) | {name: one for name, one in measured.items() if one}
    return profile.model_copy(update={"judge": profile.judge.model_copy(update={"errors": errors})})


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
