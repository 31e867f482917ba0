"""`capcheck calibrate`, and audits with what it makes."""

import json
import random
from pathlib import Path

import polars as pl
import pytest

import capcheck
from capcheck import CapcheckError
from tests import world

pytestmark = pytest.mark.usefixtures("toy_models")


@pytest.fixture
def calibrate(tmp_path):
    def run(data, **options):
        return capcheck.calibrate(data, tmp_path / "toy.json", **{"judge": None} | options)

    return run


def audit(data, profile, **options):
    return capcheck.audit(data, profile=profile, thumbnails=False, **{"judge": None} | options)


def verdicts(run, concept):
    return set(run.claims.filter(concept=concept)["verdict"])


def trusted(count=160):
    return world.make_pairs(count, seed=1)[0]


def test_another_encoder_gets_a_profile_that_audits_checks_and_exports(cli, tmp_path):
    data, profile = world.write_pairs(tmp_path / "trusted", trusted()), tmp_path / "toy.json"
    models = "--encoder", "hf:other", "--judge", "none"
    made = cli("calibrate", data, "-o", profile, *models)
    assert made.exit_code == 0 and "The models see 14 of 14 measured concepts" in made.output
    assert "sees it" in (tmp_path / "toy.html").read_text()

    pairs = world.falsify(world.make_pairs(60)[0], range(10))
    audited = world.write_pairs(tmp_path / "audited", pairs)
    assert (
        cli("audit", audited, "-o", tmp_path / "run", "--profile", profile, *models).exit_code == 0
    )
    run = capcheck.load(tmp_path / "run")
    false = run.claims.filter(verdict="unsupported")["sample_id"]
    assert false.to_list() == run.samples["id"].head(10).to_list()
    assert set(run.samples["status"].head(10)) == {"flagged"} and run.counts.passed >= 47
    assert (run.record.calibration.source, run.record.calibration.fitted) == ("profile", True)

    results = list(capcheck.Checker(encoder="hf:other", profile=profile).check_many(pairs))
    assert [one.p_false for one in results] == pytest.approx(run.samples["p_false"].to_list())
    capcheck.export(run, tmp_path / "clean", repair=True)
    clean = audit(tmp_path / "clean", profile, encoder="hf:other").claims
    assert set(clean.filter(kind="object")["verdict"]) == {"supported"}


def test_radiology_claims_are_checked_only_where_the_models_see_them(scans, calibrate):
    made = calibrate(scans("trusted"), hold_out_by="patient")
    assert set(made.seen) == {"CT scan", "MRI scan", "liver", "brain", "lung"}
    effusion = made.sight.concepts["pleural effusion"].encoder
    assert effusion.auroc.estimate > 0.85 and effusion.verdict == "confounded"
    assert made.sight.concepts["pneumothorax"].encoder.verdict == "blind"
    assert set(made.profile.trigger_words) == {"liver", "brain", "lung"}

    captions = [
        lambda kind, organ: f"{'CT' if kind == 'MRI' else 'MRI'} scan of the {organ}.",
        lambda kind, organ: f"{kind} scan of the {organ} and the liver.",
        lambda kind, organ: f"{kind} scan of the {organ}. No pneumothorax. There is a fracture.",
    ]
    run = audit(scans("audited", 40, 1, captions), made, judge="hf:unmeasured")
    assert run.samples["status"].to_list() == ["flagged"] * 2 + ["passed"] * 38
    unseen = run.claims.filter(~pl.col("concept").is_in(made.seen))
    assert set(unseen["concept"]) == {"pleural effusion", "pneumothorax", "fracture"}
    assert "absence" in unseen["kind"] and set(unseen["verdict"]) == {"unchecked"}
    assert unseen["p_false"].count() == 0 and unseen["reason"].null_count() == 0
    assert {"unseen", "judge_unused"} <= {note.code for note in run.record.notes}
    assert not world.calls["replies"]

    result = capcheck.Checker(profile=made).check(world.draw(["ct", "lung"]), "CT of the lung.")
    assert result.status == "passed"


def test_labels_alone_make_a_profile_and_a_row_with_nothing_checked_does_not_pass(scans, calibrate):
    table = scans("trusted")
    rows = pl.read_ndjson(table).drop("caption")
    rows.write_ndjson(table)
    made = calibrate(table, label_column=["type", "findings"])
    assert (set(made.seen), made.sight.images) == ({"CT scan", "MRI scan"}, 150)

    png = world.draw(["ct", "lung"])
    captions = "CT scan.", "No pneumothorax.", "Sure! Here is a caption: No pneumothorax."
    run = audit([(png, caption) for caption in captions], made)
    assert run.samples["status"].to_list() == ["passed", "unscored", "flagged"]
    assert run.samples["reason"][1].startswith("nothing checked")
    repaired = [
        one.repaired
        for one in capcheck.Checker(profile=made).check_many((png, c) for c in captions)
    ]
    assert repaired == ["CT scan.", None, None]


