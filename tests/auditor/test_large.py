"""Datasets of more than one chunk: stage two learns from a sample, and then decides every row."""

import json
import threading
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import capcheck
from capcheck.auditor import sampling
from capcheck.auditor.scan import parts, vectors
from capcheck.auditor.scan.shelf import PARTS_FOLDER
from capcheck.core.errors import CapcheckError
from capcheck.detectors.protocols import Answer, Assessment
from capcheck.models.cache import Cache
from tests import world

pytestmark = pytest.mark.usefixtures("toy_models")


@pytest.fixture
def large(monkeypatch):
    """Gives a function after which a few hundred rows are many."""

    def shrink(sampled=200):
        monkeypatch.setattr(parts, "ROWS_PER_PART", 64)
        monkeypatch.setattr(parts, "ROWS_PER_CHUNK", 150)
        monkeypatch.setattr(sampling, "SAMPLED_ROWS", sampled)

    return shrink


def notes(run):
    return {note.code: note.text for note in run.record.notes}


def rows_in(run, pattern):
    return {row for row, ids in enumerate(run.samples["patterns"]) if pattern.id in ids}


def write_table(folder, pairs, **columns):
    images, captions = zip(*pairs, strict=True)
    pl.DataFrame({"image": images, "caption": captions, **columns}).write_parquet(
        folder / "a.parquet"
    )
    return folder / "a.parquet"


def test_a_pattern_from_the_sample_reaches_every_row(large, tmp_path):
    large()
    pairs, planted = world.make_pairs(600, claim="bottle")
    run = capcheck.audit(pairs, tmp_path)
    (pattern,) = run.confirmed
    assert (pattern.claim, pattern.trigger) == ("bottle", "kitchen")
    assert run.samples["id"].to_list() == list(map(str, range(600)))
    assert planted <= rows_in(run, pattern)
    assert pattern.rows == len(rows_in(run, pattern))
    assert set(run.samples["status"].eq("flagged").arg_true()) == planted
    assert run.counts.flagged == len(planted)
    assert run.answers["image_key"].n_unique() < 250
    assert "of the 600 scored rows" in notes(run)["sampled"]
    assert run.record.smallest_pattern == 30
    assert not (tmp_path / PARTS_FOLDER).exists()


def test_chunks_add_up_to_the_audit_in_memory(large, monkeypatch, tmp_path):
    monkeypatch.setattr(vectors, "sketched", lambda records: records)  # it would break some ties
    pairs, _ = world.make_pairs(400, claim="bottle")
    pairs[5], pairs[330] = (b"no image", "A dog."), (pairs[330][0], "")
    pairs[20:200:20] = [(image, "Nice photo.") for image, _ in pairs[20:200:20]]
    table = write_table(
        tmp_path, pairs, source=["b" if "bottle" in text else "a" for _, text in pairs]
    )
    whole = capcheck.audit(table, tmp_path / "whole", group_by="source")
    large(sampled=1000)
    run = capcheck.audit(table, tmp_path / "chunks", group_by="source")
    assert whole.confirmed[0].belongs_to and "boilerplate" in whole.samples["defects"][20]
    for name in ("samples", "claims", "answers"):
        assert_frame_equal(getattr(run, name), getattr(whole, name))
    assert_frame_equal(run.observations, whole.observations, check_row_order=False)
    for name in ("counts", "groups", "false_share", "false_claim_share", "unchecked_text_share"):
        assert getattr(run.record, name) == getattr(whole.record, name)
    assert (run.record.review_sample, notes(run)) == (whole.record.review_sample, notes(whole))
    assert run.confirmed[0].belongs_to == whole.confirmed[0].belongs_to


def test_the_order_of_the_rows_changes_nothing(large, tmp_path):
    large()
    pairs, _ = world.make_pairs(450, claim="bottle")
    forward, backward = (capcheck.audit(one) for one in (pairs, pairs[::-1]))
    columns = ["caption", "status", "p_false", "patterns"]
    assert_frame_equal(forward.samples[columns], backward.samples[columns].reverse())
    assert forward.false_claim_share == backward.false_claim_share


