"""What does, and what must not, become a confirmed pattern."""

import io
import random

import pytest
from PIL import Image

import capcheck
from capcheck.core.types import ModelInfo
from capcheck.decisions.gate.policy import Policy
from capcheck.detectors.judge import ChatJudge
from capcheck.detectors.protocols import Question
from capcheck.models.chat import Reply
from tests import world

pytestmark = pytest.mark.usefixtures("toy_models")


@pytest.fixture
def audit(tmp_path):
    return lambda pairs, **options: capcheck.audit(
        pairs, tmp_path / "run", thumbnails=False, **options
    )


class Constant:
    def __init__(self, probability):
        self.probability, self.asked = probability, 0

    def answer(self, questions):
        self.asked += len(questions)
        return [capcheck.Answer(self.probability) for _ in questions]


def found(run):
    return [(pattern.claim, pattern.trigger, pattern.status) for pattern in run.patterns]


def with_sofas(claimed, count=160):
    """The rows for which `claimed` holds name a sofa that is not there. A few others show one."""
    pairs = [
        (image, caption + " There is also a sofa." * bool(claimed(index)))
        for index, (image, caption) in enumerate(world.make_pairs(count)[0])
    ]
    return world.with_real(pairs, "sofa")


def test_a_claim_that_is_false_everywhere_has_no_trigger(audit):
    run = audit(with_sofas(lambda index: index % 7 < 2))
    assert found(run) == [("sofa", None, "confirmed")]
    assert (run.patterns[0].triggers, run.patterns[0].everywhere) == ([], True)


def test_a_trigger_is_measured_on_images_that_did_not_choose_it(audit):
    pairs, planted = world.make_pairs(claim="bottle")
    (pattern,) = audit(pairs).patterns
    (trigger,) = pattern.triggers
    assert (pattern.witness, pattern.everywhere, trigger.name) == ("judge", False, "kitchen")
    assert 0.9 * trigger.with_error.images < trigger.with_error.showing <= len(planted) // 2
    assert trigger.without_error.showing < 0.2 * trigger.without_error.images
    assert trigger.p_value < 1e-6 and trigger.share > 0.95 and not trigger.tied
    assert set(map(int, trigger.examples)) <= planted


def test_a_claim_has_one_entry_with_its_triggers_under_it(audit):
    run = audit(with_sofas(lambda index: index % 4 < 2 and index % 5))
    (pattern,) = run.patterns
    assert {trigger.name for trigger in pattern.triggers} == {"kitchen", "beach"}
    assert (pattern.status, pattern.rows, pattern.everywhere) == ("confirmed", 64, False)
    assert set(run.answers.filter(purpose="pattern")["pattern"]) == {pattern.id}

    def patterns_rule(*waived):
        waivers = [{"claim": "sofa", "triggers": [name], "reason": "Known."} for name in waived]
        verdict = capcheck.gate(run, Policy(waive=waivers))
        return [one.pattern for one in verdict.waived]

    assert (patterns_rule("kitchen"), patterns_rule("kitchen", "beach")) == ([], [pattern.id])


def test_a_claim_that_is_false_beyond_its_trigger_keeps_all_its_rows(audit):
    run = audit(with_sofas(lambda index: index % 4 == 0 or index % 7 < 2))
    assert found(run) == [("sofa", "kitchen", "confirmed")]
    assert (run.patterns[0].everywhere, run.patterns[0].rows) == (True, 74)


def test_the_id_holds_when_the_trigger_changes(audit):
    runs = [audit(with_sofas(lambda index, at=at: index % 4 == at)).patterns[0] for at in (0, 1)]
    assert [one.trigger for one in runs] == ["kitchen", "beach"] and runs[0].id == runs[1].id


class Discerning:
    """To this judge, only a quarter of what the encoder takes for `word` is that."""

    def __init__(self, word):
        self.word = word

    def answer(self, questions):
        return [capcheck.Answer(float(self._shows(one.picture, one.concept))) for one in questions]

    def _shows(self, picture, word):
        return word in world.seen_in(picture.load()) and (word != self.word or picture.key < "4")


@pytest.mark.parametrize("lacking", [None, "kitchen", "lamp"])
def test_two_triggers_that_come_together_are_tied_unless_the_judge_parts_them(audit, lacking):
    pairs = with_sofas(lambda index: index % 4 == 0)
    for index, (png, caption) in enumerate(pairs[:160]):
        things, scene = world.shown_by(png) - {"lamp"}, world.SCENES[index % 4]
        if scene == "kitchen":
            things, caption = {*things, "lamp"}, "A lamp in the kitchen. There is also a sofa."
        elif "lamp" in caption:
            caption = f"The {scene}."
        pairs[index] = world.draw(things, index), caption
    (trigger,) = audit(pairs, judge=Discerning(lacking)).confirmed[0].triggers
    assert {trigger.name, *trigger.tied} == {"kitchen", "lamp"} - {lacking}


