"""Tells English captions from others."""

import re

from capcheck.detectors.claims.lexicon import is_english, usual_tag, words
from capcheck.detectors.claims.sentences import QUOTED

# A caption's language shows in its first lines.
SAMPLE_CHARS = 600
_WORD = re.compile(rf"{QUOTED}|([^\W\d_]+)")


def is_foreign(caption: str, ignored: set[int]) -> bool:
    found = [
        match[1]
        for match in _WORD.finditer(caption, 0, SAMPLE_CHARS)
        if match[1] and match.start() not in ignored
    ]
    letters = "".join(found)
    if 2 * sum(letter > "\u024f" for letter in letters) > len(letters):
        return True
    lower = [word.lower() for word in found]
    english = sum(word in words("english markers") for word in lower)
    foreign = sum(word in words("foreign markers") for word in lower)
    if english > foreign:
        return False
    # Names and invented subject words are unknown in every language.
    telling = [
        word
        for word, written in zip(lower, found, strict=True)
        if len(word) > 2
        and word not in words("subject words", "foreign markers")
        and (written.islower() or foreign or not usual_tag(word.title()) or usual_tag(word))
    ]
    unknown = sum(not is_english(word) for word in telling)
    evidence = unknown + foreign - english
    return evidence >= 2 and evidence > len(telling) - unknown
