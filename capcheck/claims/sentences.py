"""Splits a caption into sentences."""

import re

from capcheck.claims.lexicon import words
from capcheck.core.types import Span

# A longer run of words is no sentence that the rules know, and would take them quadratic time.
LONGEST_SENTENCE = 1000
# Longer quotations are more likely to be two stray marks, such as inch signs.
QUOTED = r"""(?:"[^"\n]{1,200}"|`[^`\n]{1,80}`|\u00ab[^\u00ab\u00bb\n]{1,80}\u00bb|\u201e[^\u201e\u201c\u201d\n]{1,80}[\u201c\u201d]|\u300c[^\u300c\u300d\n]{1,80}\u300d|\u201c[^\u201c\u201d\n]{1,200}\u201d|(?<!\w)['\u2018][^'\u2018\u2019\n]{1,80}['\u2019](?!\w))"""  # noqa: E501
QUOTE_MARKS = frozenset("\"'`\u201c\u2018\u201e\u00ab\u300c")
_BREAK = re.compile(
    r"(?=[^\w ,])"  # Only for speed: it passes over most characters at once.
    rf"(?:(?P<quote>{QUOTED})"
    r"|(?P<stop>[.!?\u2026]+[\"'\u201d\u2019)\]]*)"
    r"|[\u3002\uff01\uff1f\u0964\u061f]+|(?P<line>[\r\n]+))"
)
_NEXT = re.compile(r"\s+(\S)|\s*$")
_LAST_WORD = re.compile(r"[\w.]*$")
_GLUED = re.compile(r"[a-z]{2}[.!?][A-Z][a-z ]")


def trimmed(caption: str, start: int, end: int) -> Span:
    text = caption[start:end]
    start += len(text) - len(text.lstrip())
    return start, start + len(text.strip())


def split_sentences(caption: str) -> tuple[Span, ...]:
    cuts = [match.end() for match in _BREAK.finditer(caption) if _ends_sentence(caption, match)]
    spans = (trimmed(caption, *cut) for cut in zip([0, *cuts], [*cuts, len(caption)], strict=True))
    return tuple((start, end) for start, end in spans if start < end)


def _ends_sentence(caption: str, match: re.Match[str]) -> bool:
    start, end = match.span()
    if match["line"]:
        # A line that goes on in lower case was only wrapped.
        return match[0] not in ("\n", "\r\n") or not caption[end : end + 1].islower()
    if not match["quote"] and not match["stop"]:
        return True
    after = _NEXT.match(caption, end)
    if match["quote"]:
        return bool(match[0][-2] in ".!?" and after and (after[1] or "").isupper())
    if not after:
        return bool(_GLUED.match(caption, max(start - 2, 0)))
    if match[0] != ".":
        return True
    last = _LAST_WORD.search(caption[max(start - 12, 0) : start])
    word = last[0] if last else ""
    if re.fullmatch(r"(\w\.)+\w|etc", word) and not word[0].isdigit():
        return word.lower() not in words("abbreviations") and (after[1] or "").isupper()
    numbers_a_list = word.isdigit() and (
        start == len(word) or caption[start - len(word) - 1] == "\n"
    )
    return not numbers_a_list and word.lower() not in words("abbreviations")
