import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from capcheck.claims.defects import NAMES
from capcheck.core.errors import CapcheckError
from capcheck.decisions.gate.policy import Policy
from capcheck.decisions.gate.rules import gate
from capcheck.runs.writing import writing_run
from tests.made_runs import interval, make_run, pattern, write_review

SAMPLE = {"selection": "sample", "total_rows": 10**6}
CUT_OFF = {"complete": False, "dataset": {"problems": ["3.tar is cut short"]}}


def rule(verdict, name):
    return next(rule for rule in verdict.rules if rule.name == name)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def policy(tmp_path):
    def write(text, encoding="utf-8"):
        path = tmp_path / "policy.toml"
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.mark.parametrize(
    ("run", "code", "last_line"),
    [
        ({"flagged": range(50), "unscored": range(990, 1000)}, 0, "Gate passed."),
        ({"patterns": [pattern(status="dismissed", rows=range(500))]}, 0, "Gate passed."),
        ({"patterns": [pattern(status="suspected")]}, 0, "Gate passed."),
        ({"flagged": range(100)}, 0, "Gate passed."),
        ({"dataset": SAMPLE}, 0, "Gate passed."),
        ({"dataset": {"selection": "limit", "total_rows": 1000}}, 0, "Gate passed."),
        ({"patterns": [pattern()]}, 1, "Gate failed: confirmed_patterns."),
        ({"flagged": range(101)}, 1, "Gate failed: flagged_share."),
        ({"false_share": interval(0.5, 0.7, 0.9)}, 1, "Gate failed: false_share."),
        ({"patterns": [pattern()], **CUT_OFF}, 1, "Gate failed: confirmed_patterns."),
        ({"false_share": None}, 3, "Gate inconclusive: false_share."),
        ({"false_share": interval(0.28, 0.6, 1)}, 1, "Gate failed: false_share."),
        ({"false_share": interval(0.1, 0.2, 0.3)}, 3, "Gate inconclusive: false_share."),
        ({"flagged": range(95), "dataset": SAMPLE}, 3, "Gate inconclusive: flagged_share."),
        (
            {"patterns": [pattern(status="suspected", unanswered=True)]},
            3,
            "Gate inconclusive: confirmed_patterns.",
        ),
        (CUT_OFF, 3, "Gate inconclusive: complete."),
        ({"false_share": interval(0.1, 0.3, 0.5)}, 3, "Gate inconclusive: false_share."),
        ({"flagged": range(101), "dataset": SAMPLE}, 3, "Gate inconclusive: flagged_share."),
        ({"unscored": range(51)}, 3, "Gate inconclusive: unscored_share."),
        (
            {"unscored": range(1000)},
            3,
            "Gate inconclusive: unscored_share, flagged_share, suspected_share.",
        ),
        ({"dataset": {"selection": "limit"}}, 3, "Gate inconclusive: coverage."),
        ({"dataset": SAMPLE, "smallest_pattern": None}, 3, "Gate inconclusive: coverage."),
        (
            {"patterns": [pattern(status="suspected", rows=range(51))]},
            3,
            "Gate inconclusive: suspected_share.",
        ),
        (
            {"alignment": {"status": "failed", "auroc": 0.51}, "flagged": range(1000)},
            3,
            "Gate inconclusive: alignment.",
        ),
    ],
)
def test_default_policy(cli, folder, run, code, last_line):
    make_run(folder, **run)
    result = cli("gate", folder)
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (code, last_line)


def test_an_earlier_result_does_not_speak_for_an_audit_that_died(folder):
    assert gate(make_run(folder)).passed
    with writing_run(folder):
        pass
    assert gate(folder).status == "inconclusive"


def test_it_states_the_rarest_pattern_within_reach(folder):
    detail = rule(gate(make_run(folder, dataset=SAMPLE)), "coverage").detail
    assert "1,000 of 1,000,000" in detail
    assert "8 images (0.80%" in detail
    small = gate(make_run(folder, 20, smallest_pattern=None))
    assert small.passed
    assert "too few to find any pattern" in rule(small, "coverage").detail
    blind = gate(make_run(folder, smallest_pattern=None, alignment={"status": "failed"}))
    assert "These models can find no pattern" in rule(blind, "coverage").detail


