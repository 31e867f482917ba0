"""A thing that the judge sees only from close up is no finding."""

import io

import numpy as np
import pytest
from PIL import Image

import capcheck
from capcheck.models.chat import Reply
from tests import world

TINY_SOFA = (1, 2, 3)
"""The colour of the one pixel that stands for it."""


def where(image):
    return np.argwhere((np.asarray(image) == TINY_SOFA).all(axis=-1))


class RegionEncoder(world.ToyEncoder):
    """Sees a trace of a tiny sofa, in its own cell of a 4 x 4 grid."""

    def _encode_images(self, pictures):
        for index, whole in super()._encode_images(pictures):
            views = np.repeat(whole, 17, axis=0)
            for y, x in where(pictures[index].load()):
                views[1 + 4 * (y // 8) + x // 8, world.WORDS.index("sofa")] += 0.01
            yield index, views


class ShortSighted(world.ToyChat):
    doubt = 0.05

    def _run(self, requests):
        for index, reply in super()._run(requests):
            if "sofa" in requests[index].prompt and requests[index].choices:
                image = requests[index].pictures[0].load()
                seen = image.size == (16, 16) and len(where(image))
                yes = 0.9 if seen else self.doubt
                reply = Reply("Yes" if seen else "No", (yes, 1 - yes))
            yield index, reply


@pytest.fixture
def audit(tmp_path, monkeypatch, toy_models):
    monkeypatch.setattr("capcheck.models.local_encoder.LocalEncoder", RegionEncoder)
    monkeypatch.setattr("capcheck.models.local_chat.LocalChat", ShortSighted)
    return lambda pairs, **options: capcheck.audit(
        pairs, tmp_path / "run", thumbnails=False, summarizer="template", **options
    )


def sofa_pairs(true, share=0.25):
    """Some captions name a sofa. A true one lies in any of the grid's cells."""
    pairs, claimed = world.make_pairs(claim="sofa", trigger=None, strength=share)
    for number, index in enumerate(sorted(claimed) if true else []):
        image, file = Image.open(io.BytesIO(pairs[index][0])), io.BytesIO()
        image.putpixel((number % 4 * 10 + 1, number // 4 % 4 * 10 + 1), TINY_SOFA)
        image.save(file, "PNG")
        pairs[index] = file.getvalue(), pairs[index][1]
    return pairs


def test_a_close_up_clears_a_true_claim_about_a_small_thing(audit):
    run = audit(sofa_pairs(true=True))
    (pattern,) = run.patterns
    assert (pattern.claim, pattern.status, pattern.tally.no) == ("sofa", "dismissed", 0)
    seen = run.answers.filter(purpose="close-up")["sample_id"]
    claims = run.claims.filter(concept="sofa").join(seen.to_frame(), on="sample_id")
    assert claims["judge"].to_list() == [pytest.approx(0.9)] * pattern.tally.yes


def test_a_false_claim_is_confirmed_after_a_close_up_of_each_no(audit):
    run = audit(sofa_pairs(true=False))
    (pattern,) = run.confirmed
    assert len(run.answers.filter(purpose="close-up", pattern=pattern.id)) == pattern.tally.no == 20


def test_a_no_beyond_doubt_needs_no_close_up(audit, monkeypatch):
    monkeypatch.setattr(ShortSighted, "doubt", 0.001)
    run = audit(sofa_pairs(true=False))
    assert run.confirmed and "close-up" not in run.answers["purpose"]


@pytest.mark.parametrize(
    ("runtime", "doubt", "status", "close_ups"),
    [
        ("cpu-int8", 0.3, "suspected", False),
        ("cpu-float", 0.3, "confirmed", True),
        ("cpu-int8", 0.015, "confirmed", True),
        ("cuda", 0.015, "confirmed", False),
    ],
)
def test_the_default_judge_is_read_on_its_runtimes_scale(
    audit, monkeypatch, runtime, doubt, status, close_ups
):
    def judge(spec, cache):
        model = ShortSighted(spec, cache)
        model.doubt, model.info.runtime = doubt, runtime
        return model

    monkeypatch.setattr("capcheck.models.local_chat.LocalChat", judge)
    run = audit(sofa_pairs(true=False))
    assert [pattern.status for pattern in run.patterns] == [status]
    assert ("close-up" in run.answers["purpose"]) == close_ups


def test_a_claim_too_common_to_be_of_small_things_needs_no_close_up(audit):
    run = audit(sofa_pairs(true=False, share=0.6))
    assert run.confirmed and "close-up" not in run.answers["purpose"]


def test_an_encoder_without_regions_gives_no_close_ups(audit, monkeypatch):
    monkeypatch.setattr("capcheck.models.local_encoder.LocalEncoder", world.ToyEncoder)
    run = audit(sofa_pairs(true=False))
    assert run.confirmed and "close-up" not in run.answers["purpose"]


@pytest.mark.parametrize("budget", [9, 22, 37])
def test_close_ups_count_against_the_budget(audit, budget):
    run = audit(sofa_pairs(true=False), judge_budget=budget, row_budget=0)
    assert "close-up" in run.answers["purpose"]
    assert 0 < world.calls["replies"] <= budget
    assert len(run.answers.filter(purpose="close-up")) == run.patterns[0].tally.no
