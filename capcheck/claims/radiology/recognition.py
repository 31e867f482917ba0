"""Tells a radiologist's caption from an everyday one."""

import re
from functools import cache, lru_cache
from itertools import pairwise

from capcheck.claims.language import is_foreign
from capcheck.claims.lexicon import CACHED_WORDS, singular, things, words
from capcheck.claims.radiology.technique import technique
from capcheck.claims.radiology.terms import (
    ANATOMY,
    FAMILIES,
    FINDINGS,
    disease_of,
    read_terms,
    wordings,
)

# One word that only radiologists use makes a report, and so do three that any doctor uses.
REPORT_WEIGHT = 3
# A medical term falls between the two: "a woman with arthritis" is a photo.
TERM_WEIGHT = 2
# A title this short needs no more than one term: "Sarcoidosis", "MR image".
TITLE_WORDS = 3
# A caption's style shows in its first lines.
SAMPLE_CHARS = 3000

_WORD = re.compile(r"[^\W_]+")


def is_report(caption: str) -> bool:
    """Weighs medical words against everyday ones, as a photo of a clinic is not a report."""
    if not any(map(_may_be_medical, _WORD.findall(caption[:SAMPLE_CHARS].lower()))):
        return False  # Only for speed: most captions stop here.
    terms = read_terms(caption, 0, SAMPLE_CHARS)
    made = technique(terms)
    listed = [*made, *(term for term in terms if term.has(*ANATOMY, *FINDINGS))]
    medical = {term.text for term in listed if not _is_everyday(term.text)}
    said = {word for term in terms for word in term.text.split()}
    weight = REPORT_WEIGHT * len(said & words("radiology words")) + TERM_WEIGHT * len(medical)
    weight += TERM_WEIGHT * any(word.endswith("ectomy") for word in said)
    weight += len((said - medical) & words("clinical words"))
    if (weight or listed) and re.search(r"\b(findings|impression) ?:", caption, re.IGNORECASE):
        return True
    weight += bool(made) and any(term.has("showing") for term in terms)
    # Each is harmless alone, but "axial FLAIR" is a radiologist's.
    weight += TERM_WEIGHT * any(after.start - one.end == 1 for one, after in pairwise(made))
    weight += any(_is_everyday(term.text) for term in listed) or (
        bool(medical) and len(terms) <= TITLE_WORDS
    )
    if weight < REPORT_WEIGHT:
        return False
    others = {singular(term.text) for term in terms if not term.senses}
    everyday = (others & things()) - words("figure words", "clinical words", "finding modifiers")
    if weight < REPORT_WEIGHT * (1 + len(said & words("photo words"))) + len(everyday):
        return False
    # Other languages share these terms, but not the words that deny them.
    is_plain = len(terms) <= TITLE_WORDS or not said.isdisjoint(words("english markers"))
    return is_plain or not is_foreign(caption, set())


def _is_everyday(wording: str) -> bool:
    return not words("everyday wordings").isdisjoint((wording, singular(wording)))


@lru_cache(CACHED_WORDS)
def _may_be_medical(word: str) -> bool:
    return word in _telling_words() or word.endswith("ectomy") or bool(disease_of(word))


@cache
def _telling_words() -> frozenset[str]:
    """A word from each wording that can add weight: its longest, common words aside."""
    technical = [one for one in wordings(*ANATOMY, *FINDINGS) if not _is_everyday(one)]
    common = words("prep", "conj", "be", "colours", "finding modifiers", "picture") | {"images"}
    heads = words("finding heads", "device heads")
    return words("radiology words", "clinical words").union(
        (head + ending for head in heads for ending in ("", "s")),
        (
            max(wording.lower().split(), key=lambda word: (word not in common, len(word)))
            for wording in (*technical, *wordings(*FAMILIES))
        ),
    )
