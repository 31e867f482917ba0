"""Tells English captions from others."""

import re

from capcheck.claims.lexicon import is_english, singular, things, usual_tag
from capcheck.claims.sentences import QUOTED

# A caption's language shows in its first lines.
SAMPLE_CHARS = 600
# Text with a smaller share of its letters in unfamiliar words is English, and loads no detector.
UNFAMILIAR_SHARE = 0.3
# The log odds by which another language must beat English. A few rare words, as in "situs
# inversus", give a little evidence for some language or other.
LOG_ODDS = 20
# So few words may all be ones that English shares with another language.
FEWEST_WORDS = 4

_WORD = re.compile(rf"{QUOTED}|([^\W\d_]+)")
_NAME = re.compile(r"[A-Z\u00c0-\u00de][a-z\u00df-\u024f]")


def is_foreign(caption: str, ignored: set[int]) -> bool:
    found = unquoted_words(caption, ignored)
    if _is_familiar(found):
        return False
    if not re.search("[A-Za-z]", "".join(found)):
        return True
    import py3langid

    scores = dict(py3langid.rank(" ".join(found)))
    return max(scores.values()) - scores["en"] > LOG_ODDS


def unquoted_words(caption: str, ignored: set[int] | None = None) -> list[str]:
    start = len(caption) - len(caption.lstrip())
    matches = _WORD.finditer(caption, start, start + SAMPLE_CHARS)
    return [match[1] for match in matches if match[1] and match.start() not in (ignored or ())]


def _is_familiar(found: list[str]) -> bool:
    """Names are unfamiliar in every language, and the shortest words are shared by many."""
    common = [word.lower() for word in found if not _NAME.match(word)]
    common = [word for word in common if len(word) > 2 or not word.isascii()]
    if len(found) <= FEWEST_WORDS and all(map(is_english, common)):
        return True  # Borrowed words, as in "chicken tikka masala", are no sentence.
    unfamiliar = (w for w in common if usual_tag(w) in ("", "FW") and singular(w) not in things())
    return sum(map(len, unfamiliar)) <= UNFAMILIAR_SHARE * sum(map(len, common))
