import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from capcheck.auditor.patterns.judge_error import RateTest
from capcheck.profiles.profile import default_profile
from capcheck.stats.association import best_cut, logistic_gains, mixture
from capcheck.stats.intervals import wilson
from capcheck.stats.metrics import auroc
from capcheck.stats.sequential import discoveries, e_value, exact_tail

PROFILE = default_profile()
ONE_LOOK, TWO_LOOKS = PROFILE.judge.one_look, PROFILE.judge.two_looks


def rate_test(images, doubtful, hidden=0, noes=ONE_LOOK):
    return RateTest(0.25, images, doubtful, noes, PROFILE.judge.overlooked, hidden)


def test_worked_examples():
    interval = wilson(8, 10)
    assert (interval.low, interval.high) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert auroc(np.array([3, 2, 1]), np.array([2, 0])) == 4.5 / 6


@given(st.integers(0, 60), st.floats(0.05, 0.95))
def test_an_e_value_averages_one_at_the_null(trials, null):
    mean = sum(
        binom.pmf(hits, trials, null) * e_value(hits, trials, null) for hits in range(trials + 1)
    )
    assert mean == pytest.approx(1)


@pytest.mark.parametrize(("rows", "doubtful"), [(48, 48), (400, 400), (400, 200)])
@pytest.mark.parametrize(("noes", "rates"), [(ONE_LOOK, (0.95, 0.2)), (TWO_LOOKS, (0.91, 0.12))])
def test_looking_after_every_answer_keeps_false_discoveries_under_five_percent(
    rows, doubtful, noes, rates
):
    rng = np.random.default_rng(0)
    false = rng.random((4000, doubtful)).argsort(axis=1)[:, :48] < rows / 4
    runs = np.cumsum(rng.random(false.shape) < np.where(false, *rates), axis=1)
    test = rate_test(rows, doubtful, noes=noes)
    table = np.array(
        [[test.p_value(min(hits, n), n, n == 48) for hits in range(49)] for n in range(1, 49)]
    )
    assert 0.01 < (table[np.arange(48), runs].min(axis=1) <= 0.05).mean() <= 0.05


def test_a_pattern_that_is_nearly_all_plainly_true_cannot_pass():
    assert rate_test(100, 25).p_value(25, 25, True) == 1
    assert rate_test(100, 45).p_value(43, 45, True) < 0.001
    assert rate_test(100, 45).false_rate(45, 45).estimate == pytest.approx(0.45 / 0.97, 1e-3)


def test_each_discovery_lowers_the_bar_for_the_others():
    assert discoveries([0.02, 1, 1, 1]).tolist() == [False] * 4
    assert discoveries([0.02, 1, 0.024, 0.04]).tolist() == [True, False, True, False]


def test_the_exact_tail_matches_worked_examples():
    assert exact_tail(3, 3, 1, 3, (0.9, 0.2)) == pytest.approx(0.9 * 0.2 * 0.2)
    assert exact_tail(1, 1, 1, 4, (0.9, 0.2)) == pytest.approx(0.25 * 0.9 + 0.75 * 0.2)
    assert exact_tail(7, 12, 5, 40, (0.4, 0.4)) == pytest.approx(binom.sf(6, 12, 0.4))


@given(st.integers(0, 50), st.integers(0, 50), st.integers(0, 100), st.integers(0, 100))
def test_a_false_rate_lies_in_its_interval_and_rises_with_rejections(noes, yeses, plain, hidden):
    false_rate = rate_test(50 + plain, 50, hidden).false_rate
    rate, more = false_rate(noes, noes + yeses + 1), false_rate(noes + 1, noes + yeses + 1)
    assert 0 <= rate.low <= rate.estimate <= rate.high <= 1
    assert more.low >= rate.low and more.high >= rate.high


def test_a_mixture_recovers_its_share():
    assert mixture(np.array([4.0] * 30 + [-4.0] * 70))[0] == pytest.approx(0.3)
    assert mixture(np.full(50, -2.0)) == (0, 0)


def test_only_a_feature_that_raises_the_outcome_gains():
    rng = np.random.default_rng(0)
    cause, noise = rng.random((2, 500))
    outcome = ((cause > 0.8) & (rng.random(500) < 0.7)).astype(float)
    gains = logistic_gains(np.stack([cause, noise, -cause])[..., None], outcome, np.ones(500))
    assert gains[0] > 50 and gains[1] < 5 and gains[2] == 0
    assert best_cut(cause, outcome, np.ones(500), 0) == pytest.approx(0.8, abs=0.01)