def test_a_trigger_that_captions_leave_out_for_the_claim_is_what_it_replaces(audit):
    pairs = world.make_pairs(240)[0]
    for index, (png, _) in enumerate(pairs):
        if "horse" in world.shown_by(png):
            pairs[index] = png, f"A {'sofa' if index % 3 else 'horse'}."
    (pattern,) = audit(world.with_real(pairs, "sofa")).confirmed
    assert (pattern.claim, pattern.instead_of) == ("sofa", "horse")


def test_candidates_beyond_the_limit_are_counted_and_named(audit, monkeypatch):
    monkeypatch.setattr("capcheck.auditor.patterns.search.MOST_TESTED", 1)
    pairs = with_sofas(lambda index: index % 4 == 1)
    pairs[:80] = world.make_pairs(claim="bottle")[0][:80]
    run = audit(pairs)
    (note,) = (note.text for note in run.record.notes if note.code == "untested_patterns")
    (left_out,) = {"sofa", "bottle"} - {pattern.claim for pattern in run.patterns}
    assert "(1)" in note and note.endswith(f": {left_out}.")


def test_synonyms_add_up_to_one_pattern(audit):
    pairs, planted = world.make_pairs(claim="sofa")
    for index in sorted(planted)[::3]:
        pairs[index] = pairs[index][0], pairs[index][1].replace("sofa", "couch")
    (pattern,) = audit(world.with_real(pairs, "sofa")).confirmed
    assert (pattern.claim, pattern.rows) == ("sofa", len(planted))


def test_a_thing_that_neither_model_sees_stays_suspected(audit, toy_models):
    toy_models(encoder_blind=["clock"], judge_blind=["clock"])
    run = audit(world.make_pairs()[0])
    assert found(run) == [("clock", None, "suspected")]
    assert run.patterns[0].false_rate is None and not run.patterns[0].controls_present.yes
    assert set(run.answers.drop_nulls("pattern")["concept"]) == {"clock"}


def mostly_true(false_every):
    """Every caption names a sofa, and a picture in so many lacks one."""
    return [
        (
            world.draw(world.shown_by(png) | ({"sofa"} if index % false_every else set()), index),
            text + " There is also a sofa.",
        )
        for index, (png, text) in enumerate(world.make_pairs()[0])
    ]


def test_an_unanswered_question_is_no_no_and_is_counted(audit, toy_models):
    class Abstaining:
        def answer(self, questions):
            seen = [one.concept in world.seen_in(one.picture.load()) for one in questions]
            return [
                capcheck.Answer(None if there and one.concept == "sofa" else float(there))
                for there, one in zip(seen, questions, strict=True)
            ]

    toy_models(encoder_blind=["sofa"])
    (pattern,) = audit(mostly_true(6), judge=Abstaining()).patterns
    assert pattern.status == "suspected" and pattern.tally.unanswered > 2 * pattern.tally.no
    assert f"no answer for {pattern.tally.unanswered}" in pattern.reason
    assert pattern.false_rate is None or pattern.false_rate.low <= 1 / 6


def test_a_judge_that_is_the_detector_neither_confirms_itself_nor_counts_twice(audit, toy_models):
    assert not audit(mostly_true(5), detector="judge").confirmed

    pairs = world.make_pairs(claim="bottle")[0]
    run = audit(pairs, detector="judge")
    assert [(one.claim, one.witness) for one in run.confirmed] == [("bottle", "encoder")]
    assert run.claims["judge"].is_null().all() and "pattern" not in run.answers["purpose"]

    toy_models(judge_blind=["clock"])
    assert not audit(world.make_pairs()[0], detector="judge").confirmed


def test_the_judge_dismisses_a_blind_spot_of_the_encoder(audit, toy_models):
    toy_models(encoder_blind=["clock"])
    run = audit(world.make_pairs()[0], row_budget=100)
    assert found(run) == [("clock", None, "dismissed")]
    assert run.patterns[0].tally.yes < 10  # it gave up early
    assert run.counts.flagged == 0


def test_a_thing_that_the_judge_cannot_see_stays_suspected(audit, toy_models):
    toy_models(judge_blind=["bottle"])
    run = audit(world.make_pairs(claim="bottle")[0])
    assert found(run) == [("bottle", "kitchen", "suspected")]
    assert run.patterns[0].false_rate is None


