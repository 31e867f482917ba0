"""The planted and the claims benchmarks, in the toy world."""

import json
import random
import re

import pytest

from capcheck.benchmarks.labels import Box, Labels
from capcheck.benchmarks.symbal import naming, planting, sets
from capcheck.benchmarks.symbal.planting import Planter
from capcheck.benchmarks.symbal.sets import Photo, Pool, in_split
from capcheck.models.specs import DEFAULT_ENCODER
from capcheck.profiles.profile import default_profile, read_profile
from tests import world

pytestmark = pytest.mark.usefixtures("toy_models")


def labelled(tmp_path, pairs):
    table = world.write_pairs(tmp_path / "data", pairs)
    rows = [
        json.dumps({"file_name": f"{n}.png", "objects": sorted(world.shown_by(png))})
        for n, (png, _) in enumerate(pairs)
    ]
    (tmp_path / "labels.jsonl").write_text("\n".join(rows))
    return table, "--labels", tmp_path / "labels.jsonl", "-o", tmp_path / "out"


def tables(tmp_path):
    stored = json.loads((tmp_path / "out/results.json").read_text())
    return {table["title"]: table["rows"] for table in stored["tables"]}


@pytest.fixture(scope="module")
def planter():
    rng, names = random.Random(0), [f"thing{letter}" for letter in "abcdefghijklmnopqrstuvwx"]
    photos = []
    for index in range(1000):
        shown = rng.sample(names, 3)
        captions = tuple(f"A {name} on shelf {index}." for name in shown)
        photos.append(Photo(str(index), captions, frozenset(shown)))
    return Planter(Pool(photos, Labels({}, {name: name for name in names}), "test"), 0)


@pytest.mark.parametrize("number", range(9))
def test_a_claim_is_planted_only_where_it_is_false_and_decoys_are_true(planter, number):
    made = planter.planted("object", number)
    plant, triggered = made.plant, 0
    assert in_split(plant.claim, "test") and in_split(plant.trigger, "test")
    for index, (caption, photo) in enumerate(zip(made.captions, planter.photos, strict=True)):
        named = [name for name, _ in planter.pool.labels.mentions(caption)]
        assert set(named) - photo.classes == ({plant.claim} if index in made.planted else set())
        assert plant.trigger not in named[1:]
        triggered += index in made.planted and plant.trigger in photo.classes
    eligible = [
        p for p in planter.photos if plant.trigger in p.classes and plant.claim not in p.classes
    ]
    assert triggered == round(plant.strength * len(eligible)) >= planting.MIN_PLANTED
    assert 0.3 < made.cramers_v < 1


def test_clean_sets_differ_and_half_their_captions_have_a_decoy(planter):
    made = [planter.clean(number).captions for number in range(8)]
    assert len(set(map(tuple, made))) == 8
    plain = sum(text in photo.captions for text, photo in zip(made[0], planter.photos, strict=True))
    assert 450 < plain < 550


def test_thorough_captions_name_half_of_all_things_and_none_falsely(planter):
    named = 0
    for caption, photo in zip(planter.thorough(0).captions, planter.photos, strict=True):
        names = [name for name, _ in planter.pool.labels.mentions(caption)]
        assert set(names) <= photo.classes
        named += len(names) - 1
    assert 1400 < named < 1600


@pytest.fixture(scope="module")
def boxed():
    """Each photo has one to four buses or horses, all on one side."""
    photos = []
    for index in range(480):
        name, left, count = ("bus", "horse")[index % 2], index // 2 % 2 * 0.6, index // 4 % 4 + 1
        boxes = {name: [Box(left, 0, left + 0.4, 1)] * count}
        photos.append(Photo(str(index), (f"A {name} in lot {index}.",), frozenset(boxes), boxes))
    labels = Labels({}, {name: name for name in ("bus", "horse", "truck", "zebra")})
    return Planter(Pool(photos, labels, "test"), 0)


@pytest.mark.parametrize("error", ["side", "count", "substitution"])
def test_other_errors_are_planted_where_the_boxes_deny_them_and_all_else_is_true(boxed, error):
    def false_rows(made):
        for index, (caption, photo) in enumerate(zip(made.captions, boxed.photos, strict=True)):
            ((name, boxes),) = photo.boxes.items()
            true = (
                name,
                "right" if boxes[0].left else "left",
                ("two", "three", "four", "")[len(boxes) - 2],
            )
            said = re.findall("bus|horse|truck|zebra|left|right|two|three|four", caption.lower())
            yield from [index] * bool(set(said) - set(true))

    made = boxed.planted(error, 1)
    assert set(false_rows(made)) == made.planted and len(made.planted) >= planting.MIN_PLANTED
    for true in (boxed.clean(0), boxed.thorough(0)):
        assert not list(false_rows(true))
        assert all(word in " ".join(true.captions) for word in ("left", "three"))


