"""Finds what a caption says is visible, with word lists and rules and no model."""

import re
from dataclasses import replace
from functools import lru_cache
from itertools import groupby

from capcheck.claims.english.markdown import labels
from capcheck.claims.english.prose import passage_claims
from capcheck.claims.english.subjects import names_only_its_subject, subject_positions
from capcheck.claims.english.tag_lists import is_tag_list, mixed_parts, parse_tags
from capcheck.claims.kinds import KINDS
from capcheck.claims.language import is_foreign, is_plain_english
from capcheck.claims.radiology.recognition import is_report
from capcheck.claims.radiology.reports import parse_report
from capcheck.claims.sentences import split_sentences
from capcheck.core.types import Claim, ParsedCaption, Span


def parse_caption(caption: str, ignore: frozenset[str] = frozenset()) -> ParsedCaption:
    """Split a caption into its checkable parts and claims. No claim includes an `ignore` term."""
    ignored = _positions(caption, ignore) | subject_positions(caption, ignore)
    if names_only_its_subject(caption, ignored):
        return ParsedCaption("subject", (), ())
    parsed = _by_grammar(caption, ignored)
    further = [
        claim
        for kind in KINDS.values()
        for claim in kind.find(caption, parsed)
        if ignored.isdisjoint(range(claim.start, claim.end))
    ]
    return replace(parsed, claims=(*parsed.claims, *further))


def _by_grammar(caption: str, ignored: set[int]) -> ParsedCaption:
    if is_report(caption):
        return parse_report(caption, ignored)
    ignored = ignored.union(*(range(*label) for label in labels(caption)))
    if parts := mixed_parts(caption):
        return _tags_and_prose(caption, parts, ignored)
    if is_tag_list(caption, ignored):
        return parse_tags(caption, (0, len(caption)), ignored)
    sentences = english = split_sentences(caption)
    if is_foreign(caption, ignored):
        if len(sentences) < 2 or not is_plain_english(caption[slice(*sentences[0])]):
            return ParsedCaption("foreign", sentences, ())
        english = tuple(span for span in sentences if not is_foreign(caption[slice(*span)], set()))
    return ParsedCaption("prose", sentences, tuple(passage_claims(caption, english, ignored)))


def _tags_and_prose(
    caption: str, parts: list[tuple[Span, bool]], ignored: set[int]
) -> ParsedCaption:
    """A run of tags counts as one sentence."""
    claims: list[Claim] = []
    for is_tags, group in groupby(parts, key=lambda part: part[1]):
        spans = [span for span, _ in group]
        if is_tags:
            claims += (c for span in spans for c in parse_tags(caption, span, ignored).claims)
        elif not is_foreign(caption[spans[0][0] : spans[-1][1]], set()):
            claims += passage_claims(caption, spans, ignored)
    return ParsedCaption("prose", tuple(span for span, _ in parts), tuple(claims))


def _positions(caption: str, terms: frozenset[str]) -> set[int]:
    pattern = _pattern(terms)
    matches = pattern.finditer(caption) if pattern else ()
    return {position for match in matches for position in range(*match.span())}


@lru_cache(8)
def _pattern(terms: frozenset[str]) -> re.Pattern[str] | None:
    """Matches the terms as whole words, in any case, with spaces or underscores, or as plurals."""
    split = (term.replace("_", " ").split() for term in sorted(terms, key=len, reverse=True))
    choices = "|".join(r"[\s_]{1,4}".join(map(re.escape, parts)) for parts in split if parts)
    return re.compile(rf"(?<![^\W_])(?:{choices})(?:e?s)?(?![^\W_])", re.I) if choices else None