def test_a_sample_without_a_judge_says_that_it_needs_one(folder):
    verdict = gate(make_run(folder, dataset=SAMPLE, smallest_pattern=None, models={}))
    assert "no judge" in verdict.reasons[0]


def test_a_limit_means_the_same_typed_or_default(folder, policy):
    run = make_run(folder, false_share=None)
    assert "not measured" in rule(gate(run), "false_share").detail
    assert gate(run).status == "inconclusive"
    assert gate(run) == gate(run, policy("max_false_share = 0.25"))
    assert gate(run, policy("max_false_share = 1")).passed


@pytest.mark.parametrize("name", ["false_claim", "unchecked", "defect", "refusal"])
def test_a_newer_rule_applies_to_a_released_run_only_where_it_is_named(folder, policy, name):
    run = make_run(folder, 100)
    assert gate(run).passed
    (reason,) = gate(run, policy(f"max_{name}_share = 0.1")).reasons
    assert "Audit the data again" in reason


def test_every_defect_has_a_limit():
    assert {Policy(max_defect_share=0.3).limit(f"{name}_share") for name in NAMES} == {0.3}


def test_a_small_sample_does_not_pass_on_its_estimate(folder):
    sample = {"selection": "sample", "total_rows": 10**7}
    flagged = rule(gate(make_run(folder, 30, flagged=range(3), dataset=sample)), "flagged_share")
    assert (flagged.status, flagged.value) == ("inconclusive", 0.1)
    assert "larger --sample" in flagged.detail


def test_no_policy_passes_a_run_that_checked_nothing(folder):
    run = make_run(folder, 10, unscored=range(10))
    assert gate(run, Policy(max_unscored_share=1)).status == "inconclusive"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_policy_sets_the_limits(folder, policy, encoding):
    run = make_run(folder, patterns=[pattern(rows=range(150))])
    lenient = "max_confirmed_patterns = 1\r\nmax_flagged_share = 0.15\r\n"
    assert gate(run, policy(lenient, encoding)).passed
    assert gate(run, policy(lenient.replace("0.15", "0"), encoding)).status == "fail"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("max_flaged_share = 0.1", "did you mean `max_flagged_share`?"),
        ("[limits]\nx = 1", "Unknown key `limits`"),
        ("max_flagged_share = 5", "from 0 to 1"),
        ("max_flagged_share = nan", "from 0 to 1"),
        ("max_flagged_share = '5%'", "from 0 to 1"),
        ("max_flagged_share = true", "from 0 to 1"),
        ("max_confirmed_patterns = -1", "`max_confirmed_patterns` is -1"),
        ("max_flagged_share: 0.1", "not valid TOML"),
        ("[[waive]]\nclaim = 'bottle'", "`reason` is missing in waiver 1"),
        ("[[waive]]\nclaim = 'bottle'\nreason = ' '", "`reason` in waiver 1"),
        ("[[waive]]\nclaim = 'a'\nreason = 'b'\ntrigger = 'c'", "did you mean `triggers`?"),
        ("[[waive]]\nclaim = 'a'\nreason = 'b'\nmax_false_share = 1", "above the first"),
        ("[[waive]]\nclaim = 'a'\nreason = 'b'\nkind = 'thing'", "the kinds are object"),
        ("max_refusals_share = 0.1", "did you mean `max_refusal_share`?"),
        ("max_refusal_share = 2", "from 0 to 1"),
        ("[waive]\nclaim = 'a'\nreason = 'b'", "[[waive]]"),
    ],
)
def test_a_bad_policy_is_an_error(cli, folder, policy, text, message):
    make_run(folder, 10)
    result = cli("gate", folder, "--policy", policy(text))
    assert result.exit_code == 2
    assert message in result.stderr


def test_a_waiver_excuses_its_pattern_and_the_rows_flagged_for_it(folder, policy):
    known = pattern(rows=range(300), trigger_terms=["kitchen", "stove"])
    run = make_run(folder, patterns=[known], flagged=range(20), false_share=interval(0.3, 0.4, 0.5))
    waivers = """
        [[waive]]
        claim = "Bottle"
        triggers = ["bar", "stove"]
        reason = "Accepted"
        [[waive]]
        claim = "bottle"
        triggers = ["beach"]
        reason = "Old"
    """
    verdict = gate(run, policy(waivers))
    assert verdict.passed
    assert rule(verdict, "flagged_share").value == 0.02
    assert rule(verdict, "false_share").value == pytest.approx(0.12)
    assert [(w.pattern, w.reason) for w in verdict.waived] == [("bottle-kitchen", "Accepted")]
    assert [w.reason for w in verdict.unused_waivers] == ["Old"]
    assert gate(run, policy(waivers.replace("stove", "pub"))).status == "fail"


