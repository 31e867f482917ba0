"""Fitting a profile to labelled captions, and auditing with it, in a noisy toy world."""

import json
import random

import numpy as np
import polars as pl
import pytest

import capcheck
from capcheck.detectors import crops
from capcheck.models.specs import DEFAULT_ENCODER
from capcheck.profiles.profile import default_profile, read_profile, write_profile
from tests import world
from tests.benchmarks.test_labelled import tables


class Hazy(world.ToyEncoder):
    """Has regions, and sees each thing more or less clearly. Tiles show what the whole does."""

    def _encode_images(self, pictures):
        for index, picture in enumerate(pictures):
            image = picture.load()
            seen = self.things.setdefault(picture.key, world.seen_in(image))
            rng = np.random.default_rng(int(picture.key, 16))
            views = rng.normal(0, 0.15, (5, len(world.WORDS) + world.FREE_WIDTH))
            for word in seen:
                views[:, world.WORDS.index(word)] += rng.uniform(0.2, 1.2)
            yield index, views / np.linalg.norm(views, axis=1, keepdims=True)


@pytest.fixture
def captioners(tmp_path, monkeypatch, toy_models):
    """Arguments for two captioners of the same pictures, which invent more and less."""
    Hazy.things = {}
    monkeypatch.setattr("capcheck.benchmarks.measures.RESAMPLES", 10)

    def crop(picture, left, top, side):
        tile = crops.crop(picture, left, top, side)
        Hazy.things[tile.key] = world.seen_in(picture.load())
        return tile

    monkeypatch.setattr("capcheck.detectors.tiles.crop", crop)
    monkeypatch.setattr("capcheck.models.local_encoder.LocalEncoder", Hazy)
    pairs, rng, paths = world.make_pairs(190)[0], random.Random(0), []
    for name, rate in (("wild", 0.8), ("careful", 0.6)):
        own = []
        for png, text in pairs:
            absent = rng.sample(sorted(set(world.THINGS) - world.shown_by(png)), 2)
            added = [f"There is a {thing}." for thing in absent if rng.random() < rate]
            own.append((png, " ".join(rng.sample([text, *added], len(added) + 1))))
        table = world.write_pairs(tmp_path / name, own)
        paths.append(table.rename(table.with_name(f"{name}.jsonl")))
    boxes = [
        {
            "file_name": f"{number}.png",
            "boxes": [
                {"label": thing, "box": [0, 0, 1, 0.005 if thing == "clock" else 0.5]}
                for thing in world.shown_by(png)
            ],
        }
        for number, (png, _) in enumerate(pairs)
    ]
    (tmp_path / "labels.jsonl").write_text("\n".join(map(json.dumps, boxes)))
    return [
        *paths,
        "--labels",
        tmp_path / "labels.jsonl",
        "-o",
        tmp_path / "out",
        "--judge",
        "none",
    ]


def test_a_fitted_profile_gives_calibrated_probabilities_and_names_no_class(
    cli, captioners, tmp_path
):
    result = cli("bench", "fit", *captioners)
    assert result.exit_code == 0, result.output
    profile = tmp_path / "out/profile.json"
    fusion = json.loads(profile.read_text())["fusion"]
    assert list(fusion["steps"]) == ["encoder", "tiles", "caption"]
    assert not world.named_in(json.dumps(fusion))

    run = capcheck.audit(captioners[0], tmp_path / "run", judge=None, profile=profile)
    assert run.record.calibration.fitted and "tiles" in run.observations["source"]
    shown = [world.shown_by(png) for png, _ in world.make_pairs(190)[0]]
    rows = run.claims.join(run.samples.with_row_index(), left_on="sample_id", right_on="id")
    false = np.mean([concept not in shown[row] for concept, row in rows["concept", "index"].rows()])
    assert run.false_claim_share.estimate == pytest.approx(false, abs=0.03)

    stricter = json.loads(profile.read_text()) | {
        "length": {"claims": 1, "power": 9, "least": 0.5, "most": 0.99}
    }
    (tmp_path / "strict.json").write_text(json.dumps(stricter))
    strict = capcheck.audit(captioners[0], judge=None, profile=tmp_path / "strict.json")
    worst = strict.claims.group_by("sample_id").agg(pl.col("p_false").max())
    sure = set(worst.filter(pl.col("p_false") >= 0.99)["sample_id"])
    assert set(strict.samples.filter(pl.col("reason").str.contains("unsupported"))["id"]) <= sure
    assert strict.claims["verdict"].equals(run.claims["verdict"])
    assert capcheck.export(strict, dry_run=True).dropped == strict.counts.flagged
    assert 0 < strict.counts.flagged < run.counts.flagged

    run = capcheck.audit(
        captioners[0], tmp_path / "run", judge=None, profile=profile, claim_threshold=1
    )
    assert not run.record.calibration.fitted
    assert (run.claims["verdict"] == "unsupported").to_list() == (run.claims["score"] < 1).to_list()

    with pytest.raises(capcheck.CapcheckError, match="was fitted to"):
        capcheck.audit(captioners[0], tmp_path / "run", profile=profile, encoder="hf:other")
    with pytest.raises(capcheck.CapcheckError, match="not a profile"):
        capcheck.audit(captioners[0], tmp_path / "run", profile=tmp_path / "labels.jsonl")


def test_claims_scores_each_captioner_by_a_fit_to_the_other(cli, captioners, tmp_path):
    marked = {
        "image": "wild/images/0.png",
        "caption": "A kitchen. There is a sofa.",
        "false_spans": [{"start": 11, "end": 27}],
        "corrected": "A kitchen.",
    }
    (tmp_path / "marked.jsonl").write_text(json.dumps(marked))
    options = "--held-out", "--judged", 0, "--marked", tmp_path / "marked.jsonl"
    result = cli("bench", "claims", *captioners, *options)
    assert result.exit_code == 0, result.output
    found = tables(tmp_path)
    for _, auroc, error, *_ in found["Probabilities"]:
        assert float(auroc.split()[0]) > 0.9 and error < 0.08
    left, kept = (int(cell.split("/")[0]) for cell in found["After repair"][0][1:])
    assert left < 80 and kept > 400
    assert [row[1] for row in found["By the object's size"][:2]] == ["Under 1%", "10% or more"]
    assert found["Captions with marked errors"][0][1:3] == [2, 1]


def test_the_finder_is_fitted_with_the_judge_and_can_be_fitted_alone(cli, captioners, tmp_path):
    def fit(*options):
        result = cli("bench", "fit", *captioners[:-2], *options)
        assert result.exit_code == 0, result.output
        return read_profile(tmp_path / "out/profile.json", DEFAULT_ENCODER)

    first, shipped = fit(), default_profile()
    weights = first.finder.step.weights
    assert weights["box score"] < 0 < weights["judge against"]
    assert first.finder.errors.measured == first.judge.errors["object"].measured
    assert first.finder != shipped.finder and not world.named_in(first.finder.model_dump_json())

    write_profile(older := tmp_path / "older.json", first.model_copy(update={"finder": None}))
    assert '"finder"' not in older.read_text()
    assert fit("--finder-only", "--profile", older) == first


def test_too_few_labels_are_refused_with_the_number_needed(cli, captioners):
    result = cli("bench", "fit", *captioners, "--size", 10)
    assert result.exit_code == 2 and "A fit needs 80 false mentions" in result.stderr
