"""The contract of every kind of claim. A new kind adds its example here."""

import pytest

from capcheck.claims.kinds import KINDS
from capcheck.claims.parsing import parse_caption
from capcheck.claims.repair.caption import Mention, repair

# A caption, the words in it that make a claim of the kind, and the caption without that claim.
EXAMPLES = {
    "object": ("A dog and a cat on the grass.", "cat", "A dog on the grass."),
    "attribute": ("A red bus on a street.", "red", "A bus on a street."),
    "action": ("A dog running on the grass.", "running", "A dog on the grass."),
    "absence": (
        "FINDINGS: Left pleural effusion. No pneumothorax.",
        "pneumothorax",
        "FINDINGS: Left pleural effusion.",
    ),
    "tag": ("dog, grass, long_hair, outdoors", "long_hair", "dog, grass, outdoors"),
}


@pytest.mark.parametrize("name", KINDS)
def test_a_kind_is_found_worded_and_cut(name):
    kind, (caption, words, without) = KINDS[name], EXAMPLES[name]
    parsed = parse_caption(caption)
    (claim,) = [one for one in parsed.claims if one.kind == name and one.text.endswith(words)]
    assert kind.name == name and caption[claim.start : claim.end] == claim.text

    head = claim.concept.split()[-1]
    question = kind.question(claim.concept)
    assert question.endswith("?") and head in question and " no " not in question
    assert head in kind.error(claim.concept)
    assert (kind.label(claim.concept) != claim.concept) == kind.denies

    said = [Mention(c.start, c.end, c.kind, c.concept, c is claim) for c in parsed.claims]
    assert repair(caption, parsed.style, said).caption == without