@pytest.mark.parametrize("saved", ["jsonl", "csv", "flags"])
def test_a_file_of_labels_adds_what_no_caption_names(calibrate, tmp_path, saved):
    pairs = [(png, "A picture of a place.") for png, _ in trusted(80)]
    shown = [sorted(world.shown_by(png) & {"dog", "cat"}) for png, _ in pairs]
    rows = pl.DataFrame({"image": [f"elsewhere/{n}.png" for n in range(80)], "things": shown})
    file, options = tmp_path / "labels.txt", {}
    if saved == "jsonl":
        rows.write_ndjson(file)
    elif saved == "csv":
        joined = pl.col("things").list.join("|").str.to_titlecase().replace("", "No Finding")
        file.write_text(rows.with_columns(joined).write_csv(), encoding="utf-16")
    else:
        flags = {name: pl.col("things").list.contains(name) for name in ("dog", "cat")}
        rows.select("image", **flags).write_csv(file)
        options = {"label_column": ["dog", "cat"]}
    made = calibrate(world.write_pairs(tmp_path / "data", pairs), labels=file, **options)
    assert set(made.seen) == {"dog", "cat"}


def test_a_reviewers_decisions_are_examples(calibrate, tmp_path):
    pairs = [(world.draw(["sofa"] * (n % 2) + ["farm"], n), "There is a sofa.") for n in range(40)]
    run = capcheck.audit(world.write_pairs(tmp_path / "old", pairs), tmp_path / "run", judge=None)
    decisions = [
        {"type": "claim", "id": claim, "decision": "true" if n % 2 else "false"}
        for n, claim in enumerate(run.claims["claim_id"])
    ]
    review = tmp_path / "review.json"
    review.write_text(json.dumps({"format": 1, "run": run.record.created, "decisions": decisions}))
    made = calibrate(trusted(80), reviews=[(run.path, review)])
    assert "sofa" in made.seen and made.sight.concepts["sofa"].encoder.shown == 20


def test_a_patients_images_are_held_out_together(calibrate, tmp_path):
    """Each patient's images share a rare mix of things, from which a probe can recall a label."""
    rng, pairs, rows = random.Random(0), [], []
    for patient in range(24):
        things = rng.sample(world.WORDS, 6)
        pairs += [(world.draw(things, 10 * patient + n), "A picture.") for n in range(6)]
        rows += [{"patient": patient, "sick": patient % 2}] * 6
    table = world.write_pairs(tmp_path / "data", pairs)
    pl.read_ndjson(table).hstack(pl.DataFrame(rows)).write_ndjson(table)

    def measure(**options):
        return calibrate(table, label_column="sick", **options).sight.concepts["sick"].encoder

    leaky, held = measure(), measure(hold_out_by="patient")
    assert (leaky.shown, held.shown, held.verdict) == (72, 12, "blind")
    assert leaky.auroc.estimate > held.auroc.estimate + 0.2


def test_the_judge_settles_only_what_it_was_measured_to_see(toy_models, calibrate):
    toy_models(encoder_blind=["clock", "boat"], judge_blind=["boat", "dog"])
    made = calibrate(trusted(), judge="hf:judge")
    assert made.unseen == ["boat"] and made.sight.concepts["dog"].judge.verdict == "blind"
    pairs = world.make_pairs(60)[0]
    run = audit(world.falsify(pairs, range(20), ["clock", "sofa"]), made, judge="hf:judge")
    assert verdicts(run, "clock") == {"supported", "unsupported"}
    assert (verdicts(run, "boat"), verdicts(run, "dog")) == ({"unchecked"}, {"supported"})
    assert not {"boat", "dog"} & set(run.answers.drop_nulls("probability")["concept"])
    rates = made.profile.errors(run.record.models["judge"])["object"]
    assert min(rates.measured) >= 30 and sum(rates.true.answers[0][rates.first_no :]) < 0.1
    with pytest.raises(CapcheckError, match=r"measured the judge hf:judge, and not hf:b\. Give"):
        audit(pairs, made, judge="hf:b")


