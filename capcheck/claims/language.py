"""Tells English captions from others."""

import re

from capcheck.claims.lexicon import is_english, singular, things, usual_tag, words
from capcheck.claims.sentences import QUOTED

# A caption's language shows in its first lines.
SAMPLE_CHARS = 600
_LAST_LATIN = "\u024f"
_WORD = re.compile(rf"{QUOTED}|([^\W\d_]+)")


def is_foreign(caption: str, ignored: set[int]) -> bool:
    found = [
        match[1]
        for match in _WORD.finditer(caption, 0, SAMPLE_CHARS)
        if match[1] and match.start() not in ignored
    ]
    letters = "".join(found)
    if not letters.isascii() and 2 * sum(letter > _LAST_LATIN for letter in letters) > len(letters):
        return True
    lower = [word.lower() for word in found]
    english = sum(map(words("english markers").__contains__, lower))
    # With a capital, "Los" or "Van" is more often part of a name.
    as_written = lower if letters.isupper() else lower[:1] + found[1:]
    foreign = sum(map(words("foreign markers").__contains__, as_written))
    if english > foreign:
        return False
    evidence = foreign - english
    for word, written in zip(lower, found, strict=True):
        if len(word) < 3 or word in words("subject words", "foreign markers"):
            continue
        if singular(word) in things() or (usual_tag(word) and usual_tag(word) != "FW"):
            english += 1
        elif not is_english(word) and (written.islower() or foreign):
            evidence += 1  # A capital may be a name, which is unknown in every language.
    return evidence >= 2 and evidence >= english + (not foreign)
