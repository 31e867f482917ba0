"""The errors that `bench symbal` plants in radiology captions."""

import random

import pytest

from capcheck.benchmarks.labels import Labels
from capcheck.benchmarks.symbal.radiology import ScanPlanter
from capcheck.benchmarks.symbal.sets import Photo, Plant, Pool
from capcheck.claims.parsing import parse_caption

HEAD = Photo("a.png", ("A mass.",), frozenset({"mr", "axial", "head"}))


def falsified(error, claim, caption, seed=0):
    planter = ScanPlanter(Pool([HEAD], Labels({}, {}), "test"), 0)
    plant = Plant(error, "head", claim, 1)
    return planter.errors[error].falsify(caption, HEAD, plant, random.Random(seed))


@pytest.mark.parametrize(
    ("error", "claim", "caption", "planted"),
    [
        ("modality", "ct", "An MRI shows a mass.", "A CT shows a mass."),
        ("modality", "ct", "Axial T2-weighted MR image.", "Axial CT image."),
        ("modality", "ct", "MRI shows a T2 hyperintense mass.", None),
        ("modality", "mr", "A mass.", None),
        ("plane", "coronal", "An axial MRI.", "A coronal MRI."),
        ("plane", "coronal", "Axial: an extra-axial mass.", "Coronal: an extra-axial mass."),
        ("plane", "coronal", "Transverse MRI.", None),
        ("organ", "brain", "A mass.", None),
    ],
)
def test_a_false_word_replaces_the_true_one_and_leaves_no_rival(error, claim, caption, planted):
    assert falsified(error, claim, caption) == planted


@pytest.mark.parametrize(
    ("error", "claim", "concept"),
    [
        ("modality", "ct", "CT scan"),
        ("plane", "coronal", "coronal plane"),
        ("organ", *["liver"] * 2),
    ],
)
def test_every_added_wording_makes_the_claim(error, claim, concept):
    captions = {falsified(error, claim, "Cerebellar hemorrhage.", seed) for seed in range(20)}
    assert len(captions) == 3
    for caption in captions:
        assert concept in [one.concept for one in parse_caption(caption).claims], caption
