"""What nothing checked: in the rows, the record, the terminal and the gate."""

import pytest

import capcheck
from capcheck.decisions.gate.policy import Policy
from tests import world

TAIL = "which makes for a calm and pleasant mood."


@pytest.fixture
def table(toy_models, tmp_path):
    pairs = [(png, f"{text[:-1]}, {TAIL}") for png, text in world.make_pairs(80)[0]]
    return world.write_pairs(tmp_path / "data", pairs)


def unchecked(run):
    rows = run.samples.select("caption", "unchecked").iter_rows()
    return [[text[span["start"] : span["end"]] for span in spans] for text, spans in rows]


def test_a_clause_with_no_claim_is_counted_and_has_an_optional_limit(table, cli, tmp_path):
    output = cli("audit", table, "-o", tmp_path / "run").output
    run = capcheck.load(tmp_path / "run")
    assert unchecked(run) == [[TAIL]] * 80
    share = 80 * len(TAIL) / run.samples["caption"].str.len_chars().sum()
    assert run.record.unchecked_text_share == pytest.approx(share, abs=1e-4)
    assert f"Nothing checked {share:.0%} of the scored captions' text, in 80 captions." in output
    assert "checked only in part" in run.report.read_text()
    rules = {rule.name: rule for rule in capcheck.gate(run).rules}
    assert "unchecked_text_share" not in rules and rules["unchecked_share"].value == 0
    assert f"nothing checked {share:.0%}" in rules["unchecked_share"].detail
    for limit, status in ((0.3, "inconclusive"), (0.7, "pass")):
        policy = Policy(max_unchecked_text_share=limit)
        assert capcheck.gate(run, policy).status == status


def test_a_claim_with_no_probability_is_unchecked(toy_models):
    class OnlyThings(world.Eyes):
        kinds = frozenset({"object"})

    caption = "In the back of the room, a big, old, red chair stands. All is calm, and all is well."
    pairs = [(world.draw(["chair"]), caption)]
    run = capcheck.audit(pairs, detector=OnlyThings("eyes"), judge=None, progress=False)
    assert unchecked(run) == [["red", "All is calm, and all is well."]]
