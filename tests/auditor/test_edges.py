"""Probabilities and shares under odd detectors, settings, profiles and reviews."""

import json
import math
import tracemalloc

import numpy as np
import pytest

import capcheck
from capcheck.profiles.profile import default_profile
from capcheck.runs.review import findings_of, read_review
from capcheck.stats.shift import likely_shift
from tests import world
from tests.auditor.test_probabilities import Knowing, Listed, audit, flagged, with_sofas
from tests.made_runs import write_review

__all__ = ["audit"]
pytestmark = pytest.mark.usefixtures("toy_models")


class Scoring(Listed):
    """A detector that scores each mention by a function of it and its item."""

    def __init__(self, score):
        super().__init__()
        self.score = score

    def one(self, item, seen):
        scores = [self.score(claim, item, seen) for claim in item.parsed.claims]
        return capcheck.Assessment(super().one(item, seen).score, scores)


def test_a_score_under_the_claim_threshold_is_unsupported_wherever_doubt_lies(audit):
    detector = Listed(sofa=0.4)
    detector.thresholds = capcheck.Thresholds(caption=0.1, claim=0.5, doubt=0.3)
    assert flagged(audit(with_sofas(8, 4), detector=detector)) == {0, 4}


@pytest.mark.parametrize("first", [1.0, None])
def test_a_thing_is_unsupported_if_the_detector_rejects_any_mention_of_it(audit, first):
    detector = Scoring(lambda claim, *_: first if claim.start < 5 else 0.0)
    run = audit([(world.draw(["dog"]), "A dog. There is a dog.")], detector=detector)
    assert run.claims["verdict"].to_list() == ["unsupported"] * 2


def test_captions_that_only_misfit_their_images_do_not_make_the_share(audit):
    pairs = [(world.draw(["dog"], n), "A dog." if n else "A cat.") for n in range(8)]
    run = audit(pairs, detector=Scoring(lambda *_: None))
    assert flagged(run) == {0} and run.false_share is None
    assert not run.record.review_sample.samples


def test_a_strong_judge_clears_the_true_claims_of_a_confirmed_pattern(audit):
    pairs, planted = world.make_pairs(160, "sofa", strength=1)
    pairs.append((world.draw(["kitchen", "sofa"], 999), "A sofa in the kitchen."))
    pairs = world.with_real(pairs, "sofa")

    def score(claim, item, seen):
        return 2.0 if claim.concept != "sofa" else -9.0 if "sofa" in seen else 0.5

    run = audit(pairs, detector=Scoring(score), judge=Knowing(), row_budget="all")
    assert [pattern.claim for pattern in run.confirmed] == ["sofa"]
    assert flagged(run) == planted


def test_the_order_of_an_images_captions_changes_no_share_or_sample(audit):
    pairs = [
        (png, f"{text} There is a sofa.{more}")
        for png, text in world.make_pairs(12)[0]
        for more in ("", " Look.")
    ]

    def score(claim, item, seen):
        return 2.0 if claim.concept in seen else 0.1 if "Look" in item.caption else 0.9

    def outcome(rows):
        run = audit(rows, detector=Scoring(score), judge=Knowing())
        claims = run.claims.join(run.samples, left_on="sample_id", right_on="id")
        said = claims.select("claim_id", "image_key", "caption", "concept").rows_by_key("claim_id")
        return run.false_claim_share, [said[key] for key in run.record.review_sample.claims]

    assert outcome(pairs) == outcome(pairs[::-1])


def test_the_shift_of_many_answers_takes_little_memory():
    before = np.zeros(20_000)
    tracemalloc.start()
    low, _, high = likely_shift(before, np.resize([5.0, -5.0], len(before)), 0.5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert low < 0 < high and peak < 20 * before.nbytes


@pytest.mark.parametrize("name", ["judge_budget", "row_budget"])
def test_an_endless_budget_is_refused(audit, name):
    with pytest.raises(capcheck.CapcheckError, match="budget must be 0 or more"):
        audit(with_sofas(1, 1), judge=Knowing(), **{name: math.inf})


def test_a_detectors_infinite_threshold_is_refused(audit):
    detector = Listed()
    detector.thresholds = capcheck.Thresholds(caption=-math.inf, claim=0.2, doubt=0.6)
    with pytest.raises(capcheck.CapcheckError, match="thresholds must be finite"):
        audit(with_sofas(1, 1), detector=detector)


@pytest.mark.parametrize(
    ("part", "key", "value", "named"),
    [
        ("cuts", "unsupported", 1, "the cuts must rise"),
        ("unfitted", "misfit", 0, "unfitted.misfit"),
        ("judge", "as_detector", {}, "as_detector needs"),
        ("fusion", "photos", {"whole": [1], "region": [1, 2]}, "equally long"),
        ("fusion", "steps", {"encoder": {"bias": 0, "weights": {"log odds": 1}}}, "comes first"),
    ],
)
def test_a_profile_that_cannot_work_is_refused(audit, tmp_path, part, key, value, named):
    stored = default_profile().model_dump(mode="json")
    stored[part][key] = value
    (tmp_path / "profile.json").write_text(json.dumps(stored))
    with pytest.raises(capcheck.CapcheckError, match=named):
        audit(with_sofas(1, 1), profile=tmp_path / "profile.json")


@pytest.mark.parametrize(
    ("decision", "status", "whole"),
    [("true", "flagged", False), ("false", "flagged", True), ("wrong", "passed", False)],
)
def test_a_broken_captions_truth_is_reviewed_apart_from_its_defect(
    audit, tmp_path, decision, status, whole
):
    run = audit([(world.draw(["dog"]), "A dog.</s>")], detector=Listed())
    assert run.record.review_sample.samples == ["0"] and run.counts.flagged == 1
    path = write_review(tmp_path / "r.json", ("sample", "0", decision), run=run.record.created)
    samples = findings_of(run, read_review(path, run)).samples
    assert samples.select("status", "whole").rows() == [(status, whole)]