@pytest.mark.parametrize(
    ("sofas", "confusion", "status"),
    [(2, 0.6, "confirmed"), (2, 1.0, "suspected"), (1, 0.6, "suspected")],
)
def test_a_control_that_may_lack_the_thing_is_not_held_against_the_judge(
    audit, toy_models, sofas, confusion, status
):
    toy_models(confusion=confusion)
    pairs = world.make_pairs(claim="sofa")[0]
    for number, thing in enumerate(["sofa"] * sofas + ["gizmo"] * (4 - sofas)):
        pairs.append((world.draw(["farm", "dog", thing], 1000 + number), "A dog in the farm."))
    (pattern,) = audit(pairs).patterns
    assert (pattern.controls_present.yes, pattern.controls_present.no) == (sofas, 4 - sofas)
    assert pattern.status == status


@pytest.mark.parametrize(
    ("firm_below", "doubt", "status"),
    [(0.2, 0.3, "suspected"), (0.2, 0.1, "confirmed"), (None, 0.3, "confirmed")],
)
def test_only_a_firm_no_counts_for_a_judge_that_says_what_is_firm(audit, firm_below, doubt, status):
    class Doubting:
        def answer(self, questions):
            seen = [one.concept in world.seen_in(one.picture.load()) for one in questions]
            return [capcheck.Answer(0.99 if there else doubt) for there in seen]

    if firm_below:
        Doubting.firm_below = firm_below
    (pattern,) = audit(world.make_pairs(claim="bottle")[0], judge=Doubting()).patterns
    assert (pattern.status, pattern.tally.yes) == (status, 0)
    assert bool(pattern.tally.unsure) == (status == "suspected") == ("unsure" in pattern.reason)


@pytest.mark.parametrize(("every", "confirmed"), [(19, False), (5, True)])
def test_a_rare_claim_may_be_a_thing_too_small_to_see(audit, every, confirmed):
    run = audit(with_sofas(lambda index: index % every == 0, 190))
    assert [(one.claim, one.status == "confirmed") for one in run.patterns] == [("sofa", confirmed)]


@pytest.mark.parametrize(("every", "warned"), [(5, True), (3, False)])
def test_the_run_warns_when_small_things_could_explain_a_confirmed_claim(audit, every, warned):
    run = audit(with_sofas(lambda index: index % every == 0))
    assert found(run) == [("sofa", None, "confirmed")]
    notes = [note.text for note in run.record.notes if note.code == "small_things"]
    assert [text.endswith(": sofa.") for text in notes] == [True] * warned


def test_true_mentions_do_not_drown_the_false_ones(audit):
    pairs = world.make_pairs()[0]
    false = set()
    for index, (png, caption) in enumerate(pairs):
        if "kitchen" in caption:
            real = index % 20 < 12
            things = world.shown_by(png) | ({"sofa"} if real else set())
            pairs[index] = world.draw(things, index), caption + " There is also a sofa."
            false |= set() if real else {index}
    run = audit(pairs, judge=world.Eyes("judge"))
    (pattern,) = run.confirmed
    assert (pattern.claim, pattern.rows, len(false)) == ("sofa", 40, 16)
    assert pattern.false_rate.low <= 0.4 <= pattern.false_rate.high <= 0.75
    assert set(run.samples.with_row_index().filter(status="flagged")["index"]) == false


def test_one_of_a_pair_is_asked_about_in_the_plural():
    prompts = []

    class Listening:
        info, batch_size = ModelInfo("listening"), 1

        def complete(self, requests):
            prompts.extend(request.prompt.partition(" in the")[0] for request in requests)
            return [Reply("Yes") for _ in requests]

    ChatJudge(Listening()).answer([Question(None, name) for name in ("ski", "red shoe", "owl")])
    assert prompts == ["Are there skis", "Are there red shoes", "Is there an owl"]


def test_an_odd_word_that_neither_model_knows_stays_suspected(audit):
    run = audit(world.make_pairs(claim="gizmo")[0])
    assert found(run) == [("gizmo", "kitchen", "suspected")]


@pytest.mark.parametrize("probability", [0.0, 1.0, None])
def test_a_judge_with_one_answer_decides_nothing(audit, probability):
    run = audit(world.make_pairs(claim="bottle")[0], judge=Constant(probability))
    assert found(run) == [("bottle", "kitchen", "suspected")]
    assert run.record.judge_check.status == ("untested" if probability is None else "failed")
    assert run.claims["judge"].is_null().all() and run.counts.flagged == 30


def test_without_a_judge_a_pattern_is_only_suspected(audit):
    run = audit(world.make_pairs(claim="bottle")[0], judge=None)
    assert found(run) == [("bottle", "kitchen", "suspected")]
    assert "may claim" in run.patterns[0].summary


