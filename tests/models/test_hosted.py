"""One contract for the real SDKs, against a loopback server. No test contacts a vendor."""

import base64
import pickle
import threading
from email.utils import formatdate
from time import time

import pytest
from PIL import Image

from capcheck.core.errors import BadImage, CapcheckError
from capcheck.core.types import Picture
from capcheck.models import hosted_chat, retry
from capcheck.models.cache import Cache
from capcheck.models.chat import Reply, Request
from capcheck.models.hosted import Hosted
from capcheck.models.load import load_chat
from capcheck.models.prompts import object_schema
from tests.vendors import DROP, HANG, HTML, KEY, Raw, Say, error, listening, picture, serving

SCHEMA = object_schema(colour={"type": "string", "enum": ["red", "blue"]})
PRICES = {"toy": (1000.0, 1000.0)}  # a reply of the server's usual size costs 0.104


@pytest.fixture
def server(monkeypatch):
    with serving(monkeypatch) as server:
        yield server


@pytest.fixture(params=["openai", "anthropic", "compatible"])
def spec(request, server):
    return server.spec(request.param)


def chat(spec, **settings):
    return load_chat(spec, Cache(), Hosted(**settings))


def question(number=0):
    return Request(f"Question {number}?", (picture(),), ("Yes", "No"))


def ask(spec, request=None, **settings):
    return chat(spec, **settings).complete([request or question()])[0]


def test_images_go_in_order_and_usage_is_recorded(server, spec):
    server.script(Say(" Two squares. "))
    model = chat(spec, prices=PRICES)
    request = Request("What \ud800?", (picture("red", (4000, 2000)), picture("blue")))
    assert model.complete([request, request]) == [Reply("Two squares.")] * 2
    (asked,) = server.asked
    assert [image.size for image in asked.images] == [(1024, 512), (32, 32)]
    assert asked.images[1].getpixel((9, 9))[2] > 240
    info = model.info
    assert (info.calls, info.input_tokens, info.output_tokens, info.sends_to) == (1, 100, 4, None)
    assert info.cost == pytest.approx(0.104)
    assert ask(spec, request) == Reply("Two squares.") and len(server.asked) == 1


def test_an_images_metadata_is_not_sent(server):
    image = Image.new("RGB", (32, 32))
    image.info |= {"comment": b"private", "exif": b"Exif\0\0private", "xmp": b"private"}
    ask(server.spec("openai"), Request("What?", (Picture("tagged", lambda: image),)))
    assert b"private" not in server.asked[0].jpegs[0]


@pytest.mark.parametrize(("text", "choice"), [(" yes.", "Yes"), ("**No**\n", "No")])
def test_a_choice_needs_no_probabilities(server, spec, text, choice):
    server.script(Say(text))
    assert ask(spec) == Reply(choice)


@pytest.mark.parametrize(
    ("rivals", "expected"),
    [
        ({"Yes": 0.5, " yes": 0.1, "No": 0.2, "Not": 0.2}, pytest.approx((0.75, 0.25))),
        ({"Yes": 0.9}, (1, 0)),
        ({"Yes": 0.2, "Maybe": 0.15, "No": 0.1}, None),
    ],
)
def test_probabilities_come_from_the_answers_token(server, rivals, expected):
    server.script(Say("Yes.", tokens=[("\n", {"No": 0.9}), ("Yes", rivals), (".", {".": 1})]))
    for _ in range(2):
        assert ask(server.spec("openai")).probabilities == expected
    assert len(server.asked) == 1


@pytest.mark.parametrize(
    ("outcome", "cause"),
    [
        (Say("No", "refused"), "refused"),
        (Say("No", "cut off"), "cut off"),
        (Say("No", "other"), "malformed"),
        (Say("No, I cannot help with that."), "malformed"),
        (Say(""), "malformed"),
    ],
)
def test_a_doubtful_reply_is_no_answer_and_is_not_cached(server, spec, outcome, cause):
    server.script(outcome, Say("Yes"))
    model = chat(spec)
    (reply,) = model.complete([question()])
    assert cause in reply.error and reply.text == ""
    assert model.complete([question()]) == [Reply("Yes")]


def test_a_reply_that_breaks_its_schema_is_not_cached(server, spec):
    wrong = ["red", '{"colour": "green"}', "{}", '{"colour": "blue"}']
    server.script(*map(Say, wrong), Say('```json\n{"colour": "red"}\n```'))
    request = Request("Colour?", schema=SCHEMA, accept=lambda reply: reply["colour"] == "red")
    model = chat(spec)
    assert all("malformed" in model.complete([request])[0].error for _ in wrong)
    assert model.complete([request]) == [Reply('{"colour": "red"}')]
    body = server.asked[0].body
    sent = body.get("output_config", {}).get("format") or body["response_format"]["json_schema"]
    assert sent["schema"] == SCHEMA


