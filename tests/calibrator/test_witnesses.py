"""Confirming a pattern where no judge can see it."""

import json

import polars as pl
import pytest

import capcheck
from capcheck.detectors import probes
from tests import world
from tests.made_runs import write_review


def liver_in_brains(kind, organ):
    return f"{kind} scan of the {organ}." + " There is a pneumothorax in the liver." * (
        organ == "brain"
    )


@pytest.fixture
def profile(scans, tmp_path):
    return capcheck.calibrate(scans("trusted", 120), tmp_path / "toy.json", judge=None)


def test_a_probe_confirms_what_it_sees_and_the_run_says_so(scans, profile, tmp_path):
    data = scans("audited", 90, 1, [liver_in_brains] * 90)
    run = capcheck.audit(data, tmp_path / "run", profile=profile, thumbnails=False)
    assert [(one.claim, one.status, one.trigger, one.witness) for one in run.patterns] == [
        ("liver", "confirmed", "brain", "probe")
    ]
    assert set(run.claims.filter(concept="pneumothorax")["verdict"]) == {"unchecked"}
    assert "What the probe saw" in run.report.read_text()
    assert "by the probe" in " ".join(capcheck.gate(run).reasons)

    clean = capcheck.audit(scans("clean", 90, 2), profile=profile, thumbnails=False)
    assert (clean.patterns, clean.record.smallest_pattern) == ([], 10)


@pytest.mark.parametrize("wrong", [probes.PROBED, probes.NAMED])
def test_neither_a_probe_nor_a_name_makes_a_pattern_alone(scans, profile, monkeypatch, wrong):
    shows = probes.ProbeSource.shows

    def missing_livers(self, views, claim, *rest):
        seen = shows(self, views, claim, *rest)
        return seen | {wrong: 0 * seen[wrong] - 9} if claim.concept == "liver" else seen

    monkeypatch.setattr(probes.ProbeSource, "shows", missing_livers)
    run = capcheck.audit(scans("clean", 90, 2), profile=profile, thumbnails=False)
    assert not run.confirmed
    assert bool(run.claims.filter(verdict="unsupported").height) == (wrong == probes.PROBED)


@pytest.mark.parametrize(("speaks", "witness"), [(True, "reference"), (False, "probe")])
def test_a_reference_is_the_witness_where_it_speaks_to_the_claim(scans, profile, speaks, witness):
    data = scans("audited", 90, 1, [lambda kind, organ: f"MRI scan of the {organ}."] * 90)
    report = pl.format("{} scan.", "type") if speaks else pl.lit("No pneumothorax.")
    pl.read_ndjson(data).with_columns(report=report).write_ndjson(data)
    run = capcheck.audit(data, profile=profile, reference_column="report", thumbnails=False)
    assert [(one.claim, one.witness) for one in run.confirmed] == [("MRI scan", witness)]


def test_a_reviewers_random_sample_confirms_up_to_its_first_gap(toy_models, tmp_path):
    pairs = world.make_pairs(40, claim="sofa", trigger=None)[0]
    run = capcheck.audit(pairs, tmp_path / "run", judge=None, thumbnails=False)
    sofas = set(run.claims.filter(concept="sofa")["claim_id"])
    assert [one.status for one in run.patterns] == ["suspected"]

    def confirmed(claims, false):
        decisions = [("claim", one, "false" if one in false else "true") for one in claims]
        review = write_review(tmp_path / "review.json", *decisions, run=run.record.created)
        rules = capcheck.gate(run, review=review).rules
        return next(rule for rule in rules if rule.name == "confirmed_patterns")

    drawn = run.record.review_sample.claims
    rule = confirmed(drawn, sofas)
    assert (rule.value, rule.status) == (1, "fail") and "by the reviewer" in rule.detail
    assert confirmed(drawn, ()).value == confirmed(drawn[1:], sofas).value == 0
    assert confirmed(sofas - set(drawn), sofas).value == 0


def test_bench_symbal_plants_in_scans(scans, profile, cli, tmp_path):
    data, labels = scans("audited", 150, 1), tmp_path / "labels.jsonl"
    regions = {"liver": "abdomen", "brain": "head", "lung": "thorax"}
    rows = (
        {"file_name": name, "objects": [kind, regions[caption.split()[4].strip(".")]]}
        for name, kind, caption in pl.read_ndjson(data)
        .select("file_name", "type", "caption")
        .rows()
    )
    labels.write_text("\n".join(map(json.dumps, rows)))
    command = "bench", "symbal", data, "--labels", labels, "--profile", profile.path
    command += "-o", tmp_path / "out", "--plant", "modality", 1, "--clean-sets", 1
    assert "Give no other sets" in cli(*command).output
    assert cli(*command, "--sets", 0, "--attribute-sets", 0).exit_code == 0
    sets = {path.name[:5]: json.loads(path.read_text()) for path in tmp_path.glob("out/sets/*")}
    assert sets["modal"]["hits"] == {"capcheck": {"claim": 1, "both": 1}}
    assert sets["clean"]["patterns"] == []
