"""Whether a sentence points back at something that was cut from the text before it."""

from collections import Counter
from functools import lru_cache

from capcheck.claims.english.markdown import opening
from capcheck.claims.english.tokens import Token
from capcheck.claims.lexicon import is_concrete, words
from capcheck.claims.repair.grammar import POINTING_BACK, Sentence

_PERSON = frozenset({"he", "him", "his", "she", "her"})
_ONE = frozenset({"it", "its"})
_SEVERAL = frozenset({"they", "them", "their", "these", "those", "both", "others"})
_FURTHER = frozenset({"another", "other", "second", "third", "former", "latter", "same"})
# These point back only where they stand for a noun: "one is red", but not "one car is red".
_ALONE = frozenset({"one", "two", "three", "some", "each", "all", "most", "many", "this", "that"})
_PICTURE = frozenset({"image", "scene", "picture", "photo", "photograph"})
_UNSEEN = _PICTURE | {"background", "foreground", "side", "left", "right", "center", "middle"}


class Referents:
    """Follows a repair, sentence by sentence, and knows which nouns the last cuts took."""

    def __init__(self) -> None:
        self.kept: list[str] = []
        self.lost: list[Token] = []
        self.went_whole = False
        self.subject: str | None = None
        """The pronoun that opened the sentences which went, if its noun is still there."""

    def update(self, original: str, left: str | None) -> None:
        if left is not None:
            self.lost = [] if left == original else _taken(original, left)
            self.kept.append(left)
            self.went_whole, self.subject = False, None
            return
        sentence = _statement(original)
        pronoun = sentence[sentence.first].word
        goes_on = pronoun in ("he", "she", "they") and not self.are_missed_by(original)
        self.subject = pronoun if goes_on else None
        # "The man holds a kite" took no man away, if he is the only person just before it.
        people = {noun.lemma for noun in _nouns(self.kept[-1]) if noun.animate} if self.kept else ()
        self.lost += [
            noun
            for at, noun in enumerate(sentence.tokens)
            if noun.tag in ("noun", "name")
            and noun.word not in _UNSEEN
            and not (people == {noun.lemma} and sentence[sentence.phrase_start(at)].word == "the")
        ]
        self.went_whole = True

    def are_missed_by(self, text: str) -> bool:
        if not self.lost and not self.went_whole:
            return False
        sentence = _statement(text)
        if (at := _pointer(sentence)) is None:
            return False
        pointer = sentence[at].word
        if not self.kept:
            return True
        if pointer == self.subject:
            return False
        if pointer in _PERSON:
            return any(_is_someone(noun) and not noun.plural for noun in self.lost)
        if pointer in _FURTHER:
            return self._was_the_first(sentence, at)
        if self.went_whole:
            return True
        if pointer in _ONE | {"this", "that"}:
            return any(not noun.plural for noun in self.lost)
        return len(self.lost) > 1 or self.lost[0].plural

    def _was_the_first(self, sentence: Sentence, at: int) -> bool:
        """Whether the cut took the only thing that "another chair" could follow."""
        end = sentence.phrase_end(sentence.phrase_start(at))
        if end is None:
            return self.went_whole
        kind = _kind(sentence[end - 1])
        is_there = any(_kind(noun) == kind for text in self.kept for noun in _nouns(text))
        return not is_there and (self.went_whole or kind in map(_kind, self.lost))


def points_back(text: str) -> bool:
    """Whether any word of the text may stand for an earlier one."""
    sentence = Sentence(text, ())
    return sentence.has(POINTING_BACK | {"other"}, sentence.first, sentence.end)


def _statement(text: str) -> Sentence:
    return Sentence(text[opening(text) :], ())


@lru_cache(1024)
def _nouns(text: str) -> list[Token]:
    return [t for t in _statement(text).tokens if t.tag == "noun" and t.word not in _UNSEEN]


def _taken(original: str, left: str) -> list[Token]:
    before = _nouns(original)
    gone = Counter(noun.word for noun in before) - Counter(noun.word for noun in _nouns(left))
    return [noun for noun in before if noun.word in gone and is_concrete(noun.lemma)]


def _is_someone(noun: Token) -> bool:
    return noun.animate or noun.tag == "name" or noun.lemma in ("individual", "figure", "friend")


def _kind(noun: Token) -> str:
    return "person" if noun.head in words("people") else noun.head


def _pointer(sentence: Sentence) -> int | None:
    """Finds a word that points back, before the sentence has named anything for it to point to."""
    for at in range(sentence.first, sentence.end):
        token, after = sentence[at], sentence[at + 1]
        if token.word == "it" and sentence[at + 2].word in ("that", "as if", "like"):
            continue  # "It appears that ..."
        if token.word in _PERSON | _ONE | _SEVERAL | _FURTHER:
            return at
        if token.word in _ALONE and sentence.is_finite(at + 1):
            return at
        if token.word == "this" and after.word not in _PICTURE:
            return at
        if token.tag == "noun" and token.word not in _PICTURE | {"background", "foreground"}:
            return None
    return None
