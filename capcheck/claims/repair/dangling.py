"""Whether a sentence points back at something that was cut from the sentence before it."""

from capcheck.claims.repair.grammar import Sentence

_PERSON = frozenset({"he", "him", "his", "she", "her"})
_ONE = frozenset({"it", "its"})
_SEVERAL = frozenset({"they", "them", "their", "these", "those", "both", "others"})
_FURTHER = frozenset({"another", "other", "second", "third", "former", "latter", "same"})
# These point back only where they stand for a noun: "one is red", but not "one car is red".
_ALONE = frozenset({"one", "two", "three", "some", "each", "all", "most", "many", "this", "that"})
_PICTURE = frozenset({"image", "scene", "picture", "photo", "photograph"})


def dangles(text: str, lost: list[str] | None) -> bool:
    """`lost` holds the noun phrases cut from the sentence before; None if it went whole."""
    if lost == []:
        return False
    pointer = _pointer(Sentence(text, ()))
    if pointer is None or lost is None:
        return pointer is not None
    nouns = [(phrase := Sentence(thing, ()))[phrase.end - 1] for thing in lost]
    if pointer in _PERSON:
        return any(noun.animate and not noun.plural for noun in nouns)
    if pointer in _ONE | {"this", "that"}:
        return any(not noun.plural for noun in nouns)
    if pointer in _FURTHER:
        return any(noun.head in text.lower() for noun in nouns)
    return len(nouns) > 1 or nouns[0].plural


def _pointer(sentence: Sentence) -> str | None:
    """A word that points back, before the sentence has named anything for it to point to."""
    for at in range(sentence.first, sentence.end):
        token, after = sentence[at], sentence[at + 1]
        if token.word == "it" and sentence[at + 2].word in ("that", "as if", "like"):
            continue  # "It appears that ..."
        if token.word in _PERSON | _ONE | _SEVERAL | _FURTHER:
            return token.word
        if token.word in _ALONE and sentence.is_finite(at + 1):
            return token.word
        if token.word == "this" and after.word not in _PICTURE:
            return token.word
        if token.tag == "noun" and token.word not in _PICTURE | {"background", "foreground"}:
            return None
    return None
