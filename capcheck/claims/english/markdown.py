"""The headings, labels and bullets that lay a caption out, and say nothing of the picture."""

import re

from capcheck.claims.lexicon import words
from capcheck.core.types import Span

BULLET = r"(?:[-*+\u2022]|\d\d?[.)])[ \t]+"
MAX_LABEL_WORDS = 4

_NAME = r"[^\W\d_][^*_:.!?\n]{0,50}"
_LABEL = re.compile(
    rf"^[ \t]{{0,8}}(?:{BULLET})?(?:"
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


def _is_topic(label: str) -> bool:
    parts = re.findall(r"[^\W\d_]+", label.lower())
    is_statement = not words("det", "number", "be", "aux").isdisjoint(parts)
    return len(parts) <= MAX_LABEL_WORDS and not is_statement