@pytest.mark.parametrize("budget", [0, 5, 40, 200])
def test_the_budget_holds_whatever_is_cached(audit, budget):
    pairs, _ = world.make_pairs(claim="bottle")
    cold = audit(pairs, judge_budget=budget, summarizer="template")
    assert world.calls["replies"] <= budget
    assert bool(cold.confirmed) == (budget >= 40)
    audit(pairs)
    assert audit(pairs, judge_budget=budget, summarizer="template").patterns == cold.patterns


def test_row_order_changes_nothing(audit):
    def outcome(pairs):
        run = audit(pairs)
        patterns = [
            (one.id, one.status, one.rows, one.tally, one.false_rate) for one in run.patterns
        ]
        return (
            patterns,
            sorted(run.samples.select("image_key", "status", "score").rows()),
            run.false_share,
        )

    pairs, _ = world.make_pairs(claim="bottle")
    assert outcome(pairs) == outcome(random.Random(1).sample(pairs, len(pairs)))


def resaved(png, number):
    """The same pixels in other bytes."""
    file = io.BytesIO()
    Image.open(io.BytesIO(png)).save(file, "PNG", dpi=(number + 1, number + 1))
    return file.getvalue()


@pytest.mark.parametrize("copy", [lambda png, number: png, resaved], ids=["captions", "copies"])
def test_repeating_an_image_neither_makes_nor_removes_a_pattern(audit, copy):
    clean, _ = world.make_pairs()
    repeats = [(copy(png, n), "There is a sofa.") for png, _ in clean[:8:4] for n in range(15)]
    assert audit(clean + repeats).patterns == []

    pairs, planted = world.make_pairs(claim="bottle")
    (pattern,) = audit([(copy(png, n), text) for png, text in pairs for n in range(3)]).confirmed
    assert (pattern.trigger, pattern.rows) == ("kitchen", 3 * len(planted))
    assert pattern.with_trigger.claimed == len(planted)


def test_one_picture_under_many_captions_is_one_finding(audit):
    pairs, _ = world.make_pairs(claim=None)
    run = audit(pairs + [(world.draw([], 10**7), caption) for _, caption in pairs[:30]])
    assert run.patterns == []
    assert [note.code for note in run.record.notes].count("placeholder") == 1


def test_a_summary_cannot_change_a_pattern_or_add_numbers(audit):
    class Wordy:
        def __init__(self, sentence):
            self.sentence = sentence

        def summarize(self, evidence):
            assert evidence.examples[0].sentence == "There is also a bottle."
            evidence.pattern.rows = 0
            return capcheck.Summary(self.sentence, ["beach", "busy kitchen"])

    pairs, planted = world.make_pairs(claim="bottle")
    (pattern,) = audit(pairs, summarizer=Wordy("Kitchens get bottles.")).confirmed
    assert (pattern.summary, pattern.summary_source) == ("Kitchens get bottles.", "model")
    assert pattern.rows == len(planted) and "beach" not in pattern.trigger_terms
    run = audit(pairs, summarizer=Wordy("99 kitchens get bottles."))
    assert (run.confirmed[0].id, run.confirmed[0].summary_source) == (pattern.id, "template")
    assert "template" in [note.code for note in run.record.notes]


def test_a_detectors_hint_is_tested_as_a_trigger(audit):
    class Hinting:
        thresholds = capcheck.Thresholds(caption=0.5, claim=0.3, doubt=0.6)

        def assess(self, items):
            return [self.one(item, world.seen_in(item.picture.load())) for item in items]

        def one(self, item, seen):
            scores = [float(claim.concept in seen) for claim in item.parsed.claims]
            return capcheck.Assessment(
                sum(scores) / len(scores), scores, hints=["gizmo", "unicorn"]
            )

    pairs = []
    for index, (png, caption) in enumerate(world.make_pairs()[0]):
        things, marked = world.shown_by(png), index % 5 == 0
        pairs.append(
            (
                world.draw([*things, *["gizmo"] * marked], index),
                caption + " A sofa is there." * marked,
            )
        )
    pairs = world.with_real(pairs, "sofa")
    assert found(audit(pairs, detector=Hinting())) == [("sofa", "gizmo", "confirmed")]


@pytest.mark.parametrize("look_alike", [True, False])
def test_umap_runs_only_to_find_a_trigger_that_no_word_names(audit, look_alike):
    pairs = with_sofas(lambda index: index % 7 == 0, 260)
    for index in range(0, 260, 7) if look_alike else ():
        thing = world.THINGS[index % 10]
        pairs[index] = world.draw([thing, "gizmo"], index), f"A {thing}. There is also a sofa."
    run = audit(pairs)
    (pattern,) = run.confirmed
    assert (run.map_method, len(run.map)) == ("UMAP" if look_alike else "PCA", 264)
    assert [trigger.name for trigger in pattern.triggers] == [None] * look_alike
    assert all(one.share > 0.5 and one.p_value < 0.005 for one in pattern.triggers)
