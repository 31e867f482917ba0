"""How a picture was made: its modality, MR sequence, contrast, plane and projection."""

import re
from collections.abc import Sequence

from capcheck.claims.lexicon import words
from capcheck.claims.radiology.terms import ANATOMY, FAMILIES, NEARBY, Term
from capcheck.core.types import Claim

MRI, X_RAY = "MRI scan", "X-ray"
_JOINERS = frozenset({"and", "or", ",", "/", "(", ")"})


def technique(terms: Sequence[Term]) -> list[Term]:
    """The terms that say how a picture was made."""
    return [
        term
        for at, term in enumerate(terms)
        if term.has(*FAMILIES)
        and not (term.has("plane") and _is_direction(terms, at))
        and (term.text not in words("technique only in company") or _has_company(terms, at))
    ]


def modalities(terms: Sequence[Term]) -> set[str]:
    """Only an MRI has a sequence, so to name one is to name the modality."""
    named = {concept for term in terms for concept in term.concepts("modality")}
    return named | {MRI for term in terms if term.has("sequence")}


def settings(caption: str, terms: Sequence[Term], certain: Sequence[Term]) -> list[Claim]:
    """The claims that a caption's technique terms make.

    A caption that names rivals, such as "axial and coronal", speaks of several pictures. Then only
    the `certain` terms, which are said of this very one, claim anything in that family.
    """
    is_one_study = len(modalities(terms)) <= 1
    claims = []
    for family in FAMILIES:
        for said in (terms if is_one_study else (), certain):
            if len({concept for term in said for concept in term.concepts(family)}) == 1:
                claims += [_claim(caption, t, c) for t in said for c in t.concepts(family)]
                break
    sequence = next((term for term in terms if term.has("sequence")), None)
    if sequence and is_one_study and all(claim.concept != MRI for claim in claims):
        claims.append(_claim(caption, sequence, MRI))
    return claims


def value_of(concept: str) -> str:
    """What sets it apart in its family: "axial" for "axial plane"."""
    return re.sub(r" (scan|plane|view|MRI|map)$", "", concept)


def _claim(caption: str, term: Term, concept: str) -> Claim:
    text = caption[term.start : term.end]
    return Claim(text, term.start, term.end, concept, "setting", value=value_of(concept))


def _is_direction(terms: Sequence[Term], at: int) -> bool:
    """As in "9 x 8 cm in the coronal and craniocaudal dimensions"."""
    for term in terms[at + 1 : at + NEARBY]:
        if term.has("picture", "modality", "showing"):
            break
        if term.text in words("measures"):
            return True
    return False


def _has_company(terms: Sequence[Term], at: int) -> bool:
    """Looks past its like, as in "T1 and T2 images", and past a region: "PA chest X-ray"."""
    is_view = terms[at].has("projection")
    for step in (1, -1):
        for near in range(at + step, at + 5 * step, step):
            if not 0 <= near < len(terms):
                break
            term = terms[near]
            if term.text in words("technique only in company") or term.text in _JOINERS:
                continue
            if term.has("picture", *FAMILIES):
                # In "CT, lateral wall thickening" and "axial frontal mass", the word is a place.
                return step > 0 or not (is_view or terms[at].has("plane")) or at + 1 == len(terms)
            if step < 0 or not term.has(*ANATOMY):
                break
    return False
