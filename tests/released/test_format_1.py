"""What users stored, and the scripts that they wrote, with the release of format 1.

`format-1/` was written by that release from the toy world's drawn pictures. Never regenerate it.
`verdicts.json` and `manifest.jsonl` hold what its gate and its export said of the run.
"""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

import capcheck
from tests import world

STORED = Path(__file__).parent / "format-1"


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """A copy to work in. The run names its dataset by an absolute path, which follows the copy."""
    folder = shutil.copytree(STORED, tmp_path / "delivery")
    record = folder / "run/audit.json"
    record.write_text(record.read_text().replace("/delivery/", f"{folder.as_posix()}/"))
    monkeypatch.chdir(folder)
    return folder


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def test_it_loads_whole(stored):
    run = capcheck.load("run")
    assert (run.counts.passed, run.counts.flagged, run.counts.unscored) == (52, 19, 1)
    assert [(found.claim, found.trigger) for found in run.confirmed] == [("bottle", "kitchen")]
    assert run.false_share.estimate == 0.2994
    for name in ("samples", "claims", "answers", "map"):
        written = pl.read_parquet(f"run/{name}.parquet")
        assert getattr(run, name).select(written.columns).equals(written)


def test_columns_and_fields_that_a_run_lacks_are_empty(stored):
    pl.read_parquet("run/claims.parquet").drop("judge").write_parquet("run/claims.parquet")
    record = json.loads(Path("run/audit.json").read_text())
    del record["timings"], record["patterns"][0]["unaffected"]
    Path("run/audit.json").write_text(json.dumps(record))

    run = capcheck.load("run")
    assert run.claims["judge"].dtype == pl.Float64
    assert run.claims["judge"].is_null().all()
    assert (run.record.timings, run.patterns[0].unaffected) == ({}, [])


def test_a_table_without_its_verdicts_is_damaged(stored):
    pl.read_parquet("run/samples.parquet").drop("status").write_parquet("run/samples.parquet")
    with pytest.raises(capcheck.CapcheckError, match="damaged"):
        capcheck.gate("run")


def test_it_reports(stored, cli):
    result = cli("report", "run", "--policy", "policy.toml")
    assert result.exit_code == 0, result.output
    assert "captions claim a bottle that is not there" in Path("run/report.html").read_text()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("default", {}),
        ("policy", {"policy": "policy.toml"}),
        ("review", {"policy": "policy.toml", "review": "review.json"}),
    ],
)
def test_it_gates_as_it_did(stored, name, options):
    then = json.loads(Path("verdicts.json").read_text())[name]
    verdict = capcheck.gate("run", **options)
    now = {rule.name: [rule.status, rule.value] for rule in verdict.rules}
    assert verdict.status == then["status"]
    assert {rule: now[rule] for rule in then["rules"]} == then["rules"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_its_review_is_read_after_another_tool_saved_it(stored, encoding):
    expected = capcheck.gate("run", review="review.json")
    review = json.loads(Path("review.json").read_text())
    assert review["run"].endswith("+00:00")
    review |= {"run": review["run"].replace("+00:00", "Z"), "by": "Zoë"}
    Path("review.json").write_text(json.dumps(review, ensure_ascii=False), encoding)
    assert capcheck.gate("run", review="review.json") == expected


def test_it_exports_as_it_did(stored):
    result = capcheck.export("run", "clean", repair=True, review="review.json")
    for then, now in zip(lines("manifest.jsonl"), lines(result.manifest), strict=True):
        assert {key: now[key] for key in then} == then
    assert len(lines("clean/pairs.jsonl")) == result.kept + result.repaired == 71


def test_it_compares_with_a_new_run(stored, toy_models):
    clean = capcheck.audit(world.make_pairs(72)[0], "new")
    changes = capcheck.compare("run", clean).patterns
    assert [(one.claim, one.change) for one in changes] == [("bottle", "gone")]
    assert capcheck.gate(clean, baseline="run").status != "fail"


def test_a_script_with_its_own_detector_judge_and_summarizer_runs(stored, toy_models):
    class Detector:
        thresholds = capcheck.Thresholds(caption=0.1, claim=0.2, doubt=0.5)

        def assess(self, items):
            return [self.check(item) for item in items]

        def check(self, item):
            seen = world.seen_in(item.picture.load())
            scores = [float(claim.concept in seen) for claim in item.parsed.claims]
            return capcheck.Assessment(max(scores), scores)

    class Judge:
        def answer(self, questions):
            seen = (one.concept in world.seen_in(one.picture.load()) for one in questions)
            return [capcheck.Answer(float(yes)) for yes in seen]

    class Summarizer:
        def summarize(self, evidence):
            return capcheck.Summary(f"No {evidence.pattern.claim}: {evidence.examples[0].sentence}")

    run = capcheck.audit(
        "data/pairs.jsonl", "own", detector=Detector(), judge=Judge(), summarizer=Summarizer()
    )
    assert [found.summary for found in run.confirmed] == ["No bottle: There is also a bottle."]
    assert run.samples["status"].equals(capcheck.load("run").samples["status"])