@pytest.mark.parametrize("budget", [90, "all"])
def test_a_row_budget_is_spent_on_the_whole_dataset(large, budget):
    large(sampled=60)
    run = capcheck.audit(
        world.make_pairs(450, claim="bottle")[0], judge_budget=40, row_budget=budget
    )
    assert run.answers.filter(purpose="row").select("image_key", "concept").is_unique().all()
    if budget == "all":
        doubted = run.claims.filter(pl.col("verdict") != "supported", kind="object")
        assert len(doubted) >= 30 and not doubted["judge"].has_nulls()
    else:
        asked = run.claims.drop_nulls("judge")["sample_id"].cast(int)
        assert (asked // 150).value_counts()["count"].min() >= 25
        assert 90 < run.answers.select("image_key", "concept").n_unique() <= 130


class Judge:
    def __init__(self, blind=False):
        self.blind, self.lock = blind, threading.Lock()

    def answer(self, questions):
        shown = (
            {*world.named_in(one.concept)} <= world.seen_in(one.picture.load()) for one in questions
        )
        return [Answer(0.99 if yes or self.blind else 0.01) for yes in shown]


@pytest.mark.parametrize("budget", [200, "all"])
def test_a_judge_gets_its_controls_before_it_decides_any_chunk(large, budget):
    large()
    pairs, planted = world.make_pairs(180, claim="bottle")
    run = capcheck.audit(pairs, judge=Judge(blind=True), judge_budget=0, row_budget=budget)
    assert (run.record.judge_check.status, run.counts.flagged) == ("failed", len(planted))


def test_controls_count_against_the_row_budget(large):
    large()
    run = capcheck.audit(world.make_pairs(180)[0], judge=Judge(), judge_budget=0, row_budget=100)
    assert len(run.answers) == 100


def test_no_parts_are_reused_for_another_judge_object(tmp_path):
    pairs, planted = world.make_pairs(40, claim="bottle")
    table = world.write_pairs(tmp_path / "data", pairs)
    options = {"parts": tmp_path / "data", "judge_budget": 0}
    capcheck.audit(table, detector="judge", judge=Judge(blind=True), **options)
    run = capcheck.audit(table, detector="judge", judge=Judge(), **options)
    assert run.counts.flagged == len(planted) > 0
    assert not [note for note in run.record.notes if note.code == "dataset"]


def test_what_the_sample_lacks_is_still_named(large):
    large(sampled=60)
    pairs, _ = world.make_pairs(600)
    lacking = [at for at, (_, text) in enumerate(pairs) if "gizmo" not in text][::40]
    for at in lacking:
        pairs[at] = pairs[at][0], f"{pairs[at][1]} There is a giraffe."
    blank = world.draw([])
    pairs += [(blank, text) for _, text in pairs[:200]]
    found = notes(capcheck.audit(pairs))
    assert "giraffe" in found["rare_claims"]
    assert "under 200 captions" in found["placeholder"]


def test_a_report_that_the_sample_lacks_is_not_passed(large):
    large(sampled=25)
    pairs, _ = world.make_pairs(320)
    report = "Axial CT scan shows a mass in the liver. No pleural effusion."
    run = capcheck.audit([*pairs, (world.draw(["sofa", "dog"]), report)], judge=None)
    assert run.record.alignment.auroc > 0.9
    assert run.samples.row(-1, named=True)["status"] == "unscored"
    assert "style report, so those rows (1)" in notes(run)["cannot_check"]


def test_a_chunk_with_no_scored_row_is_counted(large):
    large()
    pairs, _ = world.make_pairs(200, claim="bottle")
    run = capcheck.audit([*pairs, *[(b"no image", "A dog.")] * 260], row_budget="all")
    assert (run.counts.rows, run.counts.unscored, len(run.confirmed)) == (460, 260, 1)


def test_few_images_under_many_captions_still_make_a_sample(large):
    large(sampled=20)
    pairs, _ = world.make_pairs(3)
    assert capcheck.audit(pairs * 200, judge=None).counts.passed == 600


def test_data_that_cannot_be_checked_passes_nothing(large):
    large()
    images, captions = zip(*world.make_pairs(320)[0], strict=True)
    run = capcheck.audit(zip(images, captions[7:] + captions[:7], strict=True))
    assert run.counts.unscored == len(run.samples) == 320
    mute = SimpleNamespace(assess=lambda items: [Assessment(None, reason="shy")] * len(items))
    with pytest.raises(CapcheckError, match=r"No pair .* could be scored.*reason: shy"):
        capcheck.audit(zip(images, captions, strict=True), detector=mute)


def test_the_cache_keeps_to_its_cap_and_no_image_is_encoded_again(large, monkeypatch):
    large()
    monkeypatch.setenv("CAPCHECK_CACHE_SIZE", "100kB")
    sizes, encode = [], world.ToyEncoder._encode_images

    def measuring(encoder, pictures):
        sizes.append(encoder.cache.size())
        return encode(encoder, pictures)

    monkeypatch.setattr(world.ToyEncoder, "_encode_images", measuring)
    monkeypatch.setattr("capcheck.auditor.evidence.calibration.SHUFFLED_PAIRS", 30)
    capcheck.audit(world.make_pairs(900, claim="bottle")[0], judge=None)
    assert max(sizes) < 200_000
    assert 900 <= world.calls["images"] <= 930


def test_parts_in_a_chosen_place_outlast_the_cache(cli, large, tmp_path):
    large()
    pairs, _ = world.make_pairs(320, claim="bottle")
    table = world.write_pairs(tmp_path / "data", pairs)
    arguments = ["audit", table, "-o", tmp_path / "run", "--parts", tmp_path / "kept"]
    assert cli(*arguments).exit_code == 0
    first = capcheck.load(tmp_path / "run").samples
    kept = tmp_path / "kept" / PARTS_FOLDER
    assert sorted(one.name for one in kept.iterdir()) == ["README", "scanned"]
    assert "parts" not in json.loads((tmp_path / "run" / "audit.json").read_text())["settings"]

    with Cache() as cache:
        cache.prune(0)
    (table.parent / "images" / "100.png").write_bytes(world.draw(["sofa"]))
    assert "256 of 320 rows were already scanned" in cli(*arguments, "--seed", 1).output
    assert (
        capcheck.load(tmp_path / "run").samples["score"] != first["score"]
    ).arg_true().to_list() == [100]

    for file in kept.glob("scanned/*"):
        file.write_bytes(file.read_bytes()[:-99])
    result = cli(*arguments)
    assert result.exit_code == 0 and "already scanned" not in result.output


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ("data/images/parts", "Give --parts a folder outside it"),
        ("file", "Cannot keep the audit's parts"),
    ],
)
def test_a_bad_place_for_parts_is_refused_before_the_scan(cli, tmp_path, place, message):
    table = world.write_pairs(tmp_path / "data", world.make_pairs(4)[0])
    (tmp_path / "file").touch()
    result = cli("audit", table, "-o", tmp_path / "run", "--parts", tmp_path / place)
    assert (result.exit_code, world.calls["images"]) == (2, 0)
    assert message in result.output


def test_a_sketch_is_small_and_keeps_what_sets_a_region_apart():
    rng = np.random.default_rng(0)
    views = rng.normal(size=(40, 1, 768)) + 0.7 * rng.normal(size=(40, 17, 768))
    views[..., 3] += 30  # encoders have a few very large values
    views /= np.linalg.norm(views, axis=-1, keepdims=True)
    sketches = vectors.sketched(vectors.whole([f"{at:032x}" for at in range(40)], views))
    found = vectors.views_of(sketches)
    assert sketches.itemsize < 2500
    assert (found[:, 0] * views[:, 0]).sum(axis=1).min() > 0.9999
    assert ((found @ views.transpose(0, 2, 1)).argmax(axis=-1) == np.arange(17)).all()