@pytest.mark.parametrize(("blind", "verdict"), [(0, "unsupported"), (5, "unchecked")])
def test_an_unmeasured_thing_is_checked_only_where_most_are_seen(
    toy_models, calibrate, blind, verdict
):
    toy_models(encoder_blind=world.THINGS[:blind])
    run = audit([(world.draw(["farm", "lamp", "boat"]), "A sofa on a farm.")], calibrate(trusted()))
    assert verdicts(run, "sofa") == {verdict}


def test_a_profile_does_not_depend_on_the_order_of_rows_and_counts_bad_ones(calibrate):
    pairs = trusted(60)
    first = calibrate(pairs).path.read_text()
    again = calibrate([*pairs[::-1], (b"no image", "A dog."), (pairs[0][0], "")])
    assert again.path.read_text() == first and sum(again.skipped.values()) == 2


def test_a_profile_is_refused_for_other_models_and_when_damaged(calibrate, tmp_path):
    made, pairs = calibrate(trusted(60)), trusted(2)
    with pytest.raises(CapcheckError, match=r"not to hf:other\. Give that as --encoder"):
        audit(pairs, made, encoder="hf:other")
    with pytest.raises(CapcheckError, match="outside the profile's domain"):
        audit([(pairs[0][0], "Axial CT of the abdomen.")], made)
    text = made.path.read_text()
    short, lacking = json.loads(text), json.loads(text)
    short["sight"]["concepts"]["dog"]["probe"]["weights"].pop()
    del lacking["sight"]["concepts"]["dog"]["probe"]
    for damaged in (text[: len(text) // 2], json.dumps(short), json.dumps(lacking)):
        made.path.write_text(damaged)
        with pytest.raises(CapcheckError, match=r"not a profile.*capcheck calibrate"):
            audit(pairs, made)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--limit", 20], "20 usable images. Give at least 50"),
        (["--false-share", 1], "less than 1"),
        (["--hold-out-by", "folder"], "leaves only 1 groups"),
        (["--hold-out-by", "ward"], "has no column 'ward'"),
        (["--labels", "pairs.jsonl", "--label-column", "x"], "Say which columns"),
        (["-o", "pairs.jsonl"], "is not from an earlier calibration"),
    ],
)
def test_bad_input_is_refused_with_its_fix(cli, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    before = world.write_pairs(tmp_path, trusted(60)).read_text()
    result = cli("calibrate", "pairs.jsonl", "-o", "p.json", "--judge", "none", *options)
    assert result.exit_code == 2 and message in result.output
    assert Path("pairs.jsonl").read_text() == before and not Path("p.json").exists()


@pytest.mark.parametrize("trusting", [False, True])
def test_radiology_captions_do_not_pass_without_a_profile(scans, trusting):
    terse = [lambda kind, organ: f"A photo of the {organ}."]
    data = scans("audited", 60, captions=terse)
    run = audit(data, None, trusted=data if trusting else None)
    assert (run.counts.unscored, run.record.alignment.auroc > 0.8) == (60, True)
    assert "capcheck calibrate" in run.record.notes[0].text
    assert any("capcheck calibrate" in reason for reason in capcheck.gate(run).reasons)


def test_an_organ_that_captions_seldom_name_is_set_against_other_regions(scans, calibrate):
    def terse(kind, organ):
        return f"{kind} scan." if organ == "brain" else f"{kind} scan of the {organ}."

    brain = calibrate(scans("trusted", 150, captions=[terse] * 111)).sight.concepts["brain"].encoder
    assert (brain.shown, brain.lacking, brain.verdict) == (13, 100, "seen")


def test_bench_calibrate_encodes_nothing_in_its_second_round(cli, tmp_path, monkeypatch):
    encoded = []

    def in_this_process(work, *arguments):
        world.calls.clear()
        result = work(*arguments)
        encoded.append(world.calls["images"])
        return result

    monkeypatch.setattr("capcheck.benchmarks.calibration.in_new_process", in_this_process)
    data = world.write_pairs(tmp_path / "data", trusted(60))
    result = cli("bench", "calibrate", data, "-o", tmp_path / "out")
    assert (result.exit_code, encoded) == (0, [60, 0]) and "Cached" in result.output


def test_a_measured_judge_is_heeded_on_any_kind_that_it_sees(scans, toy_models, calibrate):
    toy_models(encoder_blind=["ct", "mri"])
    made = calibrate(scans("trusted", 90), judge="hf:judge")
    lying = [lambda kind, organ: f"{'CT' if kind == 'MRI' else 'MRI'} scan of the {organ}."]
    run = audit(scans("audited", 30, 1, lying), made, judge="hf:judge")
    assert run.claims.filter(kind="setting")["verdict"].to_list() == (
        ["unsupported"] + ["supported"] * 29
    )
