"""One audit with a pattern of every kind: its sentences, its cards, and what their commands do."""

import json
import shlex
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

import capcheck
from capcheck.claims.kinds import KINDS
from capcheck.core.text import digest
from capcheck.reports.html import write_report
from capcheck.reports.terminal import print_summary
from tests import world
from tests.reports.made import BOTTLE, make_run

# By claim: the caption's sentence, the scene in which it is false, and the error in words.
PLANTED = {
    "red dog": ("The dog is red.", "kitchen", "wrongly call the dog red"),
    "dog sleeping": ("The dog is sleeping.", "beach", "wrongly say that the dog is sleeping"),
    "dog on the left": ("The dog is on the left.", "street", "wrongly put the dog on the left"),
    "three dogs": ("There are three dogs.", "farm", "wrongly count three dogs"),
    "dog behind horse": (
        "The dog is behind a horse.",
        "kitchen",
        "wrongly say that the dog is behind the horse",
    ),
    "scene at night": ("The photo was taken at night.", "beach", "wrongly claim a scene at night"),
    'the words "stop"': (
        'A sign reads "STOP".',
        "street",
        'quote the words "stop", which are not there',
    ),
    "sofa": ("There is also a sofa.", "farm", "claim a sofa instead"),
}
ROWS, RIGHT = 96, range(12)
MARKUP = "<img src=x onerror=alert(1)>"


def things(at):
    """The first rows' captions are true. On the other farms, a chair is taken for a sofa."""
    scene = world.SCENES[at % 4]
    seat = {"sofa" if at in RIGHT else "chair"} if scene == "farm" else set()
    return {scene, "dog", "horse", *seat}


PICTURES = [world.draw(things(at), at) for at in range(ROWS)]
TRUE = {digest(PICTURES[at]) for at in RIGHT}


class Knowing:
    """As the detector, it believes every sofa."""

    kinds = KINDS
    thresholds = world.Eyes.thresholds

    def assess(self, items):
        return [
            capcheck.Assessment(
                len(world.seen_in(item.picture.load()) & set(world.named_in(item.caption))),
                [
                    float(claim.concept == "sofa" or self.sees(item.picture, claim.concept))
                    for claim in item.parsed.claims
                ],
            )
            for item in items
        ]

    def answer(self, questions):
        return [capcheck.Answer(float(self.sees(one.picture, one.concept))) for one in questions]

    def sees(self, picture, concept):
        if picture.load().width < 32:  # one side of it
            return picture.key in {
                digest(digest(png), "left" if at in RIGHT else "right")
                for at, png in enumerate(PICTURES)
            }
        if concept in PLANTED:
            return picture.key in TRUE
        named = set(world.named_in(concept.replace("sign", "street")))
        return bool(named and named <= world.seen_in(picture.load()))


class Confusing(world.ToyEncoder):
    """The words "sofa" and "chair" are alike to it."""

    def _encode_texts(self, texts):
        for own, vectors in super()._encode_texts(texts):
            pair = [world.WORDS.index("sofa"), world.WORDS.index("chair")]
            vectors[:, pair] = vectors[:, pair] @ [[1, 0.3], [0.3, 1]]
            yield own, vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


class Advising:
    def summarize(self, evidence):
        return capcheck.Summary(None, ["lamp"], "It may guess <b>wildly</b>.", f"Look. {MARKUP}")


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    folder, pairs = tmp_path_factory.mktemp("kinds"), []
    for at, png in enumerate(PICTURES):
        scene = world.SCENES[at % 4]
        said = [sentence for sentence, where, _ in PLANTED.values() if where == scene]
        opening = f"A {scene}." if scene == "farm" else f"A dog and a horse in the {scene}."
        pairs.append((png, " ".join([opening, *said])))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CAPCHECK_CACHE", str(folder / "cache"))
        patch.setattr("capcheck.models.local_encoder.LocalEncoder", Confusing)
        roles = {"detector": Knowing(), "judge": Knowing(), "summarizer": Advising()}
        return capcheck.audit(world.write_pairs(folder / "data", pairs), folder / "run", **roles)


def test_each_kind_has_its_sentence_on_the_terminal(audited, capsys, monkeypatch):
    monkeypatch.setattr("capcheck.reports.terminal.MOST_PATTERNS", len(PLANTED))
    print_summary(audited)
    printed = capsys.readouterr().out
    assert {one.claim for one in audited.confirmed} == set(PLANTED)
    for claim, (_, scene, error) in PLANTED.items():
        where = f"When the image shows a {'chair' if claim == 'sofa' else scene}"
        where = "Across the dataset" if "stop" in claim else where  # every sign is misquoted
        assert f"{where}, captions {error}." in printed
    assert printed.count("confirmed by the judge") == len(PLANTED)


