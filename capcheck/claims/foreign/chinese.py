"""Chinese: words are found by segmenting, and traditional characters are read as simplified."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import Any

from capcheck.claims.foreign.language import NO_THING, Language, Noun, Sense, Token
from capcheck.claims.lexicon import CACHED_WORDS
from capcheck.core.types import Span

_CUES = ("denials", "doubts", "not the next", "not the last", "turns", "and", "or", "points back")


class Chinese(Language):
    code, name = "zh", "Chinese"
    space = ""
    clause_ends = frozenset(";,\uff1b\uff0c")  # A list has a comma of its own.

    def tokens(self, text: str, span: Span) -> list[Token]:
        import rjieba

        simple = "".join(map(_simplified, text[slice(*span)]))
        tokens, start = [], span[0]
        # Guessing at unknown words would glue a noun to its neighbours.
        for word in rjieba.cut(simple, False):
            for part in self._parts(word):
                if not part.isspace():
                    tokens.append(Token(part, start, start + len(part)))
                start += len(part)
        return tokens

    def nouns(self, tokens: Sequence[Token]) -> Iterator[Noun]:
        """Of two nouns in a row, the first only says what kind the second is: "卡车轮胎"."""
        found = list(super().nouns(tokens))
        starts = {noun.first for noun in found if noun.senses[0].concept != NO_THING}
        return (n for n in found if n.last + 1 not in starts or n.senses[0].topic == "people")

    def senses(self, tokens: Sequence[Token]) -> Sequence[Sense]:
        if senses := super().senses(tokens):
            return senses
        return self._of_compound(tokens[0].word) if len(tokens) == 1 else ()

    def is_determiner(self, word: str) -> bool:
        """A number, a measure word, or the two as one: "两只"."""
        measure = word.lstrip("一二两三四五六七八九十几半多这那0123456789")
        return not measure or measure in self.listed("determiners")

    def expects_noun(self, tokens: Sequence[Token], noun: Noun) -> bool:
        before = tokens[noun.first - 1].word if noun.first else ""
        return super().expects_noun(tokens, noun) or before.endswith(
            tuple(self.listed("prepositions", "and"))
        )

    def _parts(self, word: str) -> list[str]:
        """The segmenter's words may hold more than a noun: "马路上", "骑马"."""
        if word in self.terms or len(word) == 1 or word in self.listed(*_CUES):
            return [word]
        for cut in reversed(range(1, len(word))):
            head, tail = word[:cut], word[cut:]
            if head in self.terms and tail in self.listed("endings", "not the last"):
                return [head, tail]
            leads = self.is_determiner(head) or head in self.listed("adjectives", "verbs")
            if leads and tail in self.terms:
                return [head, tail]
        return [word]

    def _of_compound(self, word: str) -> list[Sense]:
        for cut in range(1, len(word)):
            if (senses := self.terms.get(word[cut:])) and _is_noun(word):
                if word[:cut] in self.listed("not the next"):
                    return []
                return [sense for sense in senses if sense.ends_compounds]
        return []


@cache
def _converter() -> Any:
    from opencc import OpenCC

    return OpenCC("t2s")


@lru_cache(CACHED_WORDS)
def _simplified(character: str) -> str:
    """One at a time, so that every character keeps its place."""
    if character == "著":  # A simplified character too, which the converter therefore leaves.
        return "着"
    if not character.isprintable():
        return " "
    simple = _converter().convert(character)
    return simple.lower() if len(simple.lower()) == 1 else character


@lru_cache(CACHED_WORDS)
def _is_noun(word: str) -> bool:
    """Not so an idiom or a verb that only ends like a thing."""
    import rjieba

    return rjieba.tag(word, False)[-1][1].startswith("n")
