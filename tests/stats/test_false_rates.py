"""The posterior of a false rate, on claims that are drawn from known error rates."""

import numpy as np
import polars as pl
import pytest

from capcheck.profiles.errors import ASSUMED, measure_errors
from capcheck.stats import habits


def group(rows, doubted, asked, noes, doubt=0.9, **prior):
    doubts, truths = np.where(np.arange(rows) < doubted, doubt, 0.01), np.full(rows, np.nan)
    truths[:asked] = np.arange(asked) >= noes
    counts = ASSUMED.count(doubts, truths)
    return counts, habits.priors(doubts, ASSUMED.model.doubting(counts), **prior)


def peer(*arguments, **options):
    counts, priors = group(*arguments, **options)
    return habits.evidence(priors, ASSUMED.model.likelihood(counts, 100))


def confidence(rows, doubted, asked, noes, images=60, others=(), doubt=0.9):
    counts, priors = group(rows, doubted, asked, noes, doubt)
    hidden = ASSUMED.hidden.expected(images, 1, counts)
    return ASSUMED.model.posterior(counts, hidden, habits.learned_prior(priors, others)).above(0.25)


def test_confidence_rises_with_noes_and_falls_where_small_things_could_explain_them():
    rising = [confidence(30, 30, 20, noes) for noes in (0, 8, 14, 20)]
    assert rising == sorted(rising) and rising[0] < 0.01 and rising[-1] > 0.99
    rare, common = (confidence(30, 24, 12, 10, images) for images in (2000, 40))
    assert rare + 0.03 < common


def test_a_captioner_that_errs_on_other_things_is_believed_less():
    clean, erring = ([peer(20, 14, 10, noes)] * 12 for noes in (0, 9))
    assert confidence(20, 14, 10, 7, others=clean) + 0.05 < confidence(20, 14, 10, 7, others=erring)


def test_how_doubtful_a_claim_is_counts_only_against_a_captioner_whose_doubts_came_true():
    def gain(noes):
        others = [peer(20, 14, 10, noes, doubt=0.7)] * 12
        mild, grave = (confidence(20, 14, 0, 0, 2000, others, doubt) for doubt in (0.21, 0.7))
        return grave - mild

    assert gain(7) > 0.2 > 0.05 > gain(0)


def test_doubts_that_nobody_answered_say_nothing_of_the_captioner():
    alone = confidence(20, 14, 10, 7)
    assert confidence(20, 14, 10, 7, others=[peer(20, 20, 0, 0)] * 30) == pytest.approx(alone, 0.01)


def test_measuring_recovers_the_rates_and_how_things_differ():
    rng = np.random.default_rng(0)
    concept, false = rng.integers(60, size=6000), rng.random(6000) < 0.3
    doubted = rng.random(6000) < np.where(false, 0.9, 0.3)
    log_odds = np.where(false, 2, np.where(doubted, 0, -3) + rng.normal(0, 1.5, 60)[concept])
    no = rng.random(6000) < 1 / (1 + np.exp(-log_odds))
    claims = pl.DataFrame(
        {"concept": concept, "false": false, "p_false": 0.05 + 0.55 * doubted, "answer": 1.0 - no}
    )
    rates = measure_errors(claims)
    assert (rates.true.doubted, rates.false.doubted) == pytest.approx((0.3, 0.9), abs=0.03)
    noes = [
        sum(own.answers[band][2:])
        for own, band in [(rates.true, 0), (rates.true, 3), (rates.false, 3)]
    ]
    assert noes == pytest.approx([0.05, no[doubted & ~false].mean(), 0.88], abs=0.06)
    assert rates.true.spreads[1] > 1.1 and max(rates.true.spreads[0], *rates.false.spreads) < 0.6
    assert measure_errors(claims.head(40)) is None
