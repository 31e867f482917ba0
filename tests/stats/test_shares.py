"""Estimates of a share from probabilities that may be wrong."""

import numpy as np
import pytest

from capcheck.stats.association import sigmoid
from capcheck.stats.prediction_powered import prediction_powered
from capcheck.stats.shift import likely_shift, matching_shift

PROFILES = {
    "right": lambda odds, rng: odds,
    "too trusting": lambda odds, rng: odds - 2.5,
    "too wary": lambda odds, rng: odds + 2.5,
    "too sure": lambda odds, rng: 5 * odds,
    "blind to a fifth": lambda odds, rng: np.where(rng.random(len(odds)) < 0.2, -6, odds),
    "noise": lambda odds, rng: rng.permutation(odds),
    "backwards": lambda odds, rng: -odds,
}


def intervals(profile, centre, size, spread=3):
    """A dataset's false share, and the intervals from 500 reviews of it."""
    rng = np.random.default_rng(0)
    odds = rng.normal(centre, spread, 5000)
    false, predicted = rng.random(len(odds)) < sigmoid(odds), sigmoid(PROFILES[profile](odds, rng))
    draws = rng.integers(len(odds), size=(500, size))
    mean = predicted.mean()
    return false.mean(), [prediction_powered(false[at] * 1.0, predicted[at], mean) for at in draws]


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize(("centre", "size"), [(-6, 60), (-2, 20), (-2, 60), (2, 40)])
def test_a_reviewed_interval_covers_the_truth_however_wrong_the_profile(profile, centre, size):
    truth, found = intervals(profile, centre, size)
    assert np.mean([one.low <= truth <= one.high for one in found]) >= 0.95


def test_good_probabilities_narrow_the_reviewed_interval():
    good, useless = (intervals(profile, -2, 60)[1] for profile in ("right", "noise"))
    widths = [np.mean([one.high - one.low for one in found]) for found in (good, useless)]
    assert widths[0] < 0.85 * widths[1]


def test_a_shift_gives_the_share_that_was_asked_for():
    odds = np.random.default_rng(0).normal(-2, 2, 500)
    assert sigmoid(odds + matching_shift(odds, 0.6)).mean() == pytest.approx(0.6, abs=0.005)


@pytest.mark.parametrize("real", [-1.5, 0, 3])
def test_a_sure_second_opinion_finds_how_far_the_odds_are_out(real):
    rng = np.random.default_rng(1)
    before = rng.normal(-2, 1.5, 400)
    false = rng.random(400) < sigmoid(before + real)
    low, likely, high = likely_shift(before, before + np.where(false, 7, -7), 0.4)
    assert likely == pytest.approx(real, abs=0.5) and low < likely < high < low + 1.2


def test_with_no_second_opinion_the_shift_is_the_priors():
    low, likely, high = likely_shift(np.array([]), np.array([]), 0.4)
    assert (likely, -low) == pytest.approx((0, high), abs=1e-6) and high == pytest.approx(
        0.78, abs=0.02
    )
