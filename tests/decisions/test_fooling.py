"""Ways to get a pass that the data has not earned, through whole audits of the toy world."""

import random

import pytest

import capcheck
from capcheck.decisions.gate.policy import Policy
from tests.made_runs import write_review
from tests.world import Eyes, falsify, make_pairs, named_in, shown_by, write_pairs

pytestmark = pytest.mark.usefixtures("toy_models")

RANK = {"fail": 0, "inconclusive": 1, "pass": 2}


@pytest.fixture
def audit(tmp_path, monkeypatch):
    monkeypatch.setattr("capcheck.api.write_report", lambda *_: None)  # a third of the time

    def run(data, name="run", **options):
        return capcheck.audit(data, tmp_path / name, thumbnails=False, progress=False, **options)

    return run


def rules(verdict):
    return {rule.name: rule for rule in verdict.rules}


def test_half_of_the_captions_false_in_no_pattern(audit):
    pairs = falsify(make_pairs(100)[0], range(50))
    run = audit(pairs, detector=Eyes("detector", blind_spots=0.85), judge=Eyes("judge"))
    share = rules(capcheck.gate(run))["false_share"]
    assert share.interval == run.false_share and share.status != "pass"
    assert share.interval.low <= 0.5 <= share.interval.high


def test_a_cleaned_copy_is_charged_with_what_the_detector_missed(audit, tmp_path):
    pairs = falsify(make_pairs(200)[0], range(136))
    models = {"detector": Eyes("detector", blind_spots=0.7), "judge": Eyes("judge")}
    run = audit(write_pairs(tmp_path / "data", pairs), **models)
    capcheck.export(run, tmp_path / "copy", repair=True)
    copy = audit(tmp_path / "copy", "again", **models)
    rows = copy.samples.select("image", "caption").rows()
    shown = {image: shown_by((tmp_path / "copy" / image).read_bytes()) for image, _ in rows}
    false = sum(not set(named_in(text)) <= shown[image] for image, text in rows)
    assert false / len(rows) > 0.3
    assert copy.false_share.low <= false / len(rows) <= copy.false_share.high
    assert not capcheck.gate(copy).passed
    assert not capcheck.gate(
        audit(tmp_path / "copy", detector=models["detector"], judge=None)
    ).passed


@pytest.mark.parametrize(
    "weak",
    [
        {"judge": Eyes("judge", silence=1)},
        {"judge_budget": 0},
        {"judge": Eyes("yes", blind_spots=1)},
    ],
    ids=["refuses", "no budget", "always yes"],
)
def test_a_rare_pattern_that_no_judge_settled(audit, weak):
    pairs = falsify(make_pairs(400)[0], range(0, 64, 4), ["bottle"])
    run = audit(pairs, **weak)
    assert run.counts.flagged == 16
    verdict = capcheck.gate(run, Policy(max_false_share=1, max_false_claim_share=1))
    assert verdict.status == rules(verdict)["confirmed_patterns"].status == "inconclusive"
    assert "could find" not in rules(verdict)["coverage"].detail


def test_a_review_of_the_random_sample_stands_in_for_the_judge(audit, tmp_path):
    run = audit(make_pairs(60)[0], judge=None)
    assert all("--review" in reason for reason in capcheck.gate(run).reasons)
    assert capcheck.gate(run, baseline=run).status == "inconclusive"
    drawn = run.record.review_sample

    def verdict(decision):
        decisions = [("claim", key, decision) for key in drawn.claims]
        decisions += [("sample", key, decision) for key in drawn.samples]
        review = write_review(tmp_path / "review.json", *decisions, run=run.record.created)
        return capcheck.gate(run, review=review)

    assert (capcheck.gate(run).status, verdict("true").status) == ("inconclusive", "pass")
    assert rules(verdict("false"))["false_claim_share"].status == "fail"


def test_text_that_nothing_checked_is_limited(audit):
    vague = " The mood is calm and it all feels very peaceful, somehow."
    run = audit([(png, text + vague) for png, text in make_pairs(40)[0]])
    unchecked = rules(capcheck.gate(run))["unchecked_share"]
    assert unchecked.status == "inconclusive" and 0.5 < unchecked.value < 0.65
    assert capcheck.gate(run, Policy(max_unchecked_share=0.7)).passed


def test_an_audit_that_fails_at_any_point_takes_back_the_pass(cli, audit, tmp_path, monkeypatch):
    data = write_pairs(tmp_path / "data", make_pairs(30)[0])
    folder = audit(data).path
    record = (folder / "audit.json").read_bytes()
    (tmp_path / "policy.toml").write_text("nonsense = 1")

    def gate_after(*arguments, code=2):
        (folder / "audit.json").write_bytes(record)
        assert cli("audit", *arguments, "-o", folder).exit_code == code
        return cli("gate", folder).exit_code

    assert gate_after(data, "--dry-run", code=0) == gate_after("--help", code=0) == 0
    assert gate_after(tmp_path / "absent") == gate_after() == 3
    for options in ("--flor 1", "--floor 7", "--floor x", f"--policy {tmp_path}/policy.toml"):
        assert gate_after(data, *options.split()) == 3

    def killed(*_):
        raise KeyboardInterrupt

    for step in ("write_report", "load_models"):
        (folder / "audit.json").write_bytes(record)
        monkeypatch.setattr(f"capcheck.api.{step}", killed)
        with pytest.raises(KeyboardInterrupt):
            audit(data)
        assert capcheck.gate(folder).status == "inconclusive"


@pytest.fixture(params=(0, 2))
def noisy(request, audit):
    """Pairs, rows in a random order, and a gate on models that are noisy and err together."""
    seed = request.param
    pairs = make_pairs(80, seed=seed)[0]
    detector = Eyes(f"detector {seed}", noise=0.005, blind_spots=0.1)

    def status(pairs, **judge):
        eyes = Eyes(f"judge {seed}", **{"noise": 0.005, "blind_spots": 0.1} | judge)
        return capcheck.gate(audit(pairs, detector=detector, judge=eyes, seed=seed)).status

    return pairs, random.Random(seed).sample(range(80), 80), status


def test_worse_data_never_gets_a_better_verdict(noisy):
    pairs, rows, status = noisy
    ranks = [RANK[status(falsify(pairs, rows[:count]))] for count in (0, 5, 12, 40)]
    assert ranks == sorted(ranks, reverse=True)
    assert (ranks[0], ranks[-1]) == (RANK["pass"], RANK["fail"])


def test_neither_hiding_rows_nor_a_weaker_judge_earns_a_pass(noisy):
    pairs, rows, status = noisy
    pairs = falsify(pairs, rows[:11])
    assert status(pairs) == "fail"
    hidings = [
        (4, lambda png, text: (b"lost", text)),
        (11, lambda png, text: (png, "It is all very nice.")),
        (11, lambda png, text: (png, f'"{text}"')),
    ]
    for count, hide in hidings:
        assert status([hide(*p) if n in rows[:count] else p for n, p in enumerate(pairs)]) != "pass"
    for weakness in ({"silence": 0.5}, {"blind_spots": 0.5}, {"noise": 0.2}):
        assert status(pairs, **weakness) != "pass"