def test_an_unknown_error_is_refused_with_the_known_ones(cli, tmp_path):
    arguments = labelled(tmp_path, world.make_pairs(2)[0])
    result = cli("bench", "symbal", *arguments, "--plant", "smell", 1)
    assert result.exit_code == 2 and "side, count, substitution" in result.stderr


def test_symbal_scores_the_audit_and_its_baselines_and_resumes(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(sets, "TRIGGER_SHARE", (0.1, 0.5))
    monkeypatch.setattr(planting, "STRENGTHS", (0.9,) * 3)
    arguments = ["bench", "symbal", *labelled(tmp_path, world.make_pairs(190)[0])]
    arguments += ["--sets", 3, "--attribute-sets", 0, "--clean-sets", 1, "--thorough-sets", 2]
    result = cli(*arguments)
    assert result.exit_code == 0, result.output
    methods = {row[0]: row[1:] for row in tables(tmp_path)["Planted objects"]}
    assert list(methods) == ["capcheck", "k-means", "commonest nouns"]
    stored = json.loads((tmp_path / "out/results.json").read_text())["sets"]
    right = sum(
        [(p["claim"], p["status"]) for p in one["patterns"][:1]]
        == [(one["plant"]["claim"], "confirmed")]
        for one in stored[:3]
    )
    assert right and methods["capcheck"][0].startswith(f"{right}/3")
    figures = dict(tables(tmp_path)["False findings, rows and rates"])
    assert figures["Clean sets with a confirmed pattern"].startswith("0/1")
    assert figures["Thorough sets with a confirmed pattern"].startswith("0/2")

    monkeypatch.setattr("capcheck.benchmarks.symbal.run.audit_pairs", None)
    assert cli(*arguments).stdout == result.stdout


def test_triggers_fits_a_profile_that_names_triggers_which_it_never_saw(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(naming, "TRIGGER_SHARE", (0.1, 0.5))
    arguments = ["bench", "triggers", *labelled(tmp_path, world.make_pairs(240)[0]), "--sets", 9]
    result = cli(*arguments)
    assert result.exit_code == 0, result.output
    ((kind, _, first, *_),) = tables(tmp_path)["Naming a planted trigger"]
    assert kind == naming.CLASSES and first.startswith("9/9")
    fitted = read_profile(tmp_path / "out/profile.json", DEFAULT_ENCODER).triggers.merits
    low, high = read_profile(tmp_path / "out/profile.json", DEFAULT_ENCODER).triggers.spreads
    assert 0 < low < high and (low, high) != default_profile().triggers.spreads
    assert fitted["fit"] > 0 and fitted != default_profile().triggers.merits

    result = cli(*arguments, "--size", 30)
    assert result.exit_code == 2 and "2,000 labelled images" in result.stderr


def test_claims_measures_mentions_captions_patterns_and_shuffling(cli, tmp_path):
    pairs, planted = world.make_pairs(claim="bottle")
    result = cli("bench", "claims", *labelled(tmp_path, pairs), "--judged", 100, "--shuffled")
    assert result.exit_code == 0, result.output
    found = tables(tmp_path)
    _, mentions, extracted, false, claim, *_ = found["AUROC for false mentions"][0]
    assert (extracted, false, claim) == (mentions, len(planted), "1.000 [1.00, 1.00]")
    assert found["With the judge, on a random sample"][0][1] >= 100
    assert found["Captions"][0][4].startswith(f"{len(planted)}/160")
    assert [row[1:4] + row[5:] for row in found["Confirmed patterns"]] == [
        ["bottle", "kitchen", len(planted), 1]
    ]
    assert [row[1] for row in found["Shuffled captions"]] == ["10%", "60%"]


def test_malformed_labels_are_named_by_line(cli, tmp_path):
    arguments = labelled(tmp_path, world.make_pairs(2)[0])
    (tmp_path / "labels.jsonl").write_text(
        '{"file_name": "0.png", "objects": []}\n{"objects": "dog"}'
    )
    result = cli("bench", "claims", *arguments)
    assert result.exit_code == 2 and "labels.jsonl, line 2" in result.stderr
