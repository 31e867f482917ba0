"""Tells a radiologist's caption from an everyday one."""

import re
from itertools import pairwise

from capcheck.claims.language import is_foreign
from capcheck.claims.lexicon import singular, things, words
from capcheck.claims.radiology.technique import technique
from capcheck.claims.radiology.terms import ANATOMY, FINDINGS, Term, read_terms

# One word that only radiologists use makes a report, and so do three that any doctor uses.
REPORT_WEIGHT = 3
# A medical term falls between the two: "a woman with arthritis" is a photo.
TERM_WEIGHT = 2
# A title this short needs no more than one term: "Sarcoidosis", "MR image".
TITLE_WORDS = 3
# A caption's style shows in its first lines.
SAMPLE_CHARS = 3000


def is_report(caption: str) -> bool:
    """Weighs medical words against everyday ones, as a photo of a clinic is not a report."""
    terms = read_terms(caption, 0, SAMPLE_CHARS)
    made = technique(terms)
    listed = [*made, *(term for term in terms if term.has(*ANATOMY, *FINDINGS))]
    medical = {term.text for term in listed if not _is_everyday(term)}
    said = {word for term in terms for word in term.text.split()}
    weight = REPORT_WEIGHT * len(said & words("radiology words")) + TERM_WEIGHT * len(medical)
    weight += TERM_WEIGHT * any(word.endswith("ectomy") for word in said)
    weight += len((said - medical) & words("clinical words"))
    if (weight or listed) and re.search(r"\b(findings|impression) ?:", caption, re.IGNORECASE):
        return True
    weight += bool(made) and any(term.has("showing") for term in terms)
    # Each is harmless alone, but "axial FLAIR" is a radiologist's.
    weight += TERM_WEIGHT * any(after.start - one.end == 1 for one, after in pairwise(made))
    weight += any(map(_is_everyday, listed)) or (bool(medical) and len(terms) <= TITLE_WORDS)
    if weight < REPORT_WEIGHT:
        return False
    others = {singular(term.text) for term in terms if not term.senses}
    everyday = (others & things()) - words("figure words", "clinical words", "finding modifiers")
    if weight < REPORT_WEIGHT * (1 + len(said & words("photo words"))) + len(everyday):
        return False
    # Other languages share these terms, but not the words that deny them.
    is_plain = len(terms) <= TITLE_WORDS or not said.isdisjoint(words("english markers"))
    return is_plain or not is_foreign(caption, set())


def _is_everyday(term: Term) -> bool:
    wordings = words("everyday wordings")
    return term.text in wordings or singular(term.text) in wordings
