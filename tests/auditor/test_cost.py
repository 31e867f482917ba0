import pytest

from capcheck.auditor.cost import estimate_cost
from capcheck.auditor.settings import Settings
from capcheck.datasets import open_dataset
from capcheck.models.hosted import Hosted
from tests import world
from tests.vendors import serving

PAIR = (world.draw(["dog"]), "A dog and a cat.")


@pytest.fixture(autouse=True)
def no_request_and_no_key(monkeypatch):
    with serving(monkeypatch) as server:
        monkeypatch.delenv("OPENAI_API_KEY")
        monkeypatch.delenv("ANTHROPIC_API_KEY")
        yield
        assert not server.paths


def estimate(pairs, **settings):
    with open_dataset(pairs) as dataset:
        return estimate_cost(dataset, Settings(**settings))


def test_the_detector_pays_for_each_usable_row_and_the_judge_for_its_budget():
    pairs = [PAIR] * 20 + [(b"no image", "A dog."), (PAIR[0], "")]
    found = estimate(pairs, judge="anthropic:toy", detector="judge", judge_budget=50, row_budget=7)
    counts = {use.role: use.requests for use in found.uses}
    assert counts == {"detector": 20 + 20, "judge": 57, "summarizer": 10}  # 20 are shuffled
    assert found.rows == 22 and found.cost is None and "--price" in found.describe()


def test_rows_beyond_those_measured_are_counted():
    detector, *_ = estimate([PAIR] * 500, detector="judge").uses
    assert (detector.requests, detector.tokens) == ((500 + 60) * 3, None)


def test_money_follows_the_users_prices_and_halves_in_a_batch():
    def cost(**hosted):
        settings = {"judge": "openai:toy", "summarizer": "template"}
        return estimate([PAIR], **settings, hosted=Hosted(prices={"toy": (2, 10)}, **hosted))

    (judge,) = cost().uses
    assert cost().cost == pytest.approx((2 * judge.tokens.input + 10 * judge.tokens.output) / 1e6)
    assert cost(batch=True).cost == pytest.approx(cost().cost / 2)


def test_it_names_the_host_and_not_the_password():
    text = estimate([PAIR], judge="openai:toy@https://me:secret@gpu.example").describe()
    assert "images go to gpu.example" in text and "secret" not in text


def test_no_chat_model_costs_nothing():
    found = estimate([PAIR], judge="none")
    assert (found.uses, found.cost) == ([], 0)
