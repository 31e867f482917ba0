"""A chat model as the summarizer, in whole audits, through the real SDKs and a loopback server."""

import json

import pytest

import capcheck
from capcheck.models.specs import DEFAULT_JUDGE
from tests import world
from tests.vendors import Say, serving

SENTENCE = "When the image shows a kitchen, captions claim a bottle that is not there."
WHY = "Kitchens usually hold bottles, so the captioner may expect one."
LINE = "Name a bottle only if you can point to it."
ABLE = Say('{"shared": "Red", "other": "blue"}')


@pytest.fixture
def server(monkeypatch, toy_models):
    with serving(monkeypatch) as server:
        yield server


@pytest.fixture
def audit(tmp_path):
    bottles = world.make_pairs(80, claim="bottle", strength=1)[0]
    return lambda pairs=bottles, **options: capcheck.audit(
        pairs, tmp_path / "run", thumbnails=False, **options
    )


def said(*names, explanation=WHY, line=LINE):
    fields = {"trigger_names": names, "explanation": explanation, "prompt_line": line}
    return Say(json.dumps(fields))


def is_plain(run):
    noted = any("summar" in note.text or note.code == "template" for note in run.record.notes)
    return run.confirmed and not noted and not any(one.commentary for one in run.patterns)


def test_the_model_proposes_and_advises_while_code_states_the_facts(server, audit, cli, tmp_path):
    server.script(said("A Kitchen", "bottle", "3 ovens", "both are images", "beach"))
    table = world.write_pairs(tmp_path / "data", world.make_pairs(claim="bottle")[0])
    result = cli("audit", table, "-o", tmp_path / "run", "--summarizer", "anthropic:toy")
    (pattern,) = capcheck.load(tmp_path / "run").confirmed
    assert (pattern.summary, pattern.summary_source) == (SENTENCE, "template")
    assert pattern.commentary.model_dump() == {
        "model": "anthropic:toy",
        "explanation": WHY,
        "prompt_line": LINE,
        "proposals": {"kitchen": True, "beach": False},
    }
    assert f"The summarizer's words, unchecked: “{WHY}”" in result.stdout and LINE in result.stdout

    (asked,) = server.asked
    seen = [world.seen_in(image.convert("L").convert("RGB")) for image in asked.images]
    assert ["bottle" in one for one in seen] == [False] * 6 + [True]
    assert ["kitchen" in one for one in seen[:4]] == [True] * 4
    assert SENTENCE in asked.prompt and "Image 7, where the same claim is right" in asked.prompt


@pytest.mark.parametrize("kind", ["compatible", "openai"])
def test_only_a_model_of_unknown_ability_is_tried_first(server, audit, kind):
    server.script(*[ABLE] * (kind == "compatible"), said())
    (pattern,) = audit(summarizer=server.spec(kind)).confirmed
    assert pattern.commentary.prompt_line == LINE
    assert [len(asked.images) for asked in server.asked] == [3] * (kind == "compatible") + [7]


@pytest.mark.parametrize(
    "reply",
    [Say("Red."), Say('{"shared": "blue", "other": "red"}'), Say("The image is", "cut off")],
    ids=["no JSON", "wrong", "rambling"],
)
def test_a_model_that_fails_the_trial_is_never_asked_again_and_leaves_no_note(server, audit, reply):
    server.script(reply)
    for _ in range(2):
        run = audit(summarizer=server.spec("compatible"))
        assert len(server.asked) == 1 and is_plain(run)


@pytest.mark.parametrize("summarizer", [None, DEFAULT_JUDGE])
def test_the_default_model_is_not_even_tried(audit, toy_models, summarizer):
    run = audit(judge=world.Eyes("judge") if summarizer else DEFAULT_JUDGE, summarizer=summarizer)
    assert "summarizer" not in run.record.models and is_plain(run)
    assert world.calls["replies"] <= len(run.answers) * (summarizer is None)


def test_after_two_unusable_replies_no_more_patterns_are_sent(server, audit):
    server.script(Say("They are all photos."))
    pairs = world.make_pairs()[0]
    false = ("sofa", "gizmo", "bottle")
    pairs = [
        (png, f"{text} There is also a {false[at % 4 - 1]}." if at % 4 < 3 else text)
        for at, (png, text) in enumerate(pairs)
    ]
    run = audit(world.with_real(world.with_real(pairs, "sofa"), "gizmo"), summarizer="openai:toy")
    assert len(run.confirmed) == 3 and len(server.asked) == 2 and is_plain(run)


@pytest.mark.parametrize(
    ("explanation", "kept"),
    [
        (" Two\nlines.\n", "Two lines."),
        ("It happens in 90% of kitchens.", None),
        ("So long. " * 80, None),
        ("", None),
    ],
    ids=["lines", "a figure", "long", "empty"],
)
def test_an_explanation_is_one_short_line_without_figures(server, audit, explanation, kept):
    server.script(said(explanation=explanation))
    commentary = audit(summarizer="openai:toy").confirmed[0].commentary
    assert (commentary.explanation, commentary.prompt_line) == (kept, LINE)
