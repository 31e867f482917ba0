"""Finding the words that a model quoted. A model is never asked to count characters."""

import re
from collections.abc import Collection
from difflib import SequenceMatcher

from capcheck.core.types import Span

# A letter or digit of a script that parts its words with spaces.
_INSIDE = re.compile(r"[^\W_\u0e00-\u0eff\u3040-\u9fff\uac00-\ud7af]")


def locate(text: str, part: Span, phrase: str, words: str, taken: Collection[Span]) -> Span | None:
    """The first place of `words` within `phrase` that is not `taken`, or else the last of all."""
    around = _places(text, part, phrase)
    places = [span for place in around for span in _places(text, place, words)]
    if not places and len(anywhere := _places(text, part, words)) == 1:
        return anywhere[0]
    return next((span for span in places if span not in taken), places[-1] if places else None)


def nearest(text: str, part: Span, phrase: str) -> int:
    """Where a phrase that was not copied exactly most likely comes from."""
    matcher = SequenceMatcher(None, text, phrase[: part[1] - part[0]], autojunk=False)
    match = matcher.find_longest_match(*part)
    return match.a + match.size // 2


def _places(text: str, within: Span, quote: str) -> list[Span]:
    """As whole words, in any case and with any spacing."""
    if not (pieces := quote.split()) or len(quote) > 2 * (within[1] - within[0]):
        return []
    pattern = re.compile(r"\s+".join(map(re.escape, pieces)), re.IGNORECASE)
    found = (match.span() for match in pattern.finditer(text, *within))
    return [span for span in found if not any(_splits_a_word(text, at) for at in span)]


def _splits_a_word(text: str, at: int) -> bool:
    return at > 0 and len(_INSIDE.findall(text[at - 1 : at + 1])) == 2
