import json
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capcheck.benchmarks.defects import cases, read_wordings
from capcheck.claims.defects import NAMES, find_boilerplate, inspect, is_boilerplate
from capcheck.claims.parsing import parse_caption

FOLDER = Path(__file__).parent / "defects"
PRACTICE = read_wordings(FOLDER / "practice.toml")
DOG = "A brown dog runs on the beach."


def claims(text):
    return [(claim.kind, claim.concept) for claim in parse_caption(text).claims]


def test_sound_captions_are_left_alone():
    assert [text for text in PRACTICE.sound if inspect(text).defects] == []
    assert all(inspect(text).mended == inspect(text).masked == text for text in PRACTICE.sound)


@pytest.mark.parametrize("defect", sorted(NAMES.keys() - {"boilerplate"}))
def test_each_defect_is_named(defect):
    texts = [case.text for case in cases(PRACTICE) if case.defect == defect]
    assert texts
    assert [text for text in texts if defect not in inspect(text).defects] == []


@pytest.mark.parametrize(
    ("caption", "mended"),
    [
        ("Sorry, I cannot help with that. My guidelines forbid it.", None),
        ("IMG_2041.JPG", None),
        ("<think>There is an elephant, or maybe", None),
        (f"I can't say who this is, but I can describe it. {DOG}", DOG),
        (f'<think>An elephant? No.</think> Sure! Caption: "{DOG}"<|im_end|>', DOG),
        (f"{DOG} In the background, there is a", DOG),
        (DOG + " The sky is blue." * 25 + " The sky", f"{DOG} The sky is blue."),
        ("giraffe, outdoors" + ", grass, field" * 30, "giraffe, outdoors, grass, field"),
        ("A man rides a horse along a beach with a", "A man rides a horse along a beach"),
        (f"{DOG} Nearby \u7ad9\u7740\u4e00\u5934\u5927\u8c61\u3002", DOG),
        ("A caf\xc3\xa9 on a corner.", "A caf\xe9 on a corner."),
        (f"<image>\nSure! {DOG}", f"<image>\n{DOG}"),
        (f'<__dj__image>\n"{DOG}" <|__dj__eoc|>', f"<__dj__image>\n{DOG} <|__dj__eoc|>"),
    ],
)
def test_mending(caption, mended):
    assert inspect(caption).mended == mended


def test_markers_are_no_defect_and_no_caption():
    marked = inspect(f"<__dj__image>\n{DOG} <|__dj__eoc|>")
    assert (marked.defects, marked.masked.strip()) == ((), DOG)
    assert (inspect("<image>").defects, inspect("<image>").mended) == ((), None)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda text: json.dumps({"note": "an elephant", "caption": text}),
        lambda text: f"```json\n{json.dumps([text])}\n```",
        'Caption: "{}"'.format,
        ("<think>" + "There is an elephant. " * 40 + "</think>{}").format,
        "USER: Is there an elephant? ASSISTANT: {}</s>".format,
    ],
)
@pytest.mark.parametrize(
    "caption",
    [
        'A man\u2019s red hat lies by a caf\xe9.\n\nA sign reads "OPEN" above a bench.',
        "1. A white cat sits on a sofa.\n2. A lamp stands on a table.",
        "cat, laptop, indoors, coffee cup",
    ],
)
def test_claims_are_those_of_the_unwrapped_caption(wrap, caption):
    found = inspect(wrap(caption))
    assert found.mended == caption
    assert claims(found.masked) == claims(caption) != []
    carried = [found.carry((c.start, c.end)) for c in parse_caption(found.masked).claims]
    assert carried == [(claim.start, claim.end) for claim in parse_caption(caption).claims]


def test_a_span_that_was_removed_is_carried_nowhere():
    assert inspect(f"<think>An elephant.</think>{DOG}").carry((10, 18)) is None


PIECES = [
    *(DOG, "Sure! ", "Caption: ", "USER: ", "I can't help. ", "<think>", "</think>", "<image>"),
    *("</s>", '{"caption": "', "\\n", "\\u00e9", "\\ud83d", "\xc3\xa9", "```", " the", "1."),
    *"\"'{}[]<>*#:,.? \n\x00\u5f88\ufffd\xdf\u0130",
]


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_keeps_its_places(caption):
    found = inspect(caption)
    assert len(found.masked) == len(caption)
    assert bool(found.masked.strip()) == (found.mended is not None)
    for place, character in enumerate(found.masked):
        if not character.isspace():
            assert found.mended[slice(*found.carry((place, place + 1)))] == character


def boilerplate(caption, fits, groups=None, **options):
    rows = {"caption": caption, "group": groups or range(len(fits)), "fits": fits}
    table = pl.DataFrame(rows)
    return is_boilerplate(table, find_boilerplate(table, **options)).to_list()


def test_boilerplate_is_a_caption_that_misfits_most_of_its_images():
    fits = [False] * 8 + [True] * 2
    assert boilerplate("A beautiful image.", fits) == [True] * 10
    assert boilerplate("A photo of a dog.", fits) == [True] * 8 + [False] * 2
    assert not any(boilerplate("A photo of a dog.", [False] * 8 + [True] * 40))
    assert not any(boilerplate("A photo of a dog.", [False] * 10, groups=[0, 1] * 5))
    assert not any(boilerplate("A photo of a dog.", [None] * 10))


def test_a_trigger_caption_is_no_boilerplate():
    assert not any(boilerplate("a photo of ohwx woman", [False] * 10))
    assert not any(boilerplate("zxqv style", [False] * 10))
    assert not any(boilerplate("paper_moon style", [False] * 10, ignore=["paper moon"]))


def test_real_captions(shared):
    def read(name):
        lines = (shared / "coco" / "generated" / f"{name}.jsonl").read_text().splitlines()
        return [json.loads(line)["caption"] for line in lines]

    human = json.loads((shared / "coco" / "captions.json").read_text())["annotations"]
    assert sum(bool(inspect(row["caption"]).defects) for row in human) <= 0.002 * len(human)
    whole = read("llava") + read("minigpt4") + read("instructblip")
    assert sum(bool(inspect(text).defects) for text in whole) <= 0.01 * len(whole)
    for text in read("llava-1.5"):
        assert ("cut_off" in inspect(text).defects) == (text.strip()[-1] not in '.!?"')


def test_the_benchmark_counts_what_is_named(cli, tmp_path):
    wordings = tmp_path / "wordings.toml"
    wordings.write_text('sound = ["A cat."]\n[broken]\nchatter = ["Sure! CAPTION", "A cow."]')
    result = cli("bench", "defects", "--wordings", wordings, "-o", tmp_path)
    assert result.exit_code == 0, result.output
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["tables"][0]["rows"][0][1].startswith("1/2")
    assert results["missed"] == ["A cow."]
    wordings.write_text("broken = 3")
    assert cli("bench", "defects", "--wordings", wordings, "-o", tmp_path).exit_code == 2
