import json

import pytest

from capcheck.core.findings import Pattern
from capcheck.models.cache import Cache
from capcheck.models.load import load_chat
from capcheck.summarizers.faithful import is_faithful
from capcheck.summarizers.language_model import ChatSummarizer
from capcheck.summarizers.protocols import Evidence, Example, Summary
from tests.vendors import Say, picture, serving

GOOD = "In images of kitchens, captions mention a bottle that is not there."


@pytest.fixture
def server(monkeypatch):
    with serving(monkeypatch) as server:
        yield server


def evidence(**changes):
    fields = {"id": "p", "claim": "bottle", "trigger": "kitchen", "status": "confirmed", "rows": 9}
    wrong = [Example(picture("red"), "A bottle stands by the sink.")] * 6
    return Evidence(Pattern(**fields | changes), wrong, [Example(picture("blue"), "Real bottle.")])


def summarizer(server, kind="anthropic"):
    return ChatSummarizer(load_chat(server.spec(kind), Cache()))


def drafted(sentence, *names):
    return Say(json.dumps({"trigger_names": names, "sentence": sentence}))


def test_the_model_sees_pictures_claims_and_counter_examples(server):
    server.script(drafted(GOOD, "A Sink", "bottle", "3 ovens", "both are images", "tiled wall"))
    assert summarizer(server).summarize(evidence()) == Summary(GOOD, ["sink", "tiled wall"])
    (asked,) = server.asked
    assert [image.getpixel((9, 9))[0] > 200 for image in asked.images] == [True] * 4 + [False]
    assert 'Image 5, where the same claim is right: "Real bottle."' in asked.prompt


@pytest.mark.parametrize(
    ("reply", "changes", "names"),
    [
        (drafted("Captions mention a cup that is not there.", "sink"), {}, ["sink"]),
        (drafted(GOOD, "sink"), {"status": "suspected"}, ["sink"]),
        (drafted(GOOD, "sink"), {"kind": "absence"}, ["sink"]),
        (Say(GOOD), {}, []),
        (Say("", "refused"), {}, []),
    ],
)
def test_otherwise_the_template_is_left_to_speak(server, reply, changes, names):
    server.script(reply)
    assert summarizer(server).summarize(evidence(**changes)) == Summary(None, names)


@pytest.mark.parametrize(
    ("reply", "kept"),
    [(GOOD, GOOD), ("When an image shows a kitchen, its caption falsely mentions a bottle.", None)],
)
def test_a_model_that_writes_no_json_gets_two_pictures_and_forty_tokens(server, reply, kept):
    server.model = lambda asked: Say("Kitchen." if asked.images else reply)
    small = summarizer(server, "compatible")
    assert small.summarize(evidence()) == Summary(kept, ["kitchen"])
    small.summarize(evidence())
    _, *steps = server.asked
    assert sum(len(asked.images) for asked in steps) == 2
    assert sum(asked.body["max_tokens"] for asked in steps) == 40


@pytest.mark.parametrize(
    ("sentence", "claim", "trigger"),
    [
        (GOOD, "bottle", "kitchen"),
        ("Captions of kitchen scenes falsely mention bottles.", "bottle", "kitchen"),
        ("Captions mention knives in photos of a pie, but none is visible.", "knife", "pie"),
        ("Captions mention a cup in images of a pie, but it is not there.", "cup", "pie"),
        ("When an image shows a bus, its caption wrongly claims a red bus.", "red bus", "bus"),
        ("Captions refer to a handbag, although the images show none.", "handbag", None),
    ],
)
def test_a_faithful_sentence_is_kept(sentence, claim, trigger):
    assert is_faithful(sentence, claim, trigger)


@pytest.mark.parametrize(
    "sentence",
    [
        "The bottle is not there.",
        "Captions falsely mention a bottle.",
        "In images of kitchens, captions mention a bottle.",
        "In images of bottles, captions mention a kitchen that is not there.",
        "In images of kitchens, captions do not mention a bottle.",
        "In images of kitchens, captions do not falsely mention a bottle.",
        "In images of kitchens, captions falsely say that a bottle is not there.",
        "In images of kitchens, captions say that a bottle is not there.",
        "In images of kitchens, captions say there is no bottle.",
        "In images with no kitchen, captions falsely mention a bottle.",
        "Captions mention a bottle in images of a kitchen that is not there.",
        "In images of kitchens, captions falsely mention a bottle and a cup.",
        "In images of kitchens, captions falsely mention two bottles.",
        "In images of kitchens, 40 captions falsely mention a bottle.",
        "In images of kitchens, captions always falsely mention a bottle.",
        "In images of kitchens, captions falsely mention a bottle that is there.",
        "In images of kitchens, captions falsely mention a bottle in the the the.",
        "In images of kitchens, captions falsely mention a bottle that",
        "",
    ],
)
def test_a_sentence_that_strays_is_not(sentence):
    assert not is_faithful(sentence, "bottle", "kitchen")
