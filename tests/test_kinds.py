"""Sides, colours, counts and quotations, from fitting them to the verdicts and the report."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image, ImageDraw, ImageFont

import capcheck
from capcheck.claims.kinds.counts import bounds
from capcheck.cli.main import main
from capcheck.core.text import digest
from capcheck.datasets.images import picture_of
from capcheck.models.specs import DEFAULT_JUDGE
from capcheck.profiles.fusion import PRIOR_LOG_ODDS
from capcheck.profiles.profile import Profile
from capcheck.stats.association import sigmoid
from capcheck.stats.shift import prior_shift
from tests import grid_world

CELLS = [(4, "dog", "red"), *((cell, "boat", "blue") for cell in (3, 7, 11))]


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """The options that name the labels, and the profile that was fitted to half of them."""
    folder = tmp_path_factory.mktemp("grid")
    labels = grid_world.write_labels(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CAPCHECK_CACHE", str(folder / "cache"))
        grid_world.install(patch)
        arguments = ["bench", "kinds", *labels, "--fit", "-o", folder / "fit"]
        result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return labels, folder / "fit/profile.json"


@pytest.fixture
def profile(fitted, monkeypatch):
    grid_world.install(monkeypatch)
    return fitted[1]


@pytest.fixture
def picture(tmp_path):
    return grid_world.draw(tmp_path / "a.png", CELLS, [("CITY BAKERV", 0.97)])


def claim_of(kind, image, caption, **options):
    claims = capcheck.Checker(**options).check(image, caption).claims
    (found,) = (one for one in claims if one.kind == kind)
    return found


def figures(out):
    tables = json.loads((out / "results.json").read_text())["tables"]
    return {
        (table["title"], row[0]): dict(zip(table["columns"], row, strict=True))
        for table in tables
        for row in table["rows"]
    }


def part(figure):
    hits, count = figure.split()[0].split("/")
    return int(hits) / int(count)


def test_the_fit_finds_which_source_can_judge_each_kind(profile):
    kinds = json.loads(profile.read_text())["fusion"]["kinds"]
    assert {name: list(kinds[name]["steps"]) for name in kinds if name != "setting"} == {
        "position": ["encoder"],
        "relation": ["encoder"],
        "attribute": ["encoder"],
        "count": ["judge"],
        "text": ["lettering"],
        "action": [],
    }


@pytest.mark.parametrize(
    ("kind", "wording", "true", "false"),
    [
        ("position", "A dog is on the {} of the picture.", "left", "right"),
        ("relation", "A dog is to the {} of a boat.", "left", "right"),
        ("attribute", "A {} dog and some boats.", "red", "green"),
        ("count", "There are {} boats.", "three", "six"),
        ("count", "There are {} boats.", "several", "about eight"),
        ("text", 'A dog by a sign that reads "{}".', "City", "Museum"),
    ],
)
def test_a_claim_is_told_from_its_rival(profile, picture, kind, wording, true, false):
    verdicts = [
        claim_of(kind, picture, wording.format(value), profile=profile, judge=DEFAULT_JUDGE).verdict
        for value in (true, false)
    ]
    assert verdicts == ["supported", "unsupported"]


@pytest.mark.parametrize(
    ("kind", "caption", "judge", "reason"),
    [
        ("action", "A dog is sleeping.", DEFAULT_JUDGE, "cannot judge this kind"),
        ("relation", "A dog is behind a boat.", DEFAULT_JUDGE, "cannot judge this claim"),
        ("count", "There are six boats.", None, "only the judge"),
        ("count", "There are forty boats.", DEFAULT_JUDGE, "only the judge"),
        ("text", 'A dog by a sign that reads "出口".', DEFAULT_JUDGE, "no text was read"),
    ],
)
def test_what_the_models_cannot_judge_is_unchecked(profile, picture, kind, caption, judge, reason):
    found = claim_of(kind, picture, caption, profile=profile, judge=judge)
    assert (found.verdict, found.p_false) == ("unchecked", None)
    assert reason in found.reason


def test_text_that_is_too_small_to_read_is_not_false(profile, tmp_path):
    image = grid_world.draw(tmp_path / "far.png", CELLS, [("l1l", 0.4)])
    found = claim_of("text", image, 'A dog by a sign that reads "OPEN".', profile=profile)
    assert (found.verdict, found.p_false) == ("unchecked", None)


def test_an_audit_reads_only_pictures_with_a_quotation_and_shows_its_evidence(
    profile, tmp_path, monkeypatch
):
    read = []
    monkeypatch.setattr(
        "capcheck.models.ocr.TextReader._read",
        lambda reader, one: read.append(one.key) or [["BAKERY", 0.99]],
    )
    captions = ["A dog is on the right.", "There are seven boats.", 'A dog by a "TAXI" sign.']
    pairs = [
        (grid_world.draw(tmp_path / f"{n}.png", CELLS), text) for n, text in enumerate(captions)
    ]
    run = capcheck.audit(pairs, out=tmp_path / "run", profile=profile, summarizer="template")
    false = run.claims.filter(verdict="unsupported")
    assert {"position", "count", "text"} <= set(false["kind"]) and len(read) == 1
    page = (tmp_path / "run/report.html").read_text()
    assert "of its signs there" in page and "match for one word" in page


@pytest.mark.parametrize("wrong", [0, 20, 40])
def test_the_false_share_of_details_follows_the_data_and_not_the_prior(wrong):
    """Evidence of two standard deviations, as log odds that assume a quarter to be false."""
    signs = np.where(np.arange(2000) % 100 < wrong, 1, -1)
    log_odds = PRIOR_LOG_ODDS + 2 * np.random.default_rng(0).normal(signs)
    shifted = log_odds + prior_shift(log_odds, PRIOR_LOG_ODDS)
    assert 100 * sigmoid(shifted).mean() == pytest.approx(wrong, abs=2.5)
    assert prior_shift(np.array([]), PRIOR_LOG_ODDS) == pytest.approx(0, abs=1e-9)


def test_without_the_text_reader_a_note_says_how_to_get_it(profile, picture, tmp_path, monkeypatch):
    monkeypatch.setattr("capcheck.models.ocr.is_installed", lambda: False)
    pairs = [(picture, 'A dog sleeps by a sign that reads "TAXI".')]
    run = capcheck.audit(pairs, out=tmp_path / "run", profile=profile, judge=None)
    assert run.claims.filter(kind="text")["verdict"].to_list() == ["unchecked"]
    assert ".[ocr]" in {note.code: note.text for note in run.record.notes}["no_ocr"]


@pytest.mark.parametrize(
    ("said", "found"),
    [
        ("There are four dogs.", "four dogs"),
        ("There are two dogs.", None),
        ("A cat is on the right.", "cat on the right"),
        ("A cat is on the left.", None),
    ],
)
def test_a_recurring_wrong_number_or_side_is_a_pattern(profile, tmp_path, said, found):
    class Judge:
        kinds = ("object", "count")

        def answer(self, questions):
            return [capcheck.Answer(float(self._holds(one))) for one in questions]

        def _holds(self, asked):
            if asked.picture.key in halves:
                return halves[asked.picture.key] == asked.concept
            there = [thing for _, thing, _ in grid_world._scene(asked.picture)[0]]
            if asked.kind == "count":
                return there.count(asked.subject) == bounds(asked.value)[0]
            return asked.concept in there

    pairs, halves = [], {}
    for number in range(60):
        thing = ("horse", "boat", "lamp", "chair")[number % 4]
        cells = [(3, thing, "red"), *((cell, thing, "red") for cell in (7, 11, 15))]
        caption = f"There are four {thing}s." if "dogs" in said else f"A {thing} is on the right."
        if number % 3 == 0:
            cells, caption = [(4, "cat", "red"), (2, "dog", "red"), (6, "dog", "red")], said
        path = grid_world.draw(tmp_path / f"{number}.png", cells)
        side = ("left", "cat") if number % 3 == 0 else ("right", thing)
        key = picture_of(path.read_bytes()).key
        halves |= {digest(key, one): side[1] * (one == side[0]) for one in ("left", "right")}
        pairs.append((path.read_bytes(), caption))
    run = capcheck.audit(pairs, tmp_path / "run", profile=profile, judge=Judge(), thumbnails=False)
    assert [one.claim for one in run.confirmed] == [found] * bool(found)


def test_the_fit_measures_the_judges_errors_on_numbers_and_finds_it_blind_to_colours(profile):
    errors = Profile.model_validate_json(Path(profile).read_text()).judge.errors
    assert errors["attribute"].is_blind and not errors["count alone"].is_blind


def test_the_benchmark_scores_the_other_half(cli, fitted, profile, tmp_path):
    result = cli("bench", "kinds", *fitted[0], "--size", 25, "--profile", profile, "-o", tmp_path)
    assert result.exit_code == 0, result.output
    rows = figures(tmp_path)
    for error in "Wrong side", "Count off by two or more", "Wrong quoted word", "Wrong attribute":
        row = rows["Planted claims", error]
        assert part(row["Caught"]) > 0.7 and part(row["True claims marked"]) < 0.1, error
    assert part(rows["Planted claims", "Wrong action"]["Checked"]) == 0


def test_a_judge_that_knows_the_truth_catches_every_kind(cli, fitted, profile, tmp_path):
    options = "--size", 15, "--profile", profile, "--oracle", "-o", tmp_path
    assert cli("bench", "kinds", *fitted[0], *options).exit_code == 0
    rows = figures(tmp_path)
    assert ("Planted claims", "Wrong action") in rows
    for name, row in rows.items():
        assert part(row["Caught"]) >= 0.9 and part(row["True claims marked"]) == 0, name


def test_labelled_files_are_scored_by_their_false_words(cli, profile, picture, tmp_path):
    wrong = "A green dog is behind a boat."
    spans = [{"start": 2, "end": 7, "kind": "colour"}, {"start": 15, "end": 21, "kind": "relation"}]
    rows = [
        {"caption": wrong, "false_spans": spans, "corrected": "A red dog and a boat."},
        {"caption": "A dog is on the left.", "false_caption": "A dog is on the right."},
    ]
    path = tmp_path / "known.jsonl"
    path.write_text("\n".join(json.dumps({"image": picture.name, **row}) for row in rows))
    options = "--part", "all", "--profile", profile, "-o", tmp_path
    assert cli("bench", "kinds", "--labelled", path, *options).exit_code == 0
    found = figures(tmp_path)
    assert found["Labelled errors", "known.jsonl"]["Caught"].startswith("2/3")
    assert found["Labelled errors", "known.jsonl: relation"]["Checked"].startswith("0/1")
    assert found["Whole captions", "known.jsonl"]["Right, with a mark"].startswith("0/2")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"file_name": "a.png"}', "line 1: boxes"),
        ("{", "line 1"),
        ('{"file_name": "gone.png", "boxes": []}', "gone.png"),
        ("", "is empty"),
    ],
)
def test_a_bad_file_is_refused_by_its_cause(cli, tmp_path, line, message):
    (tmp_path / "boxes.jsonl").write_text(line)
    result = cli("bench", "kinds", "--boxes", tmp_path / "boxes.jsonl", "-o", tmp_path / "out")
    assert result.exit_code == 2 and message in " ".join(result.output.split())


@pytest.mark.models
def test_the_real_models_read_a_sign_and_a_side():
    image = Image.new("RGB", (448, 336), "white")
    pen = ImageDraw.Draw(image)
    pen.text((20, 20), "CITY BAKERY", "black", ImageFont.load_default(44))
    pen.ellipse((310, 190, 430, 310), "red")
    wording = 'A ball is on the {}. A sign reads "{}".'
    pairs = [(image, wording.format(*one)) for one in (("right", "Bakery"), ("left", "Hospital"))]
    true, false = (
        [one.verdict for one in result.claims if one.kind in ("position", "text")]
        for result in capcheck.Checker().check_many(pairs)
    )
    assert (true, false) == (["supported"] * 2, ["unsupported"] * 2)
