"""Finds noun phrases, and the concept that each one names."""

from collections.abc import Iterator
from dataclasses import dataclass

from capcheck.claims.english.senses import has_other_sense
from capcheck.claims.english.tokens import EDGE, Token
from capcheck.claims.lexicon import is_concrete, things, words

# A longer run of adjectives and nouns is a string of keywords, and only its end is a phrase.
MAX_PHRASE_TOKENS = 10


@dataclass(frozen=True, slots=True)
class Phrase:
    """Token positions: `first` is the first word after the determiner, and `last` the noun."""

    first: int
    last: int


def noun_phrases(tokens: list[Token]) -> Iterator[Phrase]:
    for last, token in enumerate(tokens):
        if token.tag == "noun" and not _modifies_next(tokens, last):
            first = last
            while last - first < MAX_PHRASE_TOKENS and (step := _step_back(tokens, first)):
                first -= step
            yield Phrase(first, last)


def _modifies_next(tokens: list[Token], index: int) -> bool:
    token, after = tokens[index], tokens[index + 1]
    if token.word in words("materials") and after.tag == "adj":
        return tokens[index + 2].tag == "noun"
    if token.word in words("materials") and after.tag == "conj":
        return tokens[index + 2].word in words("materials") and tokens[index + 3].tag == "noun"
    return after.tag == "noun" and (not token.plural or token.word in words("plural modifiers"))


def _step_back(tokens: list[Token], first: int) -> int:
    """How many more tokens on the left belong to the phrase."""
    before = tokens[first - 1]
    if before.tag == "adj" or (before.tag == "noun" and _modifies_next(tokens, first - 1)):
        return 1
    if before.tag in ("conj", "comma") and before.word != "or":
        step = 3 if tokens[first - 2].tag == "comma" else 2
        other = tokens[first - step]
        if other.word in words("materials") and tokens[first].word in words("materials"):
            return step
        # Not "the sky is blue and white clouds ..."
        if other.tag == tokens[first].tag == "adj" and tokens[first - step - 1].tag != "be":
            return step
    return 0


def concept_of(tokens: list[Token], phrase: Phrase) -> tuple[str, Phrase] | None:
    """The visible thing that the phrase names, and the part of the phrase that names it."""
    noun = tokens[phrase.last]
    before = tokens[phrase.last - 1] if phrase.first < phrase.last else EDGE
    is_place = noun.lemma in words("generic") and before.lemma in words("places")
    if is_place or (noun.lemma in words("portions") and _names_a_kind(before)):
        return before.lemma, Phrase(phrase.first, phrase.last - 1)  # "the kitchen area"
    if noun.lemma in words("pictures"):
        return (noun.lemma, phrase) if _is_picture_in_scene(tokens, phrase) else None
    if not is_concrete(noun.lemma) or has_other_sense(tokens, phrase.first, phrase.last):
        return None
    is_counted = tokens[phrase.first - 1].tag == "number" or tokens[phrase.last + 1].word == "of"
    if noun.word == "glasses" and is_counted:
        return "glass", phrase
    if noun.word == "plate" and _is_about_baseball(tokens, phrase):
        return "home plate", phrase
    is_likeness = before.word == "toy" or (before.word == "stuffed" and noun.animate)
    keeps = noun.lemma in words("need modifier", "keep modifier") and _names_a_kind(before)
    if is_likeness or keeps:
        return f"{before.word} {noun.lemma}", phrase
    return None if noun.lemma in words("need modifier") else (noun.lemma, phrase)


def _is_about_baseball(tokens: list[Token], phrase: Phrase) -> bool:
    nearby = tokens[max(phrase.first - 2 * MAX_PHRASE_TOKENS, 0) : phrase.last + MAX_PHRASE_TOKENS]
    is_bare = phrase.first == phrase.last and tokens[phrase.first - 1].word == "the"
    return is_bare and any(token.lemma in words("baseball") for token in nearby)


def _names_a_kind(modifier: Token) -> bool:
    is_kind = modifier.lemma in things() or modifier.lemma in words("sports")
    return is_kind and modifier.tag == "noun" and modifier.word not in words("materials")


def _is_picture_in_scene(tokens: list[Token], phrase: Phrase) -> bool:
    """Tells a picture on a wall from the image itself."""
    nearby = {token.word for token in tokens[phrase.first : phrase.last + 5]}
    opener = tokens[phrase.first - 1]
    if opener.word in ("the", "this"):
        return False
    if "framed" in nearby or tokens[phrase.last + 1].word in ("hanging", "hangs", "hang", "hung"):
        return True
    if tokens[phrase.last + 1].word == "on" and nearby & {"wall", "walls"}:
        return True
    opens_sentence = "edge" in (opener.tag, tokens[phrase.first - 2].tag)
    is_image = opens_sentence or tokens[phrase.first - 2].tag == "be"
    return tokens[phrase.last].lemma in words("artworks") and not is_image
