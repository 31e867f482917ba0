"""Finds what a caption says is visible, with word lists and rules and no model."""

import re
from dataclasses import replace
from functools import lru_cache

from capcheck.claims.english.prose import prose_claims
from capcheck.claims.english.tag_lists import is_tag_list, parse_tags
from capcheck.claims.kinds import KINDS
from capcheck.claims.language import is_foreign
from capcheck.claims.radiology.reports import is_report, parse_report
from capcheck.claims.sentences import split_sentences
from capcheck.core.types import ParsedCaption


def parse_caption(caption: str, ignore: frozenset[str] = frozenset()) -> ParsedCaption:
    """Split a caption into its checkable parts and claims. No claim includes an `ignore` term."""
    ignored = _positions(caption, ignore)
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
    if is_tag_list(caption, ignored):
        return parse_tags(caption, ignored)
    sentences = split_sentences(caption)
    if is_foreign(caption, ignored):
        return ParsedCaption("foreign", sentences, ())
    # One sentence often has no full stop. The last of several lacks it when a limit cut it short.
    ending = caption.rstrip()
    cut_off = ending.endswith(("...", "\u2026")) or (
        len(sentences) > 1 and ending[-1].isalnum() and caption[sentences[-2][1] - 1] == "."
    )
    claims = [
        claim
        for sentence in sentences
        for claim in prose_claims(caption, sentence, ignored, cut_off and sentence == sentences[-1])
    ]
    return ParsedCaption("prose", sentences, tuple(claims))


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
