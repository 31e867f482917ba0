import numpy as np
import pytest

from capcheck.stats.association import best_cut, enrichment, fit_choice
from capcheck.stats.intervals import wilson
from capcheck.stats.metrics import auroc, kappa


def test_worked_examples():
    interval = wilson(8, 10)
    assert (interval.low, interval.high) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert auroc(np.array([3, 2, 1]), np.array([2, 0])) == 4.5 / 6
    assert enrichment(2, 2, 0, 3) == pytest.approx(1 / 10)


def test_the_cut_lies_where_the_outcome_starts():
    rng = np.random.default_rng(0)
    cause = rng.random(500)
    outcome = ((cause > 0.8) & (rng.random(500) < 0.7)).astype(float)
    assert best_cut(cause, outcome, np.ones(500), 0) == pytest.approx(0.8, abs=0.01)


def test_fitting_recovers_the_log_odds_by_which_options_were_chosen():
    rng = np.random.default_rng(0)
    features = rng.normal(0, (1, 5, 1), (2000, 6, 3))
    odds = features @ (2, -0.2, 0) + rng.gumbel(size=(2000, 6))
    right = odds == odds.max(axis=1, keepdims=True)
    assert fit_choice(features, right) == pytest.approx((2, -0.2, 0), abs=0.1)


def test_kappa_is_scikit_learns():
    from sklearn.metrics import cohen_kappa_score

    first, noise = np.random.default_rng(0).integers(0, 3, (2, 50))
    second = np.where(np.arange(50) < 30, first, noise + 1)
    assert kappa(first, second) == pytest.approx(cohen_kappa_score(first, second))
    assert kappa(np.ones(3), np.ones(3)) is None and kappa(np.ones(3), np.zeros(3)) == 0
