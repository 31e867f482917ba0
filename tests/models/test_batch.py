import random

import pytest

from capcheck.core.errors import CapcheckError
from capcheck.models import batch
from capcheck.models.cache import Cache
from capcheck.models.chat import Request
from capcheck.models.hosted import Hosted
from capcheck.models.load import load_chat
from tests.vendors import DROP, EXPIRE, HTML, Say, error, picture, serving

PROMPTS = [f"Question {number}" for number in range(10)]
PRICES = {"*": (1000.0, 1000.0)}


@pytest.fixture
def server(monkeypatch):
    with serving(monkeypatch) as server:
        server.model = lambda asked: Say(asked.prompt)
        yield server


@pytest.fixture(params=["openai", "anthropic"])
def spec(request, server):
    return server.spec(request.param)


def chat(spec, **settings):
    return load_chat(spec, Cache(), Hosted(batch=True, prices=PRICES, **settings))


def texts(model, prompts=PROMPTS):
    replies = model.complete([Request(prompt, (picture(),)) for prompt in prompts])
    return [reply.error or reply.text for reply in replies]


def paid_for(server):
    return sorted(asked.prompt for asked in server.asked + server.batched)


def test_unordered_results_find_their_requests_at_half_price(server, spec):
    statuses = iter(["in_progress"] * 2)
    server.batch_status = lambda batch: next(statuses, "completed")
    model = chat(spec)
    assert texts(model) == PROMPTS
    assert (len(server.asked), len(server.batched), len(server.batches)) == (1, 9, 1)
    assert model.info.cost == pytest.approx(0.104 * (1 + 9 / 2))


def test_a_large_batch_is_split(server, spec, monkeypatch):
    monkeypatch.setattr(batch, "MOST_BYTES", 3000)
    assert texts(chat(spec)) == PROMPTS == paid_for(server)
    assert len(server.batches) > 2


def test_expired_and_failed_requests_are_sent_again_and_bad_ones_are_not(server, spec):
    once = {"Question 1": EXPIRE, "Question 2": error(500)}
    always = {
        "Question 3": error(400, "Bad image", kind="invalid_request_error"),
        "Question 4": Say("No", "refused"),
        "Question 5": EXPIRE,
        "Question 6": EXPIRE,
    }
    server.model = lambda asked: (
        once.pop(asked.prompt, None) or always.get(asked.prompt) or Say(asked.prompt)
    )
    server.batch_status = lambda batch: "expired"
    found = texts(chat(spec))
    assert found[:3] + found[7:] == PROMPTS[:3] + PROMPTS[7:]
    assert "Bad image" in found[3] and "refused" in found[4] and "batch ended" in found[5]
    assert [paid_for(server).count(prompt) for prompt in PROMPTS] == [1, 2, 2, 1, 1, 5, 5, 1, 1, 1]
    always.clear()
    assert texts(chat(spec)) == PROMPTS


@pytest.mark.parametrize("moment", ["before creation", "after creation", "while waiting"])
def test_a_restart_pays_for_nothing_twice(server, spec, monkeypatch, moment):
    earlier = [f"Earlier {number}" for number in range(10)]  # a batch of the same size
    texts(chat(spec), earlier)
    model = chat(spec)
    service = model._caller.service
    create = service.create_batch

    def die(*arguments):
        if moment == "after creation":
            create(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(service, "batch" if moment == "while waiting" else "create_batch", die)
    with pytest.raises(KeyboardInterrupt):
        texts(model)
    restarted = chat(spec)
    assert texts(restarted, PROMPTS[:4]) + texts(restarted, PROMPTS[4:]) == PROMPTS
    assert paid_for(server) == earlier + PROMPTS


def test_a_creation_that_seems_to_fail_makes_no_second_batch(server, spec):
    def intercept(method, path, proceed):
        outcome = proceed()
        return error(500) if method == "POST" and path.endswith("/batches") else outcome

    server.intercept = intercept
    assert texts(chat(spec)) == PROMPTS == paid_for(server)


def test_faults_on_any_call_change_nothing(server, spec, monkeypatch):
    monkeypatch.setattr(batch, "MOST_BYTES", 2000)
    chance = random.Random(0)
    faults = [error(429), error(503), HTML, DROP]
    server.intercept = lambda method, path, proceed: (
        chance.choice(faults) if chance.random() < 0.2 else proceed()
    )
    assert texts(chat(spec)) == PROMPTS == paid_for(server)


def test_a_batch_that_the_vendor_has_lost_is_sent_again(server, spec):
    def forget(batch):
        server.batch_status = lambda batch: "completed"
        server.batches.clear()
        return "in_progress"

    server.batch_status = forget
    assert texts(chat(spec)) == PROMPTS


def test_a_cancelled_batch_stops_the_run_and_keeps_its_answers(server, spec):
    server.model = lambda asked: EXPIRE if asked.prompt > "Question 6" else Say(asked.prompt)
    server.batch_status = lambda batch: "cancelled"
    with pytest.raises(CapcheckError, match="cancelled"):
        texts(chat(spec))
    assert texts(chat(spec, max_requests=0), PROMPTS[:7]) == PROMPTS[:7]


def test_an_account_that_runs_dry_within_a_batch_stops_the_run(server, spec):
    dry = error(402, kind="billing_error")
    server.model = lambda asked: dry if asked.prompt == "Question 5" else Say(asked.prompt)
    with pytest.raises(CapcheckError, match="out of credit"):
        texts(chat(spec))
    server.model = lambda asked: Say(asked.prompt)
    assert texts(chat(spec)) == PROMPTS
    assert len(paid_for(server)) == 11


def test_a_batch_that_overfills_the_queue_is_halved(server):
    server.batch_status = lambda batch: "token_limit_exceeded" if batch["size"] > 2 else "completed"
    assert texts(chat(server.spec("openai"))) == PROMPTS


@pytest.mark.parametrize("code", ["invalid_model", "token_limit_exceeded"])
def test_a_batch_that_is_turned_down_gives_the_vendors_reason(server, code):
    server.batch_status = lambda batch: code
    with pytest.raises(CapcheckError, match=f"turned down.*{code}"):
        texts(chat(server.spec("openai")))


def test_the_budget_limits_what_is_submitted(server, spec):
    model = chat(spec, max_cost=0.4)
    with pytest.raises(CapcheckError, match="budget"):
        texts(model)
    assert server.batched and 0.3 < model.info.cost <= 0.4
    assert texts(chat(spec)) == PROMPTS == paid_for(server)


def test_a_server_with_no_batch_api_is_asked_directly(server):
    server.intercept = lambda method, path, proceed: error(404) if "batch" in path else proceed()
    assert texts(chat(server.spec("compatible"))) == PROMPTS == paid_for(server)
