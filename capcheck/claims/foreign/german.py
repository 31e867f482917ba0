"""German: nouns have capitals and cases, and a compound names what its last part does."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

import simplemma

from capcheck.claims.foreign.language import Language, Noun, Sense, Token
from capcheck.claims.lexicon import CACHED_WORDS
from capcheck.core.types import Span

SHORTEST_PART = 3
LONGEST_WORD = 40

_SPELLED_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ß": "ss"})
_ADJECTIVE_ENDING = re.compile("e[mnrs]?$")
_FEMININE = re.compile("in(nen)?$")
_LINKS = ("", "s", "es", "n", "en", "e", "er")


class German(Language):
    code, name = "de", "German"

    def tokens(self, text: str, span: Span) -> list[Token]:
        """The parts of "Pizza-Karton" are one word."""
        tokens: list[Token] = []
        for token in super().tokens(text, span):
            if tokens and text[tokens[-1].end : token.start] == "-":
                last = tokens.pop()
                word, capital = last.word + token.word, last.capital or token.capital
                token = Token(word, last.start, token.end, capital)
            tokens.append(token)
        return tokens

    def forms(self, words: Sequence[str]) -> Iterator[tuple[str, bool]]:
        for form in (" ".join(words), "".join(words)):
            for spelling in (form, form.replace("ß", "ss"), form.translate(_SPELLED_OUT)):
                yield spelling, False
        if len(words) > 1:  # The dictionary of lemmas has single words.
            yield from ((" ".join(words) + ending, True) for ending in ("s", "n"))

    def senses(self, tokens: Sequence[Token]) -> Sequence[Sense]:
        word = tokens[0].word
        if len(tokens) > 1 or len(word) > LONGEST_WORD or not word.isalpha():
            return super().senses(tokens)
        return self._of_word(word) or self._of_compound(word)

    def is_adjective(self, word: str) -> bool:
        return _ADJECTIVE_ENDING.sub("", word) in self.listed("adjectives")

    def is_other_word(self, tokens: Sequence[Token], noun: Noun) -> bool:
        if tokens[noun.first].capital or tokens[noun.last].capital:
            return False
        if any(token.capital for token in tokens[1:]):
            return True
        word = tokens[noun.last].word
        is_verb = simplemma.lemmatize(word, "de", low_memory=True).islower() and _is_known(word)
        return is_verb and not super().expects_noun(tokens, noun)

    def expects_noun(self, tokens: Sequence[Token], noun: Noun) -> bool:
        """Not so in "der junge Mann". A bare "Fußball" is the game, so it needs its article."""
        following = tokens[noun.last + 1 : noun.last + 2]
        if not tokens[noun.first].capital or not noun.first:
            return super().expects_noun(tokens, noun) and not self._is_thing(following)
        return not tokens[noun.first].word.endswith(("ball", "ski")) or super().expects_noun(
            tokens, noun
        )

    def _is_thing(self, tokens: Sequence[Token]) -> bool:
        return bool(tokens and self.senses(tokens))

    def _of_word(self, word: str) -> list[Sense]:
        if word in self.terms:
            return self.terms[word]
        lemma = _lemma(word)
        if senses := self.terms.get(lemma):
            return [sense._replace(plural=True) for sense in senses]
        base = _FEMININE.sub("", word)
        return self.terms.get(base, []) if base.endswith(("er", "ist", "ent", "ant")) else []

    def _of_compound(self, word: str) -> list[Sense]:
        for cut in range(SHORTEST_PART, len(word) - SHORTEST_PART + 1):
            if not (senses := self._of_word(word[cut:])):
                continue
            stems = {word[:cut].removesuffix(link) for link in _LINKS}
            if not self.listed("likenesses").isdisjoint(stems):
                return []
            if any(map(self._opens_compounds, stems)):
                return [sense for sense in senses if sense.ends_compounds]
        return []

    def _opens_compounds(self, stem: str) -> bool:
        """A noun, an adjective or a verb's stem, but no prefix such as "vor" or "auf"."""
        if len(stem) < SHORTEST_PART or stem in self.listed("prepositions", "determiners"):
            return False
        return stem in self.terms or _is_known(stem) or _is_known(stem + "en")


@lru_cache(CACHED_WORDS)
def _lemma(word: str) -> str:
    return simplemma.lemmatize(word.title(), "de", low_memory=True).lower()


def _is_known(word: str) -> bool:
    return simplemma.is_known(word, "de", low_memory=True)