def test_a_card_says_what_was_compared_and_whose_words_are_whose(audited, visit):
    page = visit(audited.report)
    cards = {one.claim: page.locator(f"#pattern-{one.id}") for one in audited.confirmed}
    for claim, words in [
        ("red dog", "Among images whose captions name a dog."),
        ("scene at night", "Among all images."),
        ("dog on the left", "shown the claimed side and the other one apart"),
        ("sofa", "“sofa” in place of a chair"),
        ("sofa", "With a chair"),
        ('the words "stop"', "the words “stop”"),
        ("three dogs", "images with the error, against"),
        ("three dogs", "“lamp” did not pass"),
    ]:
        expect(cards[claim]).to_contain_text(words)
    expect(cards["three dogs"].locator("mark.false").first).to_have_text("three")
    said = cards["sofa"].locator(".commentary")
    expect(said).to_contain_text("python:Advising")
    expect(said.locator("blockquote")).to_have_text(
        ["It may guess <b>wildly</b>.", f"Look. {MARKUP}"]
    )


def test_a_cards_command_removes_its_error_and_keeps_what_it_shows_as_true(
    audited, visit, cli, tmp_path
):
    page = visit(audited.report)
    assert len(audited.confirmed) == len(PLANTED)
    for pattern in audited.confirmed:
        line = page.locator(f"#pattern-{pattern.id} .command code").text_content()
        out = tmp_path / pattern.id
        arguments = [out if word == "clean" else word for word in shlex.split(line)[1:]]
        assert cli(*arguments).exit_code == 0
        manifest = (out / ".capcheck/manifest.jsonl").read_text().splitlines()
        sentence = PLANTED[pattern.claim][0]
        entries = {one["id"]: (at, one) for at, one in enumerate(map(json.loads, manifest))}
        for at, entry in entries.values():
            false = sentence in entry["caption"] and at not in RIGHT and entry["patterns"]
            assert entry["action"] == ("repaired" if false else "kept")
            assert not false or sentence not in entry["repaired_caption"]
        assert {entries[key][1]["action"] for key in pattern.counter_examples} == {"kept"}
        assert {entries[key][1]["action"] for key in pattern.examples} == {"repaired"}


def test_dropping_a_pattern_says_how_many_true_rows_go_with_it(audited):
    (pattern,) = (one for one in audited.confirmed if one.claim == "red dog")
    result = capcheck.export(audited, patterns=[pattern.id], dry_run=True)
    assert result.dropped == ROWS // 4
    assert "The claim seems true in 3 of the dropped rows. --repair keeps them." in result.notes


def test_agreeing_with_a_suspected_pattern_keeps_its_true_rows(toy_models, tmp_path):
    pairs, planted = world.make_pairs(80, claim="bottle", strength=1)
    for at in sorted(planted)[:4]:
        pairs[at] = world.draw({*world.shown_by(pairs[at][0]), "bottle"}, at), pairs[at][1]
    run = capcheck.audit(pairs, tmp_path / "run", judge=None, thumbnails=False)
    (pattern,) = run.patterns
    decisions = [{"type": "pattern", "id": pattern.id, "decision": "right"}]
    review = tmp_path / "review.json"
    review.write_text(json.dumps({"format": 1, "run": run.record.created, "decisions": decisions}))
    result = capcheck.export(run, patterns=[pattern.id], repair=True, review=review, dry_run=True)
    assert (pattern.status, pattern.rows) == ("suspected", 20)
    assert (result.repaired, result.dropped) == (16, 0)


def test_a_row_that_the_command_drops_is_not_shown_as_true(toy_models, tmp_path):
    class Mismatching(world.Eyes):
        def assess(self, items):
            return [
                replace(one, score=0) if "odd" in item.caption else one
                for item, one in zip(items, super().assess(items), strict=True)
            ]

    pairs = world.make_pairs(80, claim="bottle", strength=1)[0]
    for at, words in ((0, " How odd."), (4, "")):
        pairs[at] = world.draw({*world.shown_by(pairs[at][0]), "bottle"}, at), pairs[at][1] + words
    pairs = [pair for pair in pairs if "kitchen" in pair[1] or "bottle" not in pair[1]]
    run = capcheck.audit(pairs, tmp_path / "run", detector=Mismatching("eyes"), thumbnails=False)
    (shown,) = run.confirmed[0].counter_examples
    assert run.samples.filter(id=shown)["status"].item() == "passed"


def test_a_card_shows_ties_look_alikes_and_the_witness(visit, tmp_path):
    test = {
        "with_error": {"images": 6, "showing": 5},
        "without_error": {"images": 50, "showing": 2},
        "p_value": 0.0001,
        "share": 0.4,
    }
    triggers = [
        {"name": "kitchen", "terms": ["kitchen", "sink", "oven"], "tied": ["sink"], **test},
        {"name": None, "terms": ["tile"], "examples": ["s3"], **test},
    ]
    pattern = BOTTLE | {"triggers": triggers, "everywhere": True, "witness": "encoder"}
    card = visit(write_report(make_run(tmp_path, patterns=[pattern]))).locator("#pattern-p-bottle")
    for words in (
        "“bottle”, especially in images with a kitchen",
        "What the encoder saw",
        "kitchen: 5 of 6 images with the error, against 2 of 50 without it.",
        "cannot tell it apart from sink. Names that fit less well: oven.",
        "a further 40% of the errors. No word passed the test. The nearest: tile.",
    ):
        expect(card).to_contain_text(words)
    expect(card).not_to_contain_text("judge saw")
    expect(card.locator(".gallery", has_text="look-alike").locator("img")).to_have_count(1)