def test_passing_faults_are_retried(server, spec):
    faults = [error(429), error(529), Raw(502, HTML.body), HTML, Raw(200, {}), DROP, HANG]
    server.script(*faults, Say("No"))
    assert ask(spec, timeout=1) == Reply("No")
    assert len(server.asked) == len(faults) + 1


def test_the_wait_that_a_server_asks_for_is_kept_to_a_cap(server, spec, monkeypatch):
    waits = []
    backoff = retry.backoff
    monkeypatch.setattr(retry, "backoff", lambda *given: waits.append(backoff(*given)) or 0)
    server.script(
        error(429, retry_after=7),
        error(429, retry_after=7, retry_after_ms=2500),
        error(503, retry_after=3600),
        error(429, retry_after=formatdate(time() + 9999, usegmt=True)),
        error(429, retry_after="soon"),
        Say("Yes"),
    )
    assert ask(spec) == Reply("Yes")
    assert waits == pytest.approx([7, 2.5, 60, 60, 0], abs=0.01)


@pytest.mark.parametrize(
    ("outcome", "fix"),
    [
        (error(401, f"Incorrect key {KEY}, or sk-te***cdef"), r"Set \w+_KEY"),
        (error(402), "out of credit"),
        (error(429, kind="insufficient_quota"), "out of credit"),
        (error(429, code="project_spend_limit_exceeded"), "out of credit"),
        (error(400, code="enforced_spend_limit_reached"), "out of credit"),
        (error(400, "Your credit balance is too low to access the API"), "out of credit"),
        (error(403, "This key may not use the model"), r"Set \w+_KEY"),
        (error(404), "Check the model's name"),
        (error(500, "image input is not supported - you may need the mmproj"), "its --mmproj"),
    ],
)
def test_a_bad_key_or_empty_account_stops_at_once(server, spec, outcome, fix):
    server.script(outcome)
    with pytest.raises(CapcheckError, match=fix) as raised:
        chat(spec).complete([question(number) for number in range(20)])
    assert len(server.asked) == 1
    assert "cdef" not in str(raised.value)


@pytest.mark.parametrize("fault", [error(400, "Bad image"), error(500)])
def test_a_request_that_always_fails_costs_only_its_own_answer(server, spec, fault):
    server.model = lambda asked: fault if "Question 0" in asked.prompt else Say("Yes")
    bad, good = chat(spec).complete([question(0), question(1)])
    assert f"HTTP {fault.status}" in bad.error and good == Reply("Yes")


@pytest.mark.parametrize(
    ("fault", "fix"), [(error(400, "Not multimodal"), "takes images"), (error(500), "recover")]
)
def test_a_service_that_fails_everything_stops_the_run(server, spec, fault, fix):
    server.script(fault)
    with pytest.raises(CapcheckError, match=fix):
        chat(spec).complete([question(number) for number in range(50)])
    assert not any("Question 1" in asked.prompt for asked in server.asked)


def test_a_server_that_is_not_listening_is_named(server, spec):
    server.shutdown()
    server.socket.shutdown(2)  # the port stays ours, and refuses connections
    with pytest.raises(CapcheckError, match=f"server at {server.url}"):
        ask(spec)


def test_an_unreadable_image_is_an_error_without_a_request(server, spec):
    def load():
        raise BadImage("truncated image")

    assert ask(spec, Request("What?", (Picture("bad", load),))) == Reply(error="truncated image")
    assert not server.asked


def test_concurrency_is_reached_and_not_passed(server, spec):
    together = threading.Barrier(3, timeout=20)
    inside, counts = [], []

    def model(asked):
        inside.append(1)
        counts.append(len(inside))
        if len(server.asked) > 1:
            together.wait()
        inside.pop()
        return Say(asked.prompt)

    server.model = model
    prompts = [str(number) for number in range(10)]
    replies = chat(spec, concurrency=3).complete(list(map(Request, prompts)))
    assert [reply.text for reply in replies] == prompts and max(counts) == 3


