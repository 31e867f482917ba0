"""Radiology captions, reports and case notes: only what is said of this picture is claimed."""

import re
from collections.abc import Iterator
from functools import cache

from capcheck.claims.lexicon import words
from capcheck.claims.radiology.findings import findings
from capcheck.claims.radiology.studies import clauses, of_this_study
from capcheck.claims.radiology.technique import settings
from capcheck.claims.radiology.terms import ANATOMY, FINDINGS, read_terms
from capcheck.claims.sentences import split_sentences, trimmed
from capcheck.core.types import Claim, ParsedCaption, Span


def parse_report(caption: str, ignored: set[int]) -> ParsedCaption:
    said = of_this_study(
        [
            clause
            for sentence in _outside_history(caption)
            for clause in clauses(sentence, read_terms(caption, *sentence))
            if clause.technique or clause.has(*ANATOMY, *FINDINGS)
        ]
    )
    technique = [term for clause in said for term in clause.technique]
    certain = [term for clause in said if clause.is_of_this_picture for term in clause.technique]
    claims = settings(caption, technique, certain)
    regions = {name for clause in said for term in clause.terms for name in term.concepts(*ANATOMY)}
    claims += (claim for clause in said for claim in findings(caption, clause, regions))
    sentences = tuple(dict.fromkeys(clause.sentence for clause in said))
    return ParsedCaption("report", sentences, _standing(claims, ignored))


def _standing(claims: list[Claim], ignored: set[int]) -> tuple[Claim, ...]:
    """In order, without the ignored, and without a denial of what the caption finds elsewhere."""
    claims = [claim for claim in claims if ignored.isdisjoint(range(claim.start, claim.end))]
    found = {claim.concept for claim in claims if claim.kind == "object"}
    kept = (
        claim
        for claim in dict.fromkeys(claims)
        if (claim.subject is None or claim.subject in found)
        and not (claim.kind == "absence" and claim.concept in found)
    )
    return tuple(sorted(kept, key=lambda claim: claim.start))


@cache
def section_heading() -> re.Pattern[str]:
    names = "|".join(sorted(words("finding sections", "other sections"), key=len, reverse=True))
    return re.compile(rf"\b({names}) ?:", re.IGNORECASE)


def _outside_history(caption: str) -> Iterator[Span]:
    headings = list(section_heading().finditer(caption))
    starts = [0, *(heading.end() for heading in headings)]
    ends = [*(heading.start() for heading in headings), len(caption)]
    names = ["findings", *(heading[1].lower() for heading in headings)]
    for name, start, end in zip(names, starts, ends, strict=True):
        sentences = split_sentences(caption[start:end])
        if name not in words("finding sections"):
            # Findings often follow such a line with no heading of their own.
            sentences = () if "findings" in names[1:] else sentences[1:]
        for first, last in sentences:
            number = re.match(r"\d\d?[.)] ", caption[start + first : start + last])
            yield trimmed(caption, start + first + (number.end() if number else 0), start + last)
