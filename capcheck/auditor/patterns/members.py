"""Which claims are in each pattern, and what a confirmed pattern says of them."""

from collections.abc import Sequence

import polars as pl

from capcheck.auditor.evidence.fusion import SAME_CLAIM
from capcheck.auditor.evidence.verdicts import MEMBERS
from capcheck.auditor.patterns.trial import Trial
from capcheck.profiles.fusion import LOG_ODDS
from capcheck.stats.shift import matching_shift

# The same claim outside the pattern's trigger is suspect too: the trigger is not always seen.
SHARE_OUTSIDE = 0.5


def members_of(trials: Sequence[Trial]) -> pl.DataFrame:
    parts = (
        trial.extent.mentions.select("claim_id", "sample_id", patterns=pl.lit(trial.group.id))
        for trial in trials
    )
    return pl.concat([MEMBERS.to_frame(), *parts])


def pattern_shifts(trials: Sequence[Trial], claims: pl.DataFrame) -> pl.DataFrame:
    """Raise a confirmed pattern's log odds until they bear out the false rate that was measured.

    A pattern is confirmed because its sample looked bad, so its likely rate leans high. Midway to
    the interval's low end allows for that.
    """
    parts = [pl.DataFrame(schema={"claim_id": pl.String, "shift": pl.Float64})]
    for trial in trials:
        if trial.status == "confirmed":
            inside, rate = trial.extent.mentions, trial.false_rate
            own = claims.join(inside, on="claim_id", how="semi").unique(SAME_CLAIM)[LOG_ODDS]
            if (own := own.drop_nulls()).is_empty():
                continue
            shift = max(matching_shift(own.to_numpy(), (rate.low + rate.estimate) / 2), 0)
            everywhere = trial.group.mentions
            for rows, share in ((inside, 1), (everywhere, SHARE_OUTSIDE)):
                parts.append(rows.select("claim_id", shift=pl.lit(share * shift, pl.Float64)))
    return pl.concat(parts).group_by("claim_id").agg(pl.col("shift").max())
