"""How much of the data is false: the probabilities' mean, tested on a random sample."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from capcheck.auditor.evidence.fusion import SAME_QUESTION, Evidence
from capcheck.auditor.evidence.questioning import Panel, Query
from capcheck.auditor.evidence.verdicts import row_probabilities
from capcheck.auditor.scan.scores import Scores
from capcheck.auditor.totals import Totals
from capcheck.core.findings import Interval
from capcheck.core.text import digest
from capcheck.detectors.adapters import JudgeSource
from capcheck.profiles.fusion import LOG_ODDS, PRIOR_LOG_ODDS, sigmoid
from capcheck.runs.ranking import distinct_claims
from capcheck.runs.record import ReviewSample
from capcheck.runs.reviewed_shares import with_checked_claim
from capcheck.stats.intervals import Z_95
from capcheck.stats.shift import likely_shift, prior_shift

SAMPLE, OPEN = "sample", "row"
"""The purposes of the judge's answers."""
# An image's further questions cost little, but a few long captions must not fill the sample.
CLAIMS_PER_IMAGE = 4
# A person decides these in about ten minutes.
REVIEWED_CLAIMS, REVIEWED_CAPTIONS = 60, 40
# An image may have several captions, and their order in the file must not matter.
_BY_CONTENT = [*SAME_QUESTION, "caption", "kind"]


Shifts = tuple[float, float, float]
"""How far the log odds may be out on this data: the least, the likeliest and the most."""


_ENDS = ("low", "likely", "high")


@dataclass(frozen=True)
class Misfit:
    """How far the profile is out on this data."""

    shifts: Shifts
    own_prior: pl.Expr
    """What the data's own share of false details adds to a claim's log odds."""


def ask_at_random(claims: pl.DataFrame, panel: Panel, seed: int) -> None:
    """The sample takes no notice of the detector, and is the same for every judge.

    It is drawn anew when the number of claims changes. A cleaned copy would otherwise be tested on
    the very claims that the judge had helped to clean.
    """
    places = np.random.default_rng([seed, len(claims)]).permutation(claims["position"].n_unique())
    turns = pl.DataFrame({"position": claims["position"].unique().sort(), "turn": places})
    own = claims.join(turns.filter(pl.col("turn") < panel.left), on="position")
    own = own.filter(pl.col("kind").is_in(list(panel.kinds)))
    own = own.sort("kind", "sample_id").unique(SAME_QUESTION, keep="first", maintain_order=True)
    lots = [
        digest(seed, len(claims), *question) for question in own.select(SAME_QUESTION).iter_rows()
    ]
    drawn = (
        own.with_columns(lot=pl.Series(lots, dtype=pl.String))
        .sort("turn", "lot")
        .filter(pl.int_range(pl.len()).over("position") < CLAIMS_PER_IMAGE)
    )
    panel.ask([Query.about(one) for one in drawn.head(panel.left).iter_rows(named=True)], SAMPLE)


def misfit_of(
    evidence: Evidence, claims: pl.DataFrame, samples: pl.DataFrame, answers: pl.DataFrame
) -> Misfit:
    """`claims` are the evidence's, as they finally stand."""
    checked = claims.filter("first", pl.col(LOG_ODDS).is_not_null())
    shifts = _shifts(evidence, _with_captions(checked, samples), answers)
    return Misfit(shifts, _own_prior(evidence, checked))


def share_totals(
    evidence: Evidence, claims: pl.DataFrame, samples: pl.DataFrame, misfit: Misfit
) -> Totals:
    """A row for each of the record's false shares, by its `field`."""
    checked = claims.filter("first", pl.col(LOG_ODDS).is_not_null())
    samples = with_checked_claim(samples.select("id", "score"), checked)
    checked = checked.select("sample_id", "first", "p_false", pl.col(LOG_ODDS) + misfit.own_prior)
    of_claims = share_sums([sigmoid(pl.col(LOG_ODDS) + shift) for shift in misfit.shifts])
    captions = pl.DataFrame(
        row_probabilities(samples, checked, evidence, shift)["p_false"].alias(end)
        for end, shift in zip(_ENDS, misfit.shifts, strict=True)
    )
    left = checked.filter(pl.col("p_false") < evidence.profile.cuts.repair)
    sums = {
        "false_claim_share": checked.select(of_claims),
        "false_share": captions.select(share_sums(list(map(pl.col, _ENDS)))),
        "false_claim_share_after_repair": left.select(of_claims),
    }
    rows = (row.with_columns(field=pl.lit(name)) for name, row in sums.items())
    return Totals({"shares": pl.concat(rows)})


