"""Limits for each group, and comparisons of several runs."""

import json

import pytest

import capcheck
from capcheck.decisions.gate.policy import read_policy
from tests import world
from tests.test_groups import QUICK, captioners, deliveries

pytestmark = pytest.mark.usefixtures("toy_models")
VENDORS = '[[group]]\ncolumn = "vendor"\n'


@pytest.fixture
def gated(tmp_path):
    def gate(run, policy, **options):
        (tmp_path / "policy.toml").write_text(policy)
        verdict = capcheck.gate(run, tmp_path / "policy.toml", **options)
        return [rule for rule in verdict.rules if rule.name.startswith("group_")], verdict

    return gate


def test_a_bad_vendor_cannot_hide_in_the_average(gated):
    rows = [*deliveries(), {"image": b"broken", "caption": "A dog.", "vendor": "tiny"}]
    run = capcheck.audit(rows, group_by="vendor", **QUICK)

    (rule,), verdict = gated(run, f"max_flagged_share = 0.2\n{VENDORS}max_flagged_share = 0.2")
    assert next(r.status for r in verdict.rules if r.name == "flagged_share") == "pass"
    assert (rule.status, rule.value, verdict.exit_code) == ("fail", 21 / 40, 1)
    assert rule.detail.startswith("In vendor south: 21 of 40 checked rows are flagged")

    limits = "max_unscored_share = 0.1\nmax_defect_share = 0.01\n"
    (unscored, defects), _ = gated(run, VENDORS + limits)
    assert (unscored.status, defects.status, defects.value) == ("inconclusive", "fail", 1 / 40)
    assert "In vendor tiny" in unscored.detail
    (unscored, _), _ = gated(run, f"{VENDORS}min_rows = 2\n{limits}")
    assert unscored.status == "pass"
    assert "under 2 rows are left out: 1" in unscored.detail

    strict = f"{VENDORS}min_rows = 2\nmax_flagged_share = 0.1\n"
    rules, _ = gated(run, f'{strict}{VENDORS}value = "south"\nmax_flagged_share = 0.6')
    assert [(rule.status, rule.value) for rule in rules] == [("pass", 0), ("pass", 21 / 40)]
    rules, _ = gated(run, f'{strict}{VENDORS}value = "suoth"\nmax_flagged_share = 0.6')
    assert [rule.status for rule in rules] == ["fail", "skipped"]

    south = f'{VENDORS}value = "south"\nmax_false_claim_share = 0.01\nmax_flagged_share = 0.1\n'
    (false, _), _ = gated(run, south)
    assert (false.status, false.value) == ("fail", run.groups[0].false_claim_share.estimate)
    (waived, flagged), _ = gated(run, f'{south}[[waive]]\nclaim = "bottle"\nreason = "Masked"')
    assert waived.value < false.value / 2
    assert (flagged.status, flagged.value) == ("pass", 1 / 40)

    (rule,), _ = gated(run, '[[group]]\ncolumn = "shard"\nmax_flagged_share = 1')
    assert rule.status == "inconclusive"
    assert "--group-by shard" in rule.detail


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (VENDORS, "give its `column` and a limit"),
        ('[group]\ncolumn = "a"\nmax_flagged_share = 0.1', r"with \[\[group\]\]"),
        ("[[group]]\nmax_flagged_share = 0.1", "`column` is missing in group 1"),
        (VENDORS + "max_flaged_share = 0.1", "in group 1: did you mean `max_flagged_share`"),
        (VENDORS + "max_false_share = 0.1", "limits for the whole run go above"),
        (VENDORS + "max_flagged_share = 10", "a number from 0 to 1"),
        (VENDORS + "max_flagged_share = 0.1\nvalue = 7", "`value` in group 1 is 7.*string"),
    ],
)
def test_a_faulty_group_in_a_policy_is_explained(policy, message, tmp_path):
    (tmp_path / "policy.toml").write_text(policy)
    with pytest.raises(capcheck.CapcheckError, match=message):
        read_policy(tmp_path / "policy.toml")


def test_compare_ranks_three_runs_and_lists_the_rows_that_changed(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = list(captioners())
    rows[1]["new"] += " <b>"
    for name in ("old", "new", "terse"):  # Neither order nor ids tie the runs together.
        capcheck.audit(rows if name == "old" else rows[::-1], name, caption_column=name, **QUICK)
    result = cli("compare", "old", "new", "terse", "--json", "c.json", "--html", "c.html")
    found = json.loads((tmp_path / "c.json").read_text())

    assert [one["name"] for one in found["ranking"]["standings"]] == ["terse", "new", "old"]
    assert all(one["paired"] for one in found["ranking"]["differences"])
    new, terse = found["changed"]
    assert (new["matched"], new["counts"]) == (48, {"worse": 8, "fixed": 24})
    assert terse["counts"] == {"fixed": 24, "reworded": 24}
    first = new["rows"][0]
    assert (first["before"]["id"], first["after"]["id"]) == ("1", "46")
    assert first["after"]["caption"] == rows[1]["new"]
    page = (tmp_path / "c.html").read_text()
    for text in (result.output, page):
        assert "None wins" in text
        assert "Of 48 rows with the same image: 8 newly flagged, 24 fixed." in text
    assert ". &lt;b&gt;" in page
    assert cli("compare", "old", "new", "terse", "--json", "terse/audit.json").exit_code == 2


def test_runs_of_other_images_or_thresholds_are_not_paired():
    a, b = (capcheck.audit(world.make_pairs(12, seed=seed)[0], **QUICK) for seed in (1, 2))
    comparison = capcheck.compare(a, b, a)
    assert len(comparison.ranking.standings) == 3
    assert sorted(one.paired for one in comparison.ranking.differences) == [False, False, True]
    assert [(rows.matched, rows.counts) for rows in comparison.changed] == [(12, {})]

    strict = capcheck.audit(world.make_pairs(12, seed=1)[0], claim_threshold=3, **QUICK)
    comparison = capcheck.compare(a, b, strict)
    assert comparison.ranking is None
    assert "not ranked" in comparison.notes[-1]


def test_an_images_captions_are_matched_by_their_text_first():
    rows = list(captioners(6))
    before = [(row["image"], row[name]) for row in rows for name in ("old", "terse")]
    after = [(row["image"], row[name]) for row in rows for name in ("terse", "new")]
    (changed,) = capcheck.compare(*(capcheck.audit(d, **QUICK) for d in (before, after))).changed
    assert (changed.matched, changed.counts) == (12, {"worse": 1, "fixed": 3})
