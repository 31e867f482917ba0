"""Splits a sentence where one statement ends and another may begin."""

import re

from capcheck.claims.sentences import trimmed
from capcheck.core.types import Span

# A shorter piece, as "In the background" or one of a row of adjectives, states nothing alone.
FEWEST_WORDS = 4

_BREAK = re.compile(
    r"[,;:]\s|[\uff0c\uff1b\uff1a\u2014]|\s[-\u2013]\s"
    r"|\s(?=(?:while|whereas|because|although|but|which|as if|as though|and (?:it|he|she|they)"
    r"|suggesting|indicating|creating|giving|adding|making)\s)"
)
# Chinese and Japanese have no spaces, and about two characters to a word.
_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[^\s\u3000-\u9fff]+")
_ONLY_A_PLACE = re.compile(r"(?:In|On|At|To|Near|Towards?) (?:\S+ ){0,6}\S+$")


def count_words(text: str) -> int:
    return len(_WORD.findall(text))


def split_clauses(caption: str, sentence: Span) -> list[Span]:
    """The clauses, without the marks between them."""
    start, end = sentence
    clauses: list[Span] = []
    for mark in _BREAK.finditer(caption, start, end):
        text = caption[start : mark.start()]
        if count_words(text) >= FEWEST_WORDS and not _ONLY_A_PLACE.match(text):
            clauses.append(trimmed(caption, start, mark.start()))
            start = mark.end()
    if clauses and count_words(caption[start:end]) < FEWEST_WORDS:
        start = clauses.pop()[0]
    return [*clauses, trimmed(caption, start, end)]
