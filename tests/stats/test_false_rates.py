"""The posterior of a false rate, on claims that are drawn from known error rates."""

import numpy as np
import polars as pl
import pytest

from capcheck.profiles.errors import ASSUMED, measure_errors
from capcheck.stats.false_rates import learned_prior


def confidence(rows, doubted, asked, noes, images=60, others=()):
    doubts, truths = np.where(np.arange(rows) < doubted, 0.9, 0.01), np.full(rows, np.nan)
    truths[:asked] = np.arange(asked) >= noes
    counts = ASSUMED.count(doubts, truths)
    hidden = ASSUMED.hidden.expected(images, 1, counts)
    return ASSUMED.model.posterior(counts, hidden, learned_prior(others)).above(0.25)


def test_confidence_rises_with_noes_and_falls_where_small_things_could_explain_them():
    rising = [confidence(30, 30, 20, noes) for noes in (0, 8, 14, 20)]
    assert rising == sorted(rising) and rising[0] < 0.01 and rising[-1] > 0.99
    rare, common = (confidence(30, 24, 12, 10, images) for images in (2000, 40))
    assert rare + 0.03 < common


def test_a_captioner_that_errs_on_other_things_is_believed_less():
    def likelihood(truth):
        counts = ASSUMED.count(np.full(20, 1 - truth), np.full(20, truth))
        return ASSUMED.model.likelihood(counts, 3)

    clean, erring = ([likelihood(0.99)] * 20), [likelihood(0.99), likelihood(0.01)] * 10
    assert confidence(20, 14, 10, 7, others=clean) + 0.05 < confidence(20, 14, 10, 7, others=erring)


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
