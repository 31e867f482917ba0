"""Probabilities, the verdicts that follow from them, the cascade and the false shares."""

import json
import random

import polars as pl
import pytest

import capcheck
from capcheck.detectors.registry import SECOND_LOOKS
from capcheck.detectors.source import SHOWN, Cost, Observation, Source
from capcheck.runs.review import read_review
from capcheck.runs.reviewed_shares import false_claim_share, false_share
from tests import world
from tests.made_runs import write_review

pytestmark = pytest.mark.usefixtures("toy_models")


class Listed:
    """A detector with a fixed score for some things. It sees the others as they are."""

    thresholds = capcheck.Thresholds(caption=0.1, claim=0.2, doubt=0.6)

    def __init__(self, **scores):
        self.scores = scores

    def assess(self, items):
        return [self.one(item, world.seen_in(item.picture.load())) for item in items]

    def one(self, item, seen):
        named = [claim.concept for claim in item.parsed.claims]
        scores = [self.scores.get(name, 2.0 * (name in seen)) for name in named]
        return capcheck.Assessment(sum(name in seen for name in named) / len(named), scores)


class Knowing:
    """A judge that sees everything, and then errs in a share of its answers."""

    def __init__(self, errors=0):
        self.errors, self.asked = errors, []

    def answer(self, questions):
        self.asked += questions
        return [capcheck.Answer(float(self.sees(one))) for one in questions]

    def sees(self, one):
        wrong = random.Random(one.picture.key + one.concept).random() < self.errors
        return (one.concept in world.seen_in(one.picture.load())) != wrong


@pytest.fixture
def audit(tmp_path):
    return lambda pairs, **options: capcheck.audit(
        pairs, tmp_path / "run", thumbnails=False, **{"judge": None} | options
    )


def with_sofas(count, every):
    """Every so many captions name a sofa that is not there."""
    pairs = world.make_pairs(count)[0]
    return [
        (png, text + " There is a sofa." * (n % every == 0)) for n, (png, text) in enumerate(pairs)
    ]


def flagged(run):
    return set(run.samples.with_row_index().filter(status="flagged")["index"])


@pytest.mark.parametrize(
    ("score", "verdict", "status"),
    [
        (0.19, "unsupported", "flagged"),
        (0.2, "unchecked", "passed"),
        (0.59, "unchecked", "passed"),
        (0.6, "supported", "passed"),
        (None, "unchecked", "passed"),
    ],
)
def test_a_detectors_thresholds_part_the_three_verdicts(audit, score, verdict, status):
    run = audit(with_sofas(1, 1), detector=Listed(sofa=score))
    (sofa,) = run.claims.filter(concept="sofa").to_dicts()
    assert (sofa["verdict"], run.samples["status"][0]) == (verdict, status)
    assert (sofa["p_false"] is None) == (score is None)
    assert (sofa["reason"] == "uncertain") == (verdict == "unchecked" and score is not None)


def test_a_caption_is_false_if_any_of_its_distinct_claims_is(audit):
    pair = world.draw(["dog"]), "A dog and a sofa. A cat likes the sofa."
    run = audit([pair], detector=Listed(sofa=0.4, cat=0.5))
    p = dict(run.claims.select("concept", "p_false").rows())
    assert len(run.claims) == 4 and p["dog"] < 0.01 < p["cat"] < p["sofa"]
    right = (1 - p["dog"]) * (1 - p["cat"]) * (1 - p["sofa"])
    assert run.samples["p_false"][0] == pytest.approx(1 - right, abs=1e-3)
    assert run.false_claim_share.estimate == pytest.approx(sum(p.values()) / 3, abs=1e-3)


def test_a_strong_judge_overrules_a_sure_detector_both_ways(audit):
    pairs, detector = with_sofas(60, 10), Listed(sofa=99, dog=-99)
    assert flagged(audit(pairs, detector=detector)) == {
        n for n, (_, text) in enumerate(pairs) if "dog" in text
    }
    run = audit(pairs, detector=detector, judge=Knowing(), row_budget="all")
    assert flagged(run) == set(range(0, 60, 10))
    assert "unchecked" not in run.claims["verdict"] and not run.claims["judge"].has_nulls()


def test_a_judge_that_errs_on_easy_questions_cannot_overrule_alone(audit):
    run = audit(world.make_pairs(60)[0], detector=Listed(), judge=Knowing(0.15), row_budget="all")
    assert run.record.judge_check.wrong > 1 and run.counts.flagged == 0


def test_even_a_small_judges_firm_no_leaves_no_claim_supported(audit):
    run = audit(
        with_sofas(40, 10), detector=Listed(sofa=99), judge="hf:HuggingFaceTB/SmolVLM-500M-Instruct"
    )
    denied = run.claims.filter(pl.col("judge") < 0.05)
    assert len(denied) and "supported" not in denied["verdict"]


