"""Mending and cutting together, and what neither may take."""

import pytest

from capcheck.claims.extraction import RuleExtractor, read_captions
from capcheck.claims.repair.cleaning import Cleaner
from capcheck.claims.repair.mentions import Mention


def clean(caption, false="bottle", ignore=(), keep_tags=0):
    (read,) = read_captions([caption], RuleExtractor(ignore))
    mentions = [
        Mention(read.offset + c.start, read.offset + c.end, c.kind, c.concept, c.concept == false)
        for c in read.parsed.claims
    ]
    cleaner = Cleaner(ignore, keep_tags)
    return cleaner.clean(caption, read.parsed.style, bool(read.defects), [mentions])


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ('{"caption": "A dog sleeps on a bed. There is a bottle."}', "A dog sleeps on a bed."),
        ("<think>A bottle?</think>A dog, a bottle and a cat sleep.</s>", "A dog and a cat sleep."),
        ("A dog sleeps on a bed. There is a bottle. Behind it is a", "A dog sleeps on a bed."),
        ("A dog by a caf\u00c3\u00a9, with a bottle nearby.", "A dog by a caf\u00e9."),
        ("Sure! Here is a caption: A bottle stands there.", None),
        ("I'm sorry, I cannot describe this image.", None),
        ("<image>\nThere is a bottle. A dog sleeps on a bed.", "<image>\nA dog sleeps on a bed."),
        ("<image> A bottle and a dog are on a bed.", "<image> A dog is on a bed."),
        ("A dog sleeps on a bed. There is a bottle.\n<image>", "A dog sleeps on a bed.\n<image>"),
        ("A dog is on a bed. <image> There is a bottle.", "A dog is on a bed. <image>"),
        (
            "A dog is here. <image> There is a bottle. A cat is here.",
            "A dog is here. <image> A cat is here.",
        ),
        (
            "<image>Sure! A dog sleeps on a bed. There is a bottle.<|endofchunk|>",
            "<image>A dog sleeps on a bed.<|endofchunk|>",
        ),
        ("<image> bottle, dog, sofa, lamp", "<image> dog, sofa, lamp"),
        ("<image>\nA dog sleeps on a bed. ", "<image>\nA dog sleeps on a bed. "),
    ],
)
def test_a_caption_is_mended_then_cut_and_keeps_its_markers(caption, expected):
    result = clean(caption)
    assert (result and result.caption) == expected


def test_the_edits_name_what_the_mending_took():
    result = clean(
        "<image>\n<think>Hm, a dog.</think>A dog by a caf\u00c3\u00a9. There is a bottle."
    )
    assert [(edit.part, edit.removed, edit.inserted) for edit in result.edits] == [
        ("mend", "<think>Hm, a dog.</think>", ""),
        ("mend", "\u00c3\u00a9", "\u00e9"),
        ("sentence", "There is a bottle.", ""),
    ]
