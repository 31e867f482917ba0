"""Thresholds, and data that the models can or cannot check."""

import random

import pytest

import capcheck
from capcheck.profiles.profile import default_profile
from tests import world

pytestmark = pytest.mark.usefixtures("toy_models")


@pytest.fixture
def audit(tmp_path):
    def run(pairs, **options):
        return capcheck.audit(pairs, tmp_path / "run", judge=None, thumbnails=False, **options)

    return run


def notes(run):
    return {note.code: note.text for note in run.record.notes}


def flagged(run):
    return set(run.samples.with_row_index().filter(status="flagged")["index"])


def test_shuffled_pairs_pass_no_row_and_both_causes_are_named(audit):
    images, captions = zip(*world.make_pairs(100)[0], strict=True)
    run = audit(zip(images, random.Random(0).sample(captions, 100), strict=True))
    assert (run.record.alignment.status, run.counts.unscored, run.patterns) == ("failed", 100, [])
    assert "misaligned" in notes(run)["cannot_check"] and "domain" in notes(run)["cannot_check"]
    assert capcheck.gate(run).exit_code == 3


def test_mostly_wrong_captions_do_not_move_the_thresholds(audit):
    pairs, _ = world.make_pairs(100)
    run = audit(
        [(png, text + " A sofa is there." * (n < 80)) for n, (png, text) in enumerate(pairs)]
    )
    assert flagged(run) == set(range(80))


def test_an_unknown_encoder_is_calibrated_on_mismatched_pairs(audit):
    pairs, _ = world.make_pairs(100)
    pairs[:10] = [(png, "There is a sofa.") for png, _ in pairs[:10]]
    run = audit(pairs, encoder="hf:another")
    assert flagged(run) == set(range(10))
    assert "mismatched" in notes(run)


def test_one_subject_throughout_gets_verdicts_on_its_rows(audit):
    wordings = [
        "A photo of a dog.",
        "A dog.",
        "There is a dog.",
        "ohwx, dog, best quality, masterpiece",
    ]
    pairs = [(world.draw(["dog"], index), wordings[index % 4]) for index in range(30)]
    run = audit([*pairs, (world.draw(["dog"], 99), "A dog and a cat.")])
    assert (run.record.alignment.status, run.counts.passed, flagged(run)) == ("untested", 30, {30})
    assert "too_few_rows" in notes(run)


def test_one_true_tag_raises_a_lists_score_but_not_that_of_prose(audit):
    things = "dog, cat, boat, lamp, horse"
    captions = things, "There is a dog near a cat, a boat, a lamp and a horse."
    run = audit([(world.draw(["dog"]), caption) for caption in captions])
    assert run.samples["style"].to_list() == ["tags", "prose"]
    tags, prose = run.samples["score"]
    assert tags / prose == pytest.approx(5**0.5, rel=0.01)


def test_tags_are_checked_one_by_one_and_ignored_terms_never(audit):
    pairs = [
        (world.draw(["dog", "beach"], n), "ohwx, dog, beach, sofa, masterpiece") for n in range(3)
    ]
    assert set(audit(pairs).claims.filter(verdict="unsupported")["text"]) == {"sofa"}
    assert audit(pairs, ignore="Sofa").counts.passed == 3


def test_a_long_caption_is_checked_to_its_end(audit):
    run = audit([(world.draw(["dog"]), "There is a dog. " * 100 + "There is a sofa.")])
    assert run.claims.filter(verdict="unsupported").select("text", "start").rows() == [
        ("sofa", 1611)
    ]


def test_a_foreign_caption_is_scored_whole_and_does_not_pass(audit):
    run = audit([(world.draw(["sofa"]), "Il gatto nero dorme sul sofa della nostra casa.")])
    assert (run.counts.unscored, run.samples["score"].null_count(), len(run.claims)) == (1, 0, 0)
    assert "not in English (1)" in notes(run)["foreign"]


def test_a_few_radiology_reports_do_not_pass_on_thresholds_for_photos(audit):
    report = "FINDINGS: Left pleural effusion. No pneumothorax."
    assert audit([(world.draw([], index), report) for index in range(5)]).counts.unscored == 5


def test_reports_among_photos_are_tested_apart(audit):
    findings = ["Left pleural effusion", "Cardiomegaly", "Right lower lobe consolidation"]
    reports = [
        (world.draw([], 1000 + n), f"FINDINGS: {findings[n % 3]}. No pneumothorax.")
        for n in range(60)
    ]
    run = audit([*world.make_pairs(140)[0], *reports])
    assert run.samples["status"].to_list() == ["passed"] * 140 + ["unscored"] * 60
    assert (run.record.alignment.status, run.record.alignment.failed_styles) == ("ok", ["report"])
    assert "(60)" in notes(run)["cannot_check"]
    assert not run.claims.filter(kind="absence")["p_false"].count()
    assert any("60 of 200" in reason for reason in capcheck.gate(run).reasons)


def test_another_encoder_is_calibrated_and_the_run_says_how(audit, tmp_path):
    pairs, planted = world.make_pairs(100, claim="bottle")
    run = audit(pairs, encoder="hf:other")
    assert run.record.calibration.source == "mismatched" and "calibration" in notes(run)
    assert [pattern.claim for pattern in run.patterns] == ["bottle"]

    trusted = world.write_pairs(tmp_path / "trusted", world.make_pairs(100, seed=1)[0])
    run = audit(pairs, encoder="hf:other", trusted=trusted)
    assert run.record.calibration.source == "trusted"
    assert planted <= flagged(run) and len(flagged(run) - planted) <= 5


def test_no_number_of_the_default_encoder_reaches_another(tmp_path, monkeypatch):
    def results():
        pairs = world.with_real(world.make_pairs(100, claim="bottle")[0], "bottle")
        run = capcheck.audit(pairs, encoder="hf:other", judge="hf:other", thumbnails=False)
        assert [pattern.claim for pattern in run.confirmed] == ["bottle"]
        assert {"calibration", "judge_unmeasured"} <= notes(run).keys()
        return run.claims["p_false"].to_list(), run.patterns

    before, shipped = results(), default_profile()
    for part in (shipped.encoder, shipped.triggers, shipped.judge.trust):
        for name, value in part:
            if isinstance(value, float):
                monkeypatch.setitem(vars(part), name, -value - 1)
    monkeypatch.setitem(vars(shipped), "fusion", "unusable")
    monkeypatch.setitem(vars(shipped.judge), "errors", "unusable")
    assert results() == before


def test_new_thresholds_need_no_model(audit):
    pairs, _ = world.make_pairs(40)
    assert audit(pairs).counts.flagged == 0
    world.calls.clear()
    assert audit(pairs, claim_threshold=99).counts.flagged == 40
    assert audit(pairs, caption_threshold=0.99).counts.flagged == 40
    assert not world.calls
