"""Repair of a radiologist's text, where a clause that is cut may turn the sense of the rest."""

import re
from collections.abc import Sequence, Set

from capcheck.claims.radiology.reports import section_heading
from capcheck.claims.radiology.terms import ANATOMY, FAMILIES, FINDINGS, read_terms
from capcheck.claims.repair.cuts import Cut
from capcheck.claims.repair.dangling import Referents
from capcheck.claims.repair.mentions import Mention
from capcheck.claims.sentences import split_sentences
from capcheck.core.types import Span

_LEAD_IN = re.compile(r"(?:[A-Za-z ]+: ?)?\d\d?[.)]")
# An article is mended by spelling, which would give "a MRI".
_TAKES_AN = re.compile(r"[FHLMNRSX][A-Z-]")


def statements(caption: str) -> list[Span]:
    """The sentences, each with any "IMPRESSION: 1." that leads into it."""
    spans: list[Span] = []
    for start, end in split_sentences(caption):
        is_led = bool(spans) and _LEAD_IN.fullmatch(caption, *spans[-1])
        spans.append((spans.pop()[0] if is_led else start, end))
    return spans


def hand_on_headings(caption: str, spans: Sequence[Span], texts: list[str | None]) -> None:
    """A section keeps its heading, or its findings would fall under "HISTORY:"."""
    carried = ""
    for index, ((start, _), text) in enumerate(zip(spans, texts, strict=True)):
        if heading := section_heading().match(caption, start):
            carried = "" if text else f"{heading[0]} "
        elif text:
            texts[index], carried = carried + text, ""


def without_qualifier(text: str, mentions: list[Mention], target: Mention) -> Cut | None:
    """Cuts only a word that qualifies the next, as in "left kidney" and "axial CT"."""
    terms = read_terms(text, 0, len(text))
    at = next((at for at, term in enumerate(terms[:-1]) if term.end == target.end), None)
    if at is None or target.is_thing or terms[at].start != target.start:
        return None
    term, after = terms[at], terms[at + 1]
    if term.has(*FAMILIES):
        # "T2" would still say that it is an MRI.
        is_implied = term.has("modality") and any(one.has("sequence") for one in terms)
        qualifies = after.has("picture", *FAMILIES) and not is_implied
    else:
        qualifies = term.has("side") and term.text != "both" and after.has(*ANATOMY, *FINDINGS)
    before = terms[at - 1].text if at else ""
    is_joined = before in ("and", "or", "/", "(") or (
        before in ("a", "an") and _TAKES_AN.match(text, after.start)
    )
    if not qualifies or is_joined or not text[term.end : after.start].isspace():
        return None
    return Cut("attribute", ((term.start, after.start, ""),))


def leans_on_cut(
    text: str, mentions: Sequence[Mention], absent: Set[str], referents: Referents
) -> bool:
    """Whether a sentence takes for granted something that was cut.

    It points back ("It abuts the aorta"), names a false finding without claiming it ("The effusion
    is unchanged"), or only interprets the sentence before it ("Findings suggest pneumonia").
    """
    if referents.are_missed_by(text):
        return True
    if any(mention.false for mention in mentions):
        return False
    terms = read_terms(text, 0, len(text))
    named = {concept for term in terms for concept in term.concepts(*FINDINGS)}
    if "effusion" in named:
        named.add("pleural effusion")
    is_reading = referents.went_whole and not mentions and any(term.has("hedge") for term in terms)
    return is_reading or not absent.isdisjoint(named - {mention.concept for mention in mentions})
