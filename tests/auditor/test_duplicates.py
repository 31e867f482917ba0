import numpy as np
import pytest

from capcheck.auditor import duplicates
from capcheck.auditor.duplicates import BLOCK, EXACT_LIMIT, near_duplicates
from capcheck.profiles.profile import default_profile

ENCODER = default_profile().encoder


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16)


@pytest.mark.parametrize("count", [300, EXACT_LIMIT + 1, 2 * EXACT_LIMIT])
def test_copies_are_found_and_nothing_else(count):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(count, 128))
    vectors[-100:] = vectors[:100] + rng.normal(scale=0.2, size=(100, 128))
    first = near_duplicates(unit(vectors), ENCODER)
    assert first.tolist() == [*range(count - 100), *range(100)]


def test_the_index_gives_the_groups_of_comparing_every_pair(monkeypatch):
    """With chains of small steps, and an image that has more copies than a search returns."""
    rng = np.random.default_rng(1)
    chains = rng.normal(size=(100, 1, 64)) + rng.normal(scale=0.15, size=(100, 12, 64)).cumsum(1)
    much_copied = rng.normal(size=64) + rng.normal(scale=0.05, size=(600, 64))
    vectors = unit(rng.permutation(np.vstack([*chains, much_copied])))
    exact = near_duplicates(vectors, ENCODER)
    assert np.bincount(exact).max() == 600
    assert len(set(exact)) > 2 * len(chains)
    monkeypatch.setattr(duplicates, "EXACT_LIMIT", 100)
    assert near_duplicates(vectors, ENCODER).tolist() == exact.tolist()


def test_copies_that_the_index_misses_are_the_same_each_time(monkeypatch):
    monkeypatch.setattr(duplicates, "EXACT_LIMIT", 100)
    monkeypatch.setattr(duplicates, "COMPONENTS", 6)
    rng = np.random.default_rng(2)
    vectors = unit(np.tile(rng.normal(size=(2000, 128)), (2, 1)) + rng.normal(0, 0.15, (4000, 128)))
    first = near_duplicates(vectors, ENCODER)
    assert 2000 < len(set(first)) < 3000
    assert near_duplicates(vectors, ENCODER).tolist() == first.tolist()


def test_a_dataset_of_one_picture_is_one_group():
    assert not near_duplicates(unit(np.ones((EXACT_LIMIT + 2 * BLOCK, 16))), ENCODER).any()