def share_sums(probabilities: Sequence[pl.Expr]) -> list[pl.Expr]:
    """What `share_of` needs, from the probabilities at each of the three shifts."""
    ends = list(zip(_ENDS, probabilities, strict=True))
    variances = ((p * (1 - p)).sum().alias(f"{end} variance") for end, p in ends)
    return [pl.len().alias("count"), *(p.sum().alias(end) for end, p in ends), *variances]


def share_of(sums: Mapping[str, float]) -> Interval | None:
    if not (count := sums["count"]):
        return None
    share = sums["likely"] / count

    def reach(end: str) -> float:
        """Even right probabilities leave to chance how many come out false."""
        chance = Z_95 * math.sqrt(sums[f"{end} variance"]) / count
        return math.hypot(sums[end] / count - share, chance)

    low, high = max(share - reach("low"), 0), min(share + reach("high"), 1)
    return Interval(low=round(low, 4), estimate=round(share, 4), high=round(high, 4))


def _is_detail(evidence: Evidence) -> pl.Expr:
    by_kind = evidence.sources_by_kind()
    return pl.col("kind").is_in([kind for kind in by_kind if by_kind[kind]])


def _own_prior(evidence: Evidence, claims: pl.DataFrame) -> pl.Expr:
    """One prior serves every pair's verdict, but people err far less often than it says."""
    is_detail = _is_detail(evidence)
    shift = prior_shift(claims.filter(is_detail)[LOG_ODDS].to_numpy(), PRIOR_LOG_ODDS)
    return pl.when(is_detail).then(shift).otherwise(0.0)


def _shifts(evidence: Evidence, claims: pl.DataFrame, answers: pl.DataFrame) -> Shifts:
    fusion, misfit = evidence.profile.fusion, evidence.profile.unfitted.misfit
    purposes = [SAMPLE]
    if fusion and evidence.fitted:
        # Open claims were picked by their log odds alone, so they test a fitted model too.
        misfit, purposes = fusion.misfit, [SAMPLE, OPEN]
    drawn = answers.filter(pl.col("purpose").is_in(purposes)).drop_nulls("probability")
    # Details have a prior of their own, and its error says nothing of the other claims.
    after = claims.filter(~_is_detail(evidence)).join(drawn, on=SAME_QUESTION, how="semi")
    before = evidence.claims(without=[JudgeSource.name]).select("claim_id", before=LOG_ODDS)
    sample = after.join(before, on="claim_id").drop_nulls("before").sort(_BY_CONTENT)
    sample = sample.unique(SAME_QUESTION, keep="first", maintain_order=True)
    # A judge that was calibrated on people's captions leans to no on a captioner's small things.
    # The less it was found to add, the more of what it moves is that lean.
    sight = evidence.profile.sight
    worth = min(evidence.profile.judge.trust.weight, 1) if sight and sight.judge else 1
    low, likely, high = likely_shift(
        sample["before"].to_numpy(), sample[LOG_ODDS].to_numpy(), misfit, worth
    )
    if evidence.fitted:  # the models' agreement cannot show data cleaner than any captioner was
        likely = max(likely, -Z_95 * misfit)
    if evidence.is_read_by_step(JudgeSource.name):
        # That step also tempers sure claims, which looks like doubt. The upper end keeps it.
        likely = min(likely, Z_95 * misfit)
    # The judge may share the detector's blind spots, so its answers never settle all of the misfit.
    # Without a fit, only a small sample tells what the detector misses, so more stays above.
    above = misfit if evidence.fitted else Z_95 * misfit
    return min(low, likely - misfit), likely, max(high, likely + above)


def draw_review_sample(results: Scores, seed: int) -> ReviewSample:
    """Any first part of each list is a simple random sample of what its share is a share of."""

    def draw(table: pl.DataFrame, column: str, order: list[str], count: int) -> list[str]:
        ids = table.drop_nulls("p_false").sort(*order, column)[column]
        places = np.random.default_rng([seed, count]).choice(len(ids), min(count, len(ids)), False)
        return ids.gather(places).to_list()

    rows = results.samples.select("image_key", "caption", sample_id="id")
    distinct = distinct_claims(results.claims, "claim_id").join(rows, on="sample_id")
    captions = with_checked_claim(results.samples, results.claims)
    return ReviewSample(
        claims=draw(distinct, "claim_id", _BY_CONTENT, REVIEWED_CLAIMS),
        samples=draw(captions, "id", ["image_key", "caption"], REVIEWED_CAPTIONS),
    )


def _with_captions(claims: pl.DataFrame, samples: pl.DataFrame) -> pl.DataFrame:
    captions = samples.select("caption", sample_id="id")
    return claims.join(captions, on="sample_id", maintain_order="left")