@pytest.mark.parametrize(
    ("now", "status"),
    [
        ({}, "pass"),
        ({"patterns": [pattern(rows=range(215))]}, "pass"),
        ({"patterns": [pattern(trigger="stove", trigger_terms=["stove", "kitchen"])]}, "pass"),
        ({"patterns": [pattern(rows=range(300))]}, "fail"),
        ({"patterns": [pattern("fork")]}, "fail"),
        ({"patterns": [pattern(trigger="beach", rows=range(500, 540))]}, "fail"),
        ({"flagged": range(300)}, "fail"),
        ({"patterns": [pattern(rows=range(230))]}, "inconclusive"),
        ({"false_share": interval(0.3, 0.48, 0.72)}, "pass"),
        ({"false_share": interval(0.35, 0.55, 0.75)}, "inconclusive"),
        ({"false_share": interval(0.1, 0.45, 0.95)}, "inconclusive"),
        ({"false_share": interval(0.75, 0.9, 1)}, "fail"),
        ({"unscored": range(500, 600)}, "inconclusive"),
    ],
)
def test_a_baseline_excuses_only_what_is_shown_to_be_no_worse(tmp_path, now, status):
    before = make_run(
        tmp_path / "before",
        patterns=[pattern(rows=range(200))],
        unscored=range(900, 1000),
        false_share=interval(0.3, 0.5, 0.7),
    )
    assert gate(make_run(tmp_path / "now", **now), baseline=before.path).status == status


@pytest.mark.parametrize(
    ("waiver", "waived"),
    [
        ("claim = 'pneumothorax'", ["object"]),
        ("claim = 'No pneumothorax'", ["absence"]),
        ("claim = 'pneumothorax'\nkind = 'absence'", ["absence"]),
        ("claim = 'no pneumothorax'\nkind = 'object'", []),
    ],
)
def test_a_waiver_names_one_kind(folder, policy, waiver, waived):
    denied = pattern("pneumothorax", None, range(40, 80), kind="absence", id="denied")
    run = make_run(folder, 100, patterns=[pattern("pneumothorax", None), denied])
    verdict = gate(run, policy(f"[[waive]]\n{waiver}\nreason = 'Known'"))
    assert (verdict.status, [one.kind for one in verdict.waived]) == ("fail", waived)


@pytest.mark.parametrize(
    ("flagged", "selection", "status"),
    [
        (0, "limit", "fail"),
        (3, "limit", "fail"),
        (0, "sample", "fail"),
        (3, "sample", "inconclusive"),
    ],
)
def test_a_baseline_of_ten_rows_shows_nothing(tmp_path, flagged, selection, status):
    before = make_run(tmp_path / "a", 10, flagged=range(flagged), dataset={"selection": selection})
    assert gate(make_run(tmp_path / "b", 200, flagged=range(50)), baseline=before).status == status


@pytest.mark.parametrize("start", [20, 40])
def test_accepted_runs_do_not_creep(tmp_path, start):
    before = make_run(tmp_path / "a", 200, flagged=range(start))
    for more in (-1, 0, 1, 6):
        now = make_run(tmp_path / "b", 200, flagged=range(start + more))
        assert gate(now, baseline=before).passed == (more <= 0)


def test_a_suspected_pattern_does_not_excuse_a_confirmed_one(tmp_path):
    before = make_run(tmp_path / "a", patterns=[pattern(status="suspected")])
    assert gate(make_run(tmp_path / "b", patterns=[pattern()]), baseline=before).status == "fail"


def test_another_detectors_flags_excuse_nothing(tmp_path):
    before = make_run(tmp_path / "a", flagged=range(200), models={"detector": {"spec": "hf:x"}})
    assert gate(make_run(tmp_path / "b", flagged=range(200)), baseline=before).status == "fail"


def test_a_baseline_that_could_not_be_checked_is_refused(tmp_path):
    before = make_run(tmp_path / "a", 10, alignment={"status": "failed"})
    with pytest.raises(CapcheckError, match="another baseline"):
        gate(make_run(tmp_path / "b", 10), baseline=before)


