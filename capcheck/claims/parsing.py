"""Finds what a caption says is visible, with word lists and rules and no model."""

import re
from dataclasses import replace
from functools import lru_cache
from itertools import groupby

from capcheck.claims.english.markdown import labels
from capcheck.claims.english.prose import passage_claims
from capcheck.claims.english.subjects import names_only_its_subject, subject_positions
from capcheck.claims.english.tag_lists import is_tag_list, mixed_parts, parse_tags
from capcheck.claims.foreign.detection import LANGUAGES, language_of, languages_of
from capcheck.claims.foreign.things import foreign_claims
from capcheck.claims.kinds import KINDS
from capcheck.claims.language import is_foreign
from capcheck.claims.radiology.recognition import is_report
from capcheck.claims.radiology.reports import parse_report
from capcheck.claims.sentences import split_sentences
from capcheck.core.types import CaptionStyle, Claim, ParsedCaption, Span

# A letter or digit of a script that parts its words with spaces.
_INSIDE = r"[^\W_\u3040-\u9fff]"


def parse_caption(caption: str, ignore: frozenset[str] = frozenset()) -> ParsedCaption:
    """Split a caption into its checkable parts and claims. No claim includes an `ignore` term."""
    ignored = ignored_positions(caption, ignore)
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


def ignored_positions(caption: str, ignore: frozenset[str]) -> set[int]:
    """Where the `ignore` terms and invented subject words stand."""
    return _positions(caption, ignore) | subject_positions(caption, ignore)


def _by_grammar(caption: str, ignored: set[int]) -> ParsedCaption:
    if is_report(caption):
        return parse_report(caption, ignored)
    ignored = ignored.union(*(range(*label) for label in labels(caption)))
    if parts := mixed_parts(caption):
        return _tags_and_prose(caption, parts, ignored)
    if is_tag_list(caption, ignored) and not language_of(caption, ignored):
        return parse_tags(caption, (0, len(caption)), ignored)
    return _prose(caption, ignored)


def _prose(caption: str, ignored: set[int]) -> ParsedCaption:
    """Each sentence is read in its own language. The style is that of the first."""
    sentences = split_sentences(caption)
    read = list(zip(sentences, languages_of(caption, sentences, ignored), strict=True))
    english = [span for span, language in read if language is None]
    others = [(span, language) for span, language in read if language and language in LANGUAGES]
    claims = passage_claims(caption, english, ignored) + foreign_claims(caption, others, ignored)
    style: CaptionStyle = "foreign" if read and read[0][1] else "prose"
    if english and others:
        claims.sort(key=lambda claim: claim.start)
    return ParsedCaption(style, sentences, tuple(claims))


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
    return (
        re.compile(rf"(?<!{_INSIDE})(?:{choices})(?:e?s)?(?!{_INSIDE})", re.I) if choices else None
    )
