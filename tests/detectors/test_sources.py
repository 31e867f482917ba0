"""The contract of every source of things, and of the adapters for users' own objects."""

import math
from dataclasses import replace

import pytest

import capcheck
from capcheck.claims.parsing import parse_caption
from capcheck.core.types import Claim
from capcheck.datasets.images import picture_of
from capcheck.detectors.adapters import DetectorSource, JudgeSource
from capcheck.detectors.judge import ChatJudge
from capcheck.detectors.lettering import LetteringSource
from capcheck.detectors.protocols import Item
from capcheck.detectors.registry import DETECTORS, SECOND_LOOKS
from capcheck.detectors.source import Cost, Toolkit
from capcheck.models.cache import Cache
from capcheck.profiles.profile import default_profile
from tests import world


class Own:
    """A user's detector and judge, which fail on any kind that was never released."""

    def assess(self, items):
        return [
            capcheck.Assessment(1, [self.sees(item.picture, c) for c in item.parsed.claims])
            for item in items
        ]

    def answer(self, questions):
        return [capcheck.Answer(self.sees(one.picture, one)) for one in questions]

    def sees(self, picture, claim):
        assert claim.kind != "unheard of"
        return float(claim.concept in world.seen_in(picture.load()))


SOURCES = {
    **DETECTORS,
    **{make.name: make for make in SECOND_LOOKS if make is not LetteringSource},
    "second opinion": lambda tools: JudgeSource(tools.judge, tools.profile),
    "own detector": lambda tools: DetectorSource(Own()),
    "own judge": lambda tools: JudgeSource(Own(), tools.profile),
    "own judge as detector": lambda tools: DETECTORS["judge"](replace(tools, judge=Own())),
}


@pytest.fixture(params=SOURCES)
def source(request, monkeypatch):
    # A toy picture lists its things in its first row of pixels, which a crop would scramble.
    monkeypatch.setattr("capcheck.detectors.tiles.crop", lambda picture, *where: picture)
    with Cache() as cache:
        encoder, chat = world.ToyEncoder("hf:toy", cache), world.ToyChat("hf:toy", cache)
        yield SOURCES[request.param](Toolkit(default_profile(), encoder, ChatJudge(chat)))


def item(things, caption):
    parsed = parse_caption(caption)
    claims = (*parsed.claims, Claim("A", 0, 1, "lamp", "unheard of"))
    reference = " ".join(f"There is a {thing}." for thing in things)
    return Item(picture_of(world.draw(things)), caption, replace(parsed, claims=claims), reference)


ITEMS = [item(["dog", "farm"], "A dog and a sofa."), item(["cat", "beach"], "A cat and a boat.")]


def test_it_observes_only_its_kinds_and_each_measure_once(source):
    seen = list(source.observe(ITEMS))
    assert isinstance(source.cost, Cost) and source.name and source.identity
    assert len({one[:3] for one in seen}) == len(seen)
    assert all(one.value is None or math.isfinite(one.value) for one in seen)
    assert {(one.item, one.claim) for one in seen if one.claim is not None} == {
        (index, number) for index in (0, 1) for number in (0, 1)
    }


def test_a_true_claim_measures_higher_than_a_false_one(source):
    seen = [one for one in source.observe(ITEMS) if one.claim is not None]
    values = {(one.item, one.claim): one.value for one in seen if one.measure == seen[0].measure}
    assert min(values[0, 0], values[1, 0]) > max(values[0, 1], values[1, 1])


def test_an_observation_does_not_depend_on_the_rest_of_the_batch(source):
    together = [one._replace(item=0) for one in source.observe(ITEMS) if one.item == 1]
    alone = list(source.observe(ITEMS[1:]))
    assert [one[:3] for one in together] == [one[:3] for one in alone]
    assert [one.value for one in together] == pytest.approx([one.value for one in alone], abs=1e-3)
    assert not list(source.observe([]))
