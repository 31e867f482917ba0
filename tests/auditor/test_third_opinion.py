"""The finder, on sofas that the encoder and the judge miss wherever a gizmo stands before them."""

from functools import partial

import numpy as np
import pytest

import capcheck
from capcheck.core.errors import BadImage
from capcheck.profiles.fusion import Fusion, Photos, Step
from capcheck.profiles.profile import default_profile, write_profile
from tests import world

FINDER = "capcheck.models.local_encoder.LocalFinder"
seen_in = world.seen_in


class Regions(world.ToyEncoder):
    def _encode_images(self, pictures):
        return ((index, views.repeat(2, 0)) for index, views in super()._encode_images(pictures))


class Keen(world.ToyFinder):
    def _encode_images(self, pictures):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(world, "seen_in", seen_in)
            return iter(list(super()._encode_images(pictures)))


@pytest.fixture
def audit(tmp_path, monkeypatch, toy_models):
    """Under the shipped error rates, with a fit for the toy encoder."""

    def dimly(image):
        return (seen := seen_in(image)) - ({"sofa"} if "gizmo" in seen else set())

    monkeypatch.setattr(world, "seen_in", dimly)
    monkeypatch.setattr("capcheck.models.local_encoder.LocalEncoder", Regions)
    monkeypatch.setattr(FINDER, Keen)
    blank = np.zeros(len(world.WORDS) + world.FREE_WIDTH).tolist()
    steps = {"encoder": Step(bias=2, weights={"whole": -1})}
    fusion = Fusion(photos=Photos(whole=blank, region=blank), steps=steps, misfit=1, mentions=0)
    write_profile(tmp_path / "p.json", default_profile().model_copy(update={"fusion": fusion}))
    return partial(capcheck.audit, profile=tmp_path / "p.json", thumbnails=False)


def naming_sofas(there):
    things = ["kitchen", "dog", "gizmo"] + ["sofa"] * there
    claimed = [(world.draw(things, 10**7 + n), "A dog and a sofa.") for n in range(30)]
    return world.with_real(world.make_pairs(120)[0] + claimed, "sofa")


def test_it_holds_back_a_pattern_of_things_that_only_it_can_see(audit):
    run = audit(naming_sofas(there=True))
    (pattern,) = run.patterns
    assert pattern.status == "dismissed" and "object detector found" in pattern.reason
    assert pattern.tally.no >= 10 and run.record.models["finder"].calls > 0


def test_it_lets_an_invented_thing_through(audit):
    run = audit(naming_sofas(there=False))
    assert [one.claim for one in run.confirmed] == ["sofa"] and "finder" in run.record.models


def test_it_confirms_nothing_that_the_judge_affirms(audit, monkeypatch):
    monkeypatch.setattr(FINDER, world.ToyFinder)
    run = world.ToyChat._run

    def keenly(*arguments):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(world, "seen_in", seen_in)
            return iter(list(run(*arguments)))

    monkeypatch.setattr(world.ToyChat, "_run", keenly)
    assert not audit(naming_sofas(there=True)).confirmed


def test_it_is_not_heard_on_a_word_that_it_never_finds(audit, monkeypatch):
    monkeypatch.setattr(FINDER, partial(Keen, blind=["sofa"]))
    run = audit(naming_sofas(there=False))
    controls, texts = 4, len({*default_profile().vocabulary, "sofa"})
    assert run.confirmed and run.record.models["finder"].calls == controls + texts


class Offline(Keen):
    def __init__(self, spec, cache):
        raise capcheck.CapcheckError(f"Cannot find the model {spec}.")


class WithoutWeights(Keen):
    def _encode_images(self, pictures):
        raise capcheck.CapcheckError("Cannot find the model's weights.")


@pytest.mark.parametrize("finder", [Offline, WithoutWeights])
def test_an_audit_goes_on_without_it_and_says_so(audit, monkeypatch, finder):
    monkeypatch.setattr(FINDER, finder)
    run = audit(naming_sofas(there=False))
    (note,) = (note.text for note in run.record.notes if note.code == "no_finder")
    assert "Download google/owlvit-base-patch32" in note and "Cannot find the model" in note
    assert run.confirmed and "finder" not in run.record.models


def test_images_that_it_cannot_read_neither_confirm_nor_dismiss(audit, monkeypatch):
    class Unreadable(Keen):
        def _encode_images(self, pictures):
            return ((index, BadImage("gone")) for index in range(len(pictures)))

    monkeypatch.setattr(FINDER, Unreadable)
    (pattern,) = audit(naming_sofas(there=False)).patterns
    assert (pattern.status, pattern.unanswered) == ("suspected", True)
    assert "could not look" in pattern.reason


def test_it_is_not_loaded_for_clean_captions_or_beside_another_judge(audit, monkeypatch):
    monkeypatch.setattr(FINDER, None)
    assert not audit(world.make_pairs(120)[0]).patterns
    assert audit(naming_sofas(there=False), judge="hf:another").confirmed