@pytest.mark.parametrize(
    ("decisions", "confirmed", "flagged"),
    [
        ([], 1, 42),
        ([("pattern", "bottle-kitchen", "wrong")], 0, 4),
        ([("pattern", "bottle-kitchen", "wrong"), ("claim", "s0:bottle", "right")], 0, 5),
        ([("pattern", "bottle-kitchen", "wrong"), ("sample", "s0", "right")], 0, 5),
        ([("pattern", "fork-None", "right")], 2, 42),
        ([("claim", "s0:bottle", "wrong")], 1, 41),
        ([("claim", "s39:bottle", "wrong")], 1, 42),
        ([("claim", "s70:cat", "wrong")], 1, 43),
        ([("sample", "s39", "wrong")], 1, 41),
        ([("sample", "s39", "wrong"), ("sample", "s39", "right")], 1, 42),
        ([("sample", "s39", "wrong"), ("claim", "s39:cat", "right")], 1, 42),
        ([("sample", "s70", "wrong")], 1, 43),
        ([("sample", "s99", "wrong")], 1, 42),
    ],
)
def test_review_decisions(cli, folder, tmp_path, decisions, confirmed, flagged):
    patterns = [pattern(), pattern("fork", None, range(50, 54), "suspected")]
    make_run(folder, 100, patterns=patterns, flagged=range(38, 42), unscored=[99])
    review = write_review(tmp_path / "review.json", *decisions)
    verdict = json.loads(cli("gate", folder, "--review", review, "--format", "json").stdout)
    values = {rule["name"]: rule["value"] for rule in verdict["rules"]}
    assert (values["confirmed_patterns"], values["flagged_share"]) == (confirmed, flagged / 99)
    assert values["unscored_share"] == 0.01


@pytest.mark.parametrize(
    ("decision", "stamp", "message"),
    [
        (("sample", "s1", "wrong"), {"run": "2020"}, "made on 2020"),
        (("sample", "nobody", "wrong"), {}, "sample 'nobody'"),
        (("sample", "s1", "maybe"), {}, "is not a review"),
    ],
)
def test_a_review_of_something_else_is_refused(folder, tmp_path, decision, stamp, message):
    review = write_review(tmp_path / "review.json", decision, **stamp)
    with pytest.raises(CapcheckError, match=message):
        gate(make_run(folder, 10), review=review)


def test_every_format_reports_every_rule_and_keeps_text_as_text(cli, folder, tmp_path):
    claim = "<b>a|b</b>\x1b[2J\uffff\n[x](y)"
    make_run(folder, patterns=[pattern(claim)], unscored=range(900, 1000), alignment={})
    files = {name: tmp_path / name for name in ("json", "junit", "markdown")}
    result = cli("gate", folder, *(f"--{name}={path}" for name, path in files.items()))
    names = [rule["name"] for rule in json.loads(files["json"].read_text())["rules"]]
    assert result.exit_code == 1
    assert len(names) == 8
    assert "\x1b" not in result.stdout
    assert "unscored_share INCONCLUSIVE 10.0% exact 5.0%" in " ".join(result.stdout.split())

    suite = ElementTree.parse(files["junit"]).find("testsuite")
    assert [case.get("name") for case in suite.iter("testcase")] == names
    assert [suite.get(key) for key in ("failures", "errors", "skipped")] == ["1", "1", "1"]
    assert "<b>a|b</b>" in suite.find("testcase/failure").get("message")

    page = MarkdownIt().enable("table").render(files["markdown"].read_text())
    assert page.count("<td>") == 6 * len(names)
    assert "&lt;b&gt;a|b&lt;/b&gt;" in page
    assert "<a " not in page


def test_an_output_cannot_replace_the_run(cli, folder):
    make_run(folder, 10)
    assert cli("gate", folder, "--json", folder / "audit.json").exit_code == 2
    assert gate(folder).passed


def test_the_gate_loads_no_model_library(folder):
    make_run(folder, 10)
    script = (
        "import sys; from capcheck.cli.main import main;"
        f"code = main(['gate', {str(folder)!r}], standalone_mode=False);"
        "print(code, {'torch', 'transformers', 'scipy', 'sklearn', 'nltk'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.splitlines()[-1] == "0 set()"
