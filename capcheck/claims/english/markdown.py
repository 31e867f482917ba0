"""The headings, labels and bullets that lay a caption out, and say nothing of the picture."""

import re

from capcheck.claims.lexicon import words
from capcheck.core.types import Span

_BULLET = r"(?:[-*+\u2022]|\d\d?[.)])[ \t]+"
MAX_LABEL_WORDS = 4

_NAME = r"[^\W\d_][^*_:.!?\n]{0,50}"
_LABEL = re.compile(
    rf"^[ \t]{{0,8}}(?:{_BULLET})?(?:"
    rf"#{{1,6}} [*_\d. ]{{0,6}}{_NAME}[*_:]{{0,3}}(?=\r?$)"
    rf"|(\*\*|__)[\d. ]{{0,4}}{_NAME}\1(?=[ \r]{{0,4}}$| [-\u2013\u2014] )"
    rf"|(?=[A-Z])[\w /&-]{{1,40}}:(?=\s))"
    rf"|(\*\*?|__){_NAME}(?::\2|\2:)",
    re.MULTILINE,
)


def labels(caption: str) -> list[Span]:
    """Such as "## Water" and "**Sky:**". A title such as "# A dog on a beach" makes claims."""
    found = [match.span() for match in _LABEL.finditer(caption) if _is_topic(match[0])]
    # A caption that is nothing else has no part for a label to name.
    return [] if found == [(0, len(caption.rstrip()))] else found


def after_bullet(line: str) -> int:
    """0 for a line that has none."""
    bullet = re.match(_BULLET, line)
    return bullet.end() if bullet else 0


def opening(sentence: str) -> int:
    """Where the sentence's own words start, after any bullet and label."""
    start = after_bullet(sentence)
    label = _LABEL.match(sentence) or _LABEL.match(sentence, start)
    if not label or not _is_topic(label[0]):
        return start
    return len(sentence) - len(sentence[label.end() :].lstrip(" -\u2013\u2014"))


def heading_rank(line: str) -> int:
    """From 1 for the highest heading, down to a line that leads into a list. 0 for other text."""
    if hashes := re.match(r"#{1,6} ", line):
        return len(hashes[0]) - 1
    if opening(line) < len(line) and not line.rstrip("*_").endswith(":"):
        return 0
    return 8 if after_bullet(line) else 7


def _is_topic(label: str) -> bool:
    parts = re.findall(r"[^\W\d_]+", label.lower())
    # "Other Details" names a topic, though "other" can open a noun phrase.
    is_statement = not words("det", "number", "be", "aux").isdisjoint(set(parts) - {"other"})
    return len(parts) <= MAX_LABEL_WORDS and not is_statement
