"""What does, and what must not, become a confirmed pattern."""

import io
import random

import polars as pl
import pytest
from PIL import Image

import capcheck
from capcheck.core.types import ModelInfo
from capcheck.detectors.judge import ChatJudge
from capcheck.detectors.protocols import Question
from capcheck.profiles.profile import default_profile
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


def test_a_claim_that_is_false_everywhere_has_no_trigger(audit):
    pairs, _ = world.make_pairs(claim="sofa", trigger=None, strength=0.3)
    assert found(audit(pairs)) == [("sofa", None, "confirmed")]


def test_two_triggers_of_one_claim_are_two_patterns(audit):
    pairs = [
        (image, caption + (" There is also a sofa." if index % 4 < 2 and index % 5 else ""))
        for index, (image, caption) in enumerate(world.make_pairs(190)[0])
    ]
    assert {pattern.trigger for pattern in audit(pairs).confirmed} == {"kitchen", "beach"}


def test_a_claim_comes_first_with_its_trigger_and_then_without(audit):
    pairs = [
        (image, caption + " There is also a sofa." * (index % 4 == 0 or index % 7 < 3))
        for index, (image, caption) in enumerate(world.make_pairs(190)[0])
    ]
    assert found(audit(pairs)) == [("sofa", "kitchen", "confirmed"), ("sofa", None, "confirmed")]


def test_answers_name_only_patterns_that_the_run_lists(audit, tmp_path):
    pairs = [
        (image, caption + " There is also a sofa." * (index % 4 == 0 or index % 7 < 2))
        for index, (image, caption) in enumerate(world.make_pairs(190)[0])
    ]
    (pattern,) = audit(pairs).patterns
    answers = pl.read_parquet(tmp_path / "run/answers.parquet").filter(purpose="pattern")
    assert set(answers["pattern"]) == {pattern.id, None}


def test_synonyms_add_up_to_one_pattern(audit):
    pairs, planted = world.make_pairs(claim="sofa")
    for index in sorted(planted)[::3]:
        pairs[index] = pairs[index][0], pairs[index][1].replace("sofa", "couch")
    (pattern,) = audit(pairs).confirmed
    assert (pattern.claim, pattern.rows) == ("sofa", len(planted))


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


@pytest.mark.parametrize(("every", "status"), [(19, "suspected"), (5, "confirmed")])
def test_a_rare_claim_may_be_a_thing_too_small_to_see(audit, monkeypatch, every, status):
    monkeypatch.setitem(vars(default_profile().judge), "hidden_anywhere", 0.05)  # few images
    pairs = [
        (image, caption + " There is also a sofa." * (index % every == 0))
        for index, (image, caption) in enumerate(world.make_pairs(196)[0])
    ]
    assert found(audit(pairs)) == [("sofa", None, status)]


@pytest.mark.parametrize(("every", "warned"), [(9, True), (3, False)])
def test_the_run_warns_when_small_things_could_explain_a_confirmed_claim(audit, every, warned):
    pairs = [
        (image, caption + " There is also a sofa." * (index % every == 0))
        for index, (image, caption) in enumerate(world.make_pairs(196)[0])
    ]
    run = audit(pairs)
    assert found(run) == [("sofa", None, "confirmed")]
    notes = [note.text for note in run.record.notes if note.code == "small_things"]
    assert [text.endswith(": sofa.") for text in notes] == [True] * warned


def test_a_candidate_is_given_up_when_its_last_draws_could_not_confirm_it(audit):
    class EveryOther:
        asked = 0

        def answer(self, questions):
            return [capcheck.Answer(self.look(question)) for question in questions]

        def look(self, question):
            if question.concept != "sofa":
                return float(question.concept in world.seen_in(question.picture.load()))
            self.asked += 1
            return (self.asked - 1) % 2

    pairs, planted = world.make_pairs(claim="sofa", strength=0.4)
    (pattern,) = audit(pairs, judge=EveryOther()).patterns
    assert (pattern.status, pattern.tally.no, pattern.tally.yes) == ("suspected", 4, 4)
    assert len(planted) > 12 and "too few to be sure" in pattern.reason


def test_true_mentions_do_not_drown_the_false_ones(audit):
    pairs = world.make_pairs()[0]
    false = set()
    for index, (png, caption) in enumerate(pairs):
        if "kitchen" in caption:
            real = index % 20 < 12
            things = world.shown_by(png) | ({"sofa"} if real else set())
            pairs[index] = world.draw(things, index), caption + " There is also a sofa."
            false |= set() if real else {index}
    run = audit(pairs)
    (pattern,) = run.confirmed
    assert (pattern.claim, pattern.rows, pattern.tally.no, len(false)) == ("sofa", 40, 16, 16)
    assert pattern.false_rate.low <= 0.4 <= pattern.false_rate.high <= 0.5
    assert set(run.samples.with_row_index().filter(status="flagged")["index"]) == false


def test_one_of_a_pair_is_asked_about_in_the_plural():
    prompts = []

    class Listening:
        info, batch_size = ModelInfo("listening"), 1

        def complete(self, requests):
            prompts.extend(request.prompt.partition(" in the")[0] for request in requests)
            return []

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
    assert found(audit(pairs, detector=Hinting())) == [("sofa", "gizmo", "confirmed")]


def test_umap_lays_out_a_larger_set_with_like_images_together(audit):
    pairs, _ = world.make_pairs(260, claim="bottle")
    run = audit(pairs)
    assert found(run) == [("bottle", "kitchen", "confirmed")]
    points = run.map.join(run.samples, left_on="sample_id", right_on="id")
    points = points.select("x", "y", scene=pl.col("caption").str.extract(r"in the (\w+)"))
    apart = (pl.col("x") - pl.col("x_right")) ** 2 + (pl.col("y") - pl.col("y_right")) ** 2
    near = points.join(points, how="cross").filter(apart > 0).bottom_k(1000, by=apart)
    assert len(points) == 260 and (near["scene"] == near["scene_right"]).mean() > 0.5