def test_ctrl_c_keeps_the_replies_that_are_on_their_way(server, monkeypatch):
    wait, arrived = hosted_chat.wait, threading.Semaphore(0)
    server.model = lambda asked: arrived.release() or Say("Yes")

    def interrupted(flying, **options):
        if len(flying) < 4:
            return wait(flying, **options)
        monkeypatch.setattr(hosted_chat, "wait", wait)
        assert all(arrived.acquire(timeout=20) for _ in range(5))
        raise KeyboardInterrupt

    monkeypatch.setattr(hosted_chat, "wait", interrupted)
    questions = [question(number) for number in range(12)]
    with pytest.raises(KeyboardInterrupt):
        chat(server.spec("openai"), concurrency=4).complete(questions)
    assert len(server.asked) == 5
    chat(server.spec("openai")).complete(questions)
    assert len(server.asked) == 12


def test_parameters_that_a_reasoning_model_refuses_are_given_up(server):
    def model(asked):
        refused = [name for name in ("temperature", "logprobs") if name in asked.body]
        refused += ["reasoning_effort"] * (asked.body["reasoning_effort"] == "none")
        if refused:
            return Raw(400, {"error": {"message": "Unsupported", "param": refused[0]}})
        starved = asked.body["max_completion_tokens"] < 1000
        return Say("", "cut off", thought=True) if starved else Say("No", thought=True)

    server.model = model
    replies = chat(server.spec("openai")).complete([question(number) for number in range(5)])
    assert replies == [Reply("No")] * 5
    assert sum("Question 0" not in asked.prompt for asked in server.asked) == 4


def test_a_model_that_must_think_gets_room_for_it(server):
    def model(asked):
        if "thinking" in asked.body:
            return error(400, "thinking.type is not supported on this model")
        starved = asked.body["max_tokens"] < 1000
        return Say("", "cut off", thought=True) if starved else Say("No", thought=True)

    server.model = model
    assert ask(server.spec("anthropic")) == Reply("No")


def test_a_compatible_server_gets_the_prompt_as_written_and_portable_parameters(server):
    ask(server.spec("compatible"))
    portable = {"model", "messages", "max_tokens", "temperature", "logprobs", "top_logprobs"}
    assert set(server.asked[0].body) == portable | {"reasoning_effort", "chat_template_kwargs"}
    assert server.asked[0].prompt == question().prompt


def test_the_budget_holds_across_models_and_threads_and_can_be_resumed(server):
    questions = [question(number) for number in range(12)]
    hosted = Hosted(max_cost=2, prices=PRICES)
    load_chat(server.spec("openai"), Cache(), hosted).complete(questions)
    with pytest.raises(CapcheckError, match=r"--max-cost 2.*resume"):
        load_chat(server.spec("anthropic"), Cache(), hosted).complete(questions)
    assert 1.7 < len(server.asked) * 0.104 <= 2
    chat(server.spec("anthropic"), max_cost=2, prices=PRICES).complete(questions)
    assert len(server.asked) == 24


@pytest.mark.parametrize(
    ("outcome", "most"), [(Say("Yes", usage=None), 19), (DROP, 19), (Say("Yes", usage=(600, 1)), 3)]
)
def test_the_budget_holds_when_usage_is_unknown_or_surprising(server, outcome, most):
    server.model = lambda asked: outcome if len(server.asked) % 4 else Say("Yes", usage=None)
    with pytest.raises(CapcheckError, match="budget"):
        chat(server.spec("openai"), max_cost=2, prices=PRICES).complete(
            [question(number) for number in range(40)]
        )
    assert 3 <= len(server.asked) <= most


@pytest.mark.parametrize("batch", [False, True])
def test_the_budget_holds_when_input_is_billed_as_cache_writes(server, batch):
    server.script(Say("Yes", usage=(110, 0), cache_writes=110))
    model = chat(server.spec("openai"), max_cost=3, prices={"toy": (1000, 0)}, batch=batch)
    with pytest.raises(CapcheckError, match="budget"):
        model.complete([question(number) for number in range(99)])
    billed = (len(server.asked) + len(server.batched) / 2) * 0.110 * 1.25
    assert 2.7 < billed <= 3 and model.info.cost == pytest.approx(billed)


def test_retries_count_as_requests(server, spec):
    server.script(error(500), Say("Yes"))
    with pytest.raises(CapcheckError, match="--max-requests 5"):
        chat(spec, max_requests=5).complete([question(number) for number in range(9)])
    assert len(server.asked) == 5


def test_a_budget_needs_a_price_and_one_process(spec):
    hosted = Hosted(max_cost=1, prices={"another": (1, 1)})
    with pytest.raises(CapcheckError, match="--price toy=IN,OUT"):
        load_chat(spec, Cache(), hosted).prepare()
    with pytest.raises(CapcheckError, match="between processes"):
        pickle.dumps(hosted)