def test_open_claims_are_asked_first_and_an_images_together(audit):
    judge, detector = Knowing(), Listed(dog=0.4, cat=0.5)
    run = audit(
        world.make_pairs(60)[0], detector=detector, judge=judge, judge_budget=0, row_budget=9
    )
    assert len(judge.asked) == 9 and set(run.answers["concept"]) <= {"dog", "cat"}
    asked = run.claims.filter(pl.col("concept").is_in(["dog", "cat"])).group_by("sample_id")
    half_asked = asked.agg(pl.col("judge").is_null().n_unique() > 1)["judge"]
    assert half_asked.sum() <= 1


def test_a_row_budget_is_spent_on_top_of_the_rest_even_with_nothing_open(audit):
    asked = []
    for budget in (0, None, 25):
        audit(world.make_pairs(120)[0], judge=(judge := Knowing()), row_budget=budget)
        asked.append(len(judge.asked))
    assert asked[0] == asked[1] == asked[2] - 25


@pytest.mark.parametrize("budget", ["-1", "most"])
def test_a_bad_row_budget_is_refused(cli, tmp_path, budget):
    result = cli("audit", tmp_path, "-o", tmp_path / "run", "--row-budget", budget)
    assert result.exit_code == 2 and "--row-budget" in result.stderr


def test_a_further_source_sees_only_the_images_with_an_open_claim(audit, monkeypatch):
    class Lens(Source):
        name, cost = "lens", Cost.PASSES

        def observe(self, items):
            for index, item in enumerate(items):
                seen = world.seen_in(item.picture.load())
                for number, claim in enumerate(item.parsed.claims):
                    yield Observation(index, number, SHOWN, float(claim.concept in seen))

    monkeypatch.setattr(
        "capcheck.auditor.model_roles.SECOND_LOOKS", [*SECOND_LOOKS, lambda _: Lens()]
    )
    run = audit(with_sofas(30, 10), detector=Listed(sofa=0.4))
    looked_at = run.observations.filter(source="lens").join(run.claims, on="claim_id")
    assert flagged(run) == set(map(int, looked_at["sample_id"])) == {0, 10, 20}


def test_the_random_sample_counts_what_the_detector_misses(audit):
    pairs, blind = with_sofas(160, 2), Listed(sofa=99)
    assert audit(pairs, detector=blind).false_share.estimate < 0.05
    run = audit(pairs, detector=blind, judge=Knowing())
    assert 0.2 < run.false_share.low < 0.5 < run.false_share.high
    claims = run.false_claim_share
    assert claims.low < (run.claims["concept"] == "sofa").mean() < claims.high


def test_a_repair_is_expected_to_leave_less_that_is_false(audit):
    record = audit(with_sofas(60, 2), detector=Listed()).record
    assert record.false_claim_share_after_repair.estimate < record.false_claim_share.estimate / 10


def test_a_review_of_the_random_sample_corrects_a_blind_estimate(audit, tmp_path):
    run = audit(with_sofas(160, 2), detector=Listed(sofa=99))
    drawn, sofas = run.record.review_sample, run.claims.filter(concept="sofa")
    false = {*sofas["claim_id"], *sofas["sample_id"]}

    def reviewed(claims, samples):
        said = [("claim", key) for key in claims] + [("sample", key) for key in samples]
        decisions = [(kind, key, json.dumps(key not in false)) for kind, key in said]
        return read_review(
            write_review(tmp_path / "r.json", *decisions, run=run.record.created), run
        )

    review = reviewed(drawn.claims, drawn.samples)
    claims, captions = false_claim_share(run, review), false_share(run, review)
    assert (claims.decisions, captions.decisions) == (60, 40)
    assert (
        run.false_claim_share.estimate
        < claims.interval.low
        < len(sofas) / len(run.claims)
        < claims.interval.high
    )
    assert run.false_share.high < captions.interval.low < 0.5 < captions.interval.high

    skipping = reviewed(drawn.claims[:25] + drawn.claims[26:], drawn.samples[1:])
    assert false_claim_share(run, skipping).decisions == 25
    assert false_share(run, skipping).interval == run.false_share


def test_the_summary_says_how_much_is_false_and_how_much_is_uncertain(cli, tmp_path):
    table = world.write_pairs(tmp_path / "data", with_sofas(40, 2))
    result = cli("audit", table, "-o", tmp_path / "run")
    assert "20 unsupported, 0 uncertain" in result.stdout
    assert "of the claims are false" in result.stdout and "after repair" in result.stdout
