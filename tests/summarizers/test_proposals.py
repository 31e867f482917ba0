"""What a summarizer proposes is tested like any trigger, on images that it was not shown."""

import pytest

import capcheck
from tests import world

pytestmark = pytest.mark.usefixtures("toy_models")


class Proposing:
    def __init__(self, *names, most_examples=4):
        self.names, self.most_examples = names, most_examples

    def summarize(self, evidence):
        self.evidence = evidence
        return capcheck.Summary(trigger_names=self.names)


def sofas(claimed, gizmo):
    """No caption names a gizmo, and no vocabulary has the word."""
    pairs = [
        (
            world.draw(world.shown_by(png) | ({"gizmo"} if gizmo(at) else set()), at),
            text + " There is also a sofa." * bool(claimed(at)),
        )
        for at, (png, text) in enumerate(world.make_pairs()[0])
    ]
    return world.with_real(pairs, "sofa")


@pytest.fixture
def confirmed(tmp_path, monkeypatch):
    monkeypatch.setattr("capcheck.auditor.patterns.search.look_alike_triggers", lambda *_: [])

    def audit(pairs, summarizer):
        run = capcheck.audit(pairs, tmp_path / "run", thumbnails=False, summarizer=summarizer)
        (pattern,) = run.confirmed
        return pattern

    return audit


def every_fifth(at):
    return at % 5 == 0


def test_a_proposal_that_passes_becomes_the_trigger(confirmed):
    pairs = sofas(every_fifth, every_fifth)
    before, after = confirmed(pairs, "template"), confirmed(pairs, Proposing("lamp", "Gizmo "))
    assert (before.trigger, after.trigger) == (None, "gizmo")
    assert after.commentary.proposals == {"lamp": False, "gizmo": True}
    assert after.summary.endswith("not there, especially when the image shows a gizmo.")
    assert after.with_trigger.claimed == 32 - after.without_trigger.claimed > 24
    assert after.triggers[0].with_error.images == (32 - 4) // 2
    for field in ("id", "rows", "status", "tally", "false_rate"):
        assert getattr(after, field) == getattr(before, field)


@pytest.mark.parametrize(("shown", "passed"), [(2, True), (12, False)])
def test_the_pictures_that_were_shown_cannot_bear_a_proposal_out(confirmed, shown, passed):
    def few(at):
        return at % 5 == 0 and at < 5 * 14

    summarizer = Proposing("gizmo", most_examples=shown)
    pattern = confirmed(sofas(few, few), summarizer)
    assert len(summarizer.evidence.examples) == shown
    assert pattern.commentary.proposals == {"gizmo": passed}


def test_a_proposal_that_picks_out_the_same_errors_is_tied_with_the_trigger(confirmed):
    def kitchen(at):
        return at % 4 == 0

    pattern = confirmed(sofas(kitchen, kitchen), Proposing("gizmo", "busy kitchen"))
    (trigger,) = pattern.triggers
    assert (trigger.name, trigger.tied) == ("kitchen", ["gizmo"])
    assert pattern.trigger_terms == ["kitchen", "gizmo"]
    assert pattern.summary.endswith("The trigger could as well be a gizmo as a kitchen.")


def test_a_proposal_can_explain_what_the_first_trigger_leaves(confirmed):
    pairs = sofas(lambda at: at % 4 == 0 or at % 5 == 0, every_fifth)
    pattern = confirmed(pairs, Proposing("gizmo"))
    assert pattern.named_triggers() == ["kitchen", "gizmo"]
    assert sum(one.share for one in pattern.triggers) == pytest.approx(1, abs=0.02)
