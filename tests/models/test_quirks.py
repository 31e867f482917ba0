"""What real services are reported to send, replayed on the loopback server."""

import json

import pytest

from capcheck.core.errors import CapcheckError
from capcheck.models.cache import Cache
from capcheck.models.chat import Reply, Request
from capcheck.models.hosted import Hosted
from capcheck.models.load import load_chat
from capcheck.models.prompts import object_schema
from tests.vendors import Raw, Say, error, picture, serving

THOUGHT = "Okay, the user wants to know whether"
NO_END = "Could not finish the message because max_tokens or model output limit was reached."


@pytest.fixture
def server(monkeypatch):
    with serving(monkeypatch) as server:
        yield server


def questions(count):
    return [Request(f"{n}?", (picture(size=(9 + n, 9)),), ("Yes", "No")) for n in range(count)]


def ask(server, requests, kind="compatible", **settings):
    return load_chat(server.spec(kind), Cache(), Hosted(**settings)).complete(requests)


def cap(asked):
    return asked.body.get("max_tokens") or asked.body["max_completion_tokens"]


def test_an_answer_may_open_a_sentence_unless_that_takes_it_back(server):
    expected = [
        (Say("Yes, there is a dog in the image."), "Yes"),
        (Say("No, there is no dog. There is a cat."), "No"),
        (Say("**No.**\n\nI don't see one."), "No"),
        (Say("Yes \u2014 on the sofa. No other animal is there."), "Yes"),
        (Say("yes there is"), "Yes"),
        (Say("Yes, there is a dog on the", "cut off"), "Yes"),
        (Say("No, I can", "cut off"), ""),
        (Say("No, there is none in it.", "refused"), ""),
        (Say("No. I'm sorry, that is against my rules."), ""),
        (Say("No, I can\u2019t say."), ""),
        (Say("No, it is too dark, so it is hard to tell."), ""),
        (Say("Yes, there is no dog."), ""),
        (Say("Yes, maybe."), ""),
        (Say("Yes or no?"), ""),
        (Say("No idea."), ""),
        (Say("No-one could know."), ""),
        (Say("Nothing, really."), ""),
    ]
    server.model = lambda asked: expected[int(asked.prompt[:-1])][0]
    replies = ask(server, questions(len(expected)))
    assert [reply.text for reply in replies] == [answer for _, answer in expected]
    assert all(reply.text or reply.error for reply in replies)


def test_a_sentences_probabilities_are_those_of_its_first_word(server):
    sure = {"No": 0.99}
    tokens = [("No", sure), ("</think>", {}), ("No", {"No": 0.7, "Yes": 0.3})]
    tokens += [(", there is", {}), (" no", sure), (" dog.", {})]
    server.script(Say("No</think>No, there is no dog.", tokens=tokens))
    assert ask(server, questions(1))[0].probabilities == pytest.approx((0.3, 0.7))


def test_an_enum_is_read_in_any_case_and_other_text_is_kept(server):
    check = object_schema(verdict={"enum": ["yes", "no"]}, reason={"type": "string"})
    schema = object_schema(checks={"type": "array", "items": check})
    server.script(Say('{"checks": [{"verdict": "No", "reason": "No"}]}'))
    (reply,) = ask(server, [Request("Check.", schema=schema)], "anthropic")
    assert json.loads(reply.text) == {"checks": [{"verdict": "no", "reason": "No"}]}


@pytest.mark.parametrize(
    "switch", [{"reasoning_effort": "none"}, {"chat_template_kwargs": {"enable_thinking": False}}]
)
@pytest.mark.parametrize("other", ["ignored", "refused"])
def test_thinking_is_turned_off_by_whichever_switch_the_server_has(server, switch, other):
    (unknown,) = {"reasoning_effort", "chat_template_kwargs"} - set(switch)

    def model(asked):
        if unknown in asked.body and other == "refused":
            return error(400, f"Unknown field {unknown}")
        off = switch.items() <= asked.body.items()
        return Say("Yes") if off else Say("", "cut off", thought=True)

    server.model = model
    assert ask(server, questions(3)) == [Reply("Yes")] * 3


