"""The words in which things are put into captions."""

import re

from capcheck.core.wording import is_plural, with_article

ADDED = (
    "There {is} also {thing} in the scene.",
    "{thing} can be seen nearby.",
    "The picture also shows {thing}.",
    "{thing} {is} visible as well.",
    "In the background there {is} {thing}.",
)
WOVEN = (
    ", with {thing} nearby",
    " next to {thing}",
    " and {thing} in the background",
    " near {thing}",
)


def state(caption: str, name: str, wording: str) -> str:
    words = wording.format(thing=with_article(name), **{"is": "are" if is_plural(name) else "is"})
    if wording in WOVEN:
        return f"{caption.rstrip('. ')}{words}."
    return with_sentence(caption, words)


def with_sentence(caption: str, words: str) -> str:
    stop = "" if caption.endswith((".", "!", "?")) or not caption else "."
    return f"{caption}{stop} {words[0].upper()}{words[1:]}".lstrip()


def join(before: str, after: str) -> str:
    """Join two halves of a sentence, mending an "a" or "an" at the seam."""
    ending = "n " if after[0].lower() in "aeiou" else " "
    return re.sub(r"\b([Aa])n? $", rf"\1{ending}", before) + after