@pytest.mark.parametrize("vendor", ["openai", "anthropic"])
@pytest.mark.parametrize("key", ["", "sk-first\nsecond"])
def test_a_missing_or_mangled_key_stops_before_any_request(server, monkeypatch, vendor, key):
    variable = f"{vendor.upper()}_API_KEY"
    monkeypatch.setenv(variable, key)
    with pytest.raises(CapcheckError, match=variable) as raised:
        chat(server.spec(vendor)).prepare()
    assert not server.paths and "first" not in str(raised.value)


def test_the_vendors_account_is_not_shown_to_another_server(server, monkeypatch):
    for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Gateway: {KEY}\nAuthorization: Bearer {KEY}")
    ask(server.spec("compatible"), question(0))
    monkeypatch.setenv("CAPCHECK_SERVER_KEY", "own-key")
    ask(server.spec("compatible"), question(1))
    ask(server.spec("anthropic"))
    keyless, keyed, vendor = (asked.headers for asked in server.asked)
    assert KEY not in str([keyless, keyed])
    assert (keyed["authorization"], vendor["authorization"]) == ("Bearer own-key", f"Bearer {KEY}")


def test_a_urls_credentials_are_used_and_never_shown(server, own_cache):
    spec = f"openai:toy@main@http://ann:pass%40word@127.0.0.1:{server.server_port}?key=in-query"
    server.script(Say("Yes"), error(401, "ann:pass@word and in-query are wrong"))
    model = chat(spec)
    with pytest.raises(CapcheckError) as raised:
        model.complete([question(0), question(1)])
    asked = server.asked[0]
    assert asked.headers["authorization"] == f"Basic {base64.b64encode(b'ann:pass@word').decode()}"
    assert (asked.path, asked.body["model"]) == ("/v1/chat/completions?key=in-query", "toy@main")
    assert model.info.spec == f"openai:toy@main@{server.url}/v1"
    kept = str(raised.value).encode() + b"".join(file.read_bytes() for file in own_cache.iterdir())
    assert b"word" not in kept and b"in-query" not in kept


def test_images_for_a_local_server_follow_no_proxy_and_no_redirect(server, spec, monkeypatch):
    with listening() as elsewhere:
        monkeypatch.setenv("HTTP_PROXY", elsewhere.url)
        monkeypatch.setenv("no_proxy", "")
        server.script(Raw(307, "", {"location": f"{elsewhere.url}/v1/chat/completions"}))
        with pytest.raises(CapcheckError, match="HTTP 307"):
            ask(spec)
    assert not elsewhere.paths


def test_answers_from_one_base_url_are_not_taken_for_anothers(server, monkeypatch):
    assert ask("openai:toy") == Reply("Yes")
    with listening() as elsewhere:
        elsewhere.script(Say("No"))
        monkeypatch.setenv("OPENAI_BASE_URL", f"{elsewhere.url}/v1")
        assert ask("openai:toy") == Reply("No")


@pytest.mark.parametrize(
    ("spec", "host"),
    [
        ("openai:toy", "api.openai.com"),
        ("anthropic:toy", "api.anthropic.com"),
        ("openai:toy@https://me:secret@gpu.example:8000/v1", "gpu.example"),
        ("openai:toy@http://localhost.example/v1", "localhost.example"),
        ("openai:llava:7b@http://LOCALHOST:11434/v1", None),
        ("openai:toy@http://[::1]:8000", None),
    ],
)
def test_the_run_can_say_where_images_go(monkeypatch, spec, host):
    """Loading a SPEC makes no connection."""
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.delenv("ANTHROPIC_BASE_URL", raising=False)
    assert chat(spec).info.sends_to == host


@pytest.mark.parametrize(
    "spec",
    [
        "gpt-6-luna",
        "openai:",
        "openia:toy@http://me:secret@localhost",
        "openai:toy@me:secret@localhost:8000",
        "openai:http://me:secret@localhost",
        "openai:toy@http://me:1/secret@localhost",
        "openai:toy@http://localhost:secret",
        "anthropic:toy@http://me:secret@localhost",
    ],
)
def test_a_mistyped_spec_is_refused_without_repeating_it(spec):
    with pytest.raises(CapcheckError, match=r"Write|ANTHROPIC_BASE_URL") as raised:
        chat(spec)
    assert "secret" not in str(raised.value)
