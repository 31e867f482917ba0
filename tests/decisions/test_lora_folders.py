"""Folders of images and tag files, as used to fine-tune image generators."""

import json

import pytest

import capcheck
from capcheck.claims.english.subjects import find_triggers
from tests import world

SHOWN = ["beach", "lamp"]


def folder_of(tmp_path, captions, name="10_set"):
    (folder := tmp_path / "data" / name).mkdir(parents=True)
    for n, caption in enumerate(captions):
        (folder / f"{n}.png").write_bytes(world.draw(SHOWN, n))
        (folder / f"{n}.txt").write_text(caption)
    return folder


@pytest.fixture
def exported(cli, toy_models, tmp_path):
    """Audits a folder and exports it. Gives the captions, with None for a row that is dropped."""

    def export(captions, *options, name="10_set"):
        if not (tmp_path / "data").exists():
            folder_of(tmp_path, captions, name)
        export.run = capcheck.audit(tmp_path / "data", tmp_path / "run", judge=None)
        result = cli("export", tmp_path / "run", "-o", tmp_path / "out", *options)
        assert result.exit_code == 0, result.output
        export.output = result.output
        files = (tmp_path / "out" / name / f"{n}.txt" for n in range(len(captions)))
        return [file.read_text() if file.exists() else None for file in files]

    return export


def test_an_invented_trigger_keeps_its_class_word_and_may_stand_alone(exported):
    captions = {
        "ohwx dog, beach, lamp": "ohwx dog, beach, lamp",
        "beach, sks cat, bottle": "beach, sks cat",
        "m4rk horse, lamp, boat, beach": "m4rk horse, lamp, beach",
        "ohwx": "ohwx",
        '"ohwx dog"': "ohwx dog",
        "ohwx, There is a boat. A lamp is on the beach.": "ohwx, A lamp is on the beach.",
        "qzxv": None,
    }
    assert exported(captions, "--repair") == list(captions.values())
    assert not {"dog", "cat", "horse"} & set(exported.run.claims["concept"])
    assert "nothing checked them: a lone trigger word" in exported.output


def test_a_lone_trigger_on_a_damaged_image_is_dropped(exported, tmp_path):
    captions = ["ohwx", "ohwx", "ohwx, beach, lamp"]
    (folder_of(tmp_path, captions) / "0.png").write_bytes(world.draw(SHOWN)[:200])
    assert exported(captions) == [None, *captions[1:]]


def test_an_ordinary_word_that_leads_every_caption_is_a_trigger(exported):
    captions = ["Horse, beach, lamp", "Horse, boat, beach, lamp", "Horse", "Horse, lamp, beach"]
    assert exported(captions, "--repair") == [captions[0], captions[0], *captions[2:]]
    assert exported.run.record.settings["ignore"] == ["Horse"]
    assert any("trigger words" in note.text for note in exported.run.record.notes)


@pytest.mark.parametrize(
    ("folder", "captions", "expected"),
    [
        (
            "10_falcon car",
            ["falcon car in a lot", "a falcon car", "Falcon car"],
            ["falcon", "falcon car"],
        ),
        (
            "photos",
            ["A view of Falcon on a road.", "This is Falcon.", "Two men by Falcon"],
            ["Falcon"],
        ),
        ("photos", ["m4rk man, hat", "m4rk man", "m4rk man, tree"], ["m4rk man"]),
        ("10_dog", ["a cat", "a cow", "a dog"], []),
        ("photos", ["dog, grass", "dog, sofa"], []),
        ("photos", ["dog, grass", "dog, sofa", "cat, sofa"], []),
        ("photos", ["1girl, hat", "1girl, sofa", "1girl"], []),
        ("photos", ["masterpiece, hat", "masterpiece, dog", "masterpiece"], []),
        ("photos", [f"In this image, a {thing} runs." for thing in ("dog", "cat", "cow")], []),
        ("photos", ["Nice photo"] * 20 + ["A dog.", "A cat."], []),
    ],
)
def test_what_is_taken_for_a_trigger(folder, captions, expected):
    assert find_triggers(folder, captions) == expected


def test_the_first_tags_are_kept(exported):
    captions = ["boat, cat, beach, horse, lamp", "(cat, clock, dog:1.1), lamp", "lamp, dog, cat"]
    expected = ["boat, cat, beach, lamp", "(cat, clock:1.1), lamp", "lamp, dog"]
    assert exported(captions, "--keep-tags", 2) == expected
    checker = capcheck.Checker(keep_tags=2)
    assert [checker.check(world.draw(SHOWN), one).repaired for one in captions] == expected


def test_never_drop_keeps_every_row_that_has_its_image(exported, tmp_path):
    captions = {
        "beach, lamp, boat": "beach, lamp",
        "cat, dog, boat": "cat, dog, boat",
        '"There is a horse."': "There is a horse.",
        "I'm sorry, I cannot help with that.": "I'm sorry, I cannot help with that.",
        "masterpiece, best quality": "masterpiece, best quality",
        "": "",
        "lamp, beach": None,
    }
    (folder_of(tmp_path, captions) / "6.png").unlink()
    assert exported(captions, "--never-drop") == list(captions.values())
    assert len(list(tmp_path.glob("out/*/*.png"))) == 6
    spared = ", ".join(f"10_set/{n}.png" for n in range(1, 6))
    assert f"only --never-drop kept: {spared}." in exported.output
    entries = list(map(json.loads, (tmp_path / "out/.capcheck/manifest.jsonl").open()))
    assert (entries[1]["action"], entries[1]["status"]) == ("kept", "flagged")


def test_only_the_corrected_text_files_are_written(cli, exported, tmp_path):
    captions = ["beach, lamp, boat\n", "lamp, beach, sofa", "beach, lamp, masterpiece", "N/A"]
    folder = folder_of(tmp_path, captions)
    (folder / "0.json").write_text("{}")
    (folder.parent / "LICENSE").write_text("Free.")
    options = "--keep-tags", 2, "--texts-only"
    assert exported(captions, *options) == ["beach, lamp\n", "lamp, beach", None, None]
    assert sorted(path.name for path in tmp_path.glob("out/**/*") if path.is_file()) == [
        "0.txt", "1.txt", "export.json", "manifest.jsonl"
    ]  # fmt: skip
    assert "remove them yourself: 10_set/3.png" in exported.output
    assert (folder / "0.txt").read_text() == captions[0]

    table = world.write_pairs(tmp_path / "table", world.make_pairs(2)[0])
    run = capcheck.audit(table, judge=None)
    for further, message in ([], "a caption file each"), (["--lists"], "Give one"):
        refused = cli("export", run.path, "-o", tmp_path / "other", "--texts-only", *further)
        assert (refused.exit_code, message in refused.stderr) == (2, True)