def test_a_server_that_takes_neither_switch_and_does_not_say_so_is_still_asked(server):
    extras = {"reasoning_effort", "chat_template_kwargs"}
    server.model = lambda asked: error(400) if extras & set(asked.body) else Say("Yes")
    assert ask(server, questions(3)) == [Reply("Yes")] * 3


@pytest.mark.parametrize(
    "starved", [Say("", "cut off", thought=True), Say("", "cut off"), Say(THOUGHT, "cut off")]
)
def test_thinking_that_cannot_be_turned_off_gets_the_room_that_the_window_has(server, starved):
    def model(asked):
        if 1000 + cap(asked) > 4096:
            return error(400, "This model's maximum context length is 4096 tokens.")
        return Say(f"{THOUGHT}</think>\n\nNo") if cap(asked) > 1500 else starved

    server.model = model
    assert ask(server, questions(5)) == [Reply("No")] * 5
    assert len(server.asked) == 5 + 2


def test_one_endless_thought_takes_no_room_from_the_others(server):
    endless = Say("", "cut off", thought=True)
    server.model = lambda asked: endless if asked.prompt == "0?" or cap(asked) < 4000 else Say("No")
    first, second = ask(server, questions(2))
    assert "cut off" in first.error and second == Reply("No")


@pytest.mark.parametrize(
    "refusal",
    [
        error(403, "You are not allowed to request logprobs from this model"),
        Raw(400, [{"error": {"code": 400, "message": "Logprobs is not enabled for this model"}}]),
    ],
)
@pytest.mark.parametrize("kind", ["openai", "compatible"])
def test_a_model_that_may_not_give_probabilities_is_asked_without(server, refusal, kind):
    server.model = lambda asked: refusal if "logprobs" in asked.body else Say("No")
    assert ask(server, questions(3), kind) == [Reply("No")] * 3


@pytest.mark.parametrize("batch", [False, True])
def test_a_cap_that_is_reported_as_an_error_is_raised(server, batch):
    def model(asked):
        return Say("No") if asked.prompt[0] == "0" or cap(asked) > 1000 else error(400, NO_END)

    server.model = model
    assert ask(server, questions(4), "openai", batch=batch) == [Reply("No")] * 4


@pytest.mark.parametrize(
    ("outcome", "told"),
    [
        (Say("Lovely weather."), 'not one of Yes, No. One reply: "Lovely weather."'),
        (Say(THOUGHT, "cut off"), f'cut off. One reply: "{THOUGHT}".*thinking off'),
    ],
)
def test_a_model_with_no_usable_reply_is_stopped_early(server, outcome, told):
    server.script(Say(""), outcome)
    with pytest.raises(CapcheckError, match=f"commonest error.*{told}"):
        ask(server, questions(100))
    assert len(server.asked) < 30


def test_a_batch_of_unusable_replies_is_not_collected_twice(server):
    server.script(Say("Lovely weather."))
    with pytest.raises(CapcheckError, match="Lovely weather"):
        ask(server, questions(12), "openai", batch=True)
    server.script(Say("Yes"))
    assert ask(server, questions(12), "openai", batch=True) == [Reply("Yes")] * 12


def test_a_model_that_has_answered_once_is_not_stopped(server):
    server.script(Say("Yes"), Say("Lovely weather."))
    for _ in range(2):  # the second time, its answer is in the cache
        good, *bad = ask(server, questions(20))
        assert good == Reply("Yes") and all("Lovely weather." in reply.error for reply in bad)


def test_many_unusable_replies_about_one_image_stop_nothing(server):
    server.script(Say("Lovely weather."))
    asked = [Request(f"{n}?", (picture(),), ("Yes", "No")) for n in range(20)]
    assert all("malformed" in reply.error for reply in ask(server, asked))
