"""What capcheck knows of a language: its names for things, and a few of its small words.

`words/CODE.txt` has these lists. An entry may be several words, joined by `_`.

    determiners, adjectives, prepositions   what may come before a noun
    and, or                                 what joins two things
    of, made of      what turns a bare noun into a mere quality: "parada de autobús"
    amounts          words after which `of` does not: "un grupo de ovejas"
    denials, doubts  no thing after them is claimed, up to one of the `turns`
    not the next     the next thing is not claimed: "sin sombrero", "en forme de cœur"
    not the last     nor is the one just before: "un caballo de juguete"
    opens a list     the first thing after one can be cut from its list
    points back      a sentence that holds one may depend on the sentence before
    leans back       and so may a sentence that opens with one
    clashes          neighbours that a cut may not make
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from importlib.resources import files
from typing import NamedTuple

from capcheck.claims.lexicon import lists_in, sections_in
from capcheck.core.types import Span

NO_THING = "-"
LONGEST_TERM = 5
"""In tokens."""

_WORDS = files(__package__).joinpath("words")
_COLUMNS = ("es", "de", "fr", "zh")
_TOKEN = re.compile(r"[^\W_][\u0300-\u036f]*(?:[^\W_][\u0300-\u036f]*)*|[^\s'\u2019-]")


class Token(NamedTuple):
    word: str
    """In lower case, and in the spelling of the lists."""
    start: int
    end: int
    capital: bool = False


class Sense(NamedTuple):
    """One entry of `words/things.txt`, whose head explains the marks."""

    concept: str
    topic: str
    may_be_no_noun: bool = False
    is_rare: bool = False
    ends_compounds: bool = True
    plural: bool = False


class Noun(NamedTuple):
    first: int
    last: int
    senses: Sequence[Sense]


class Language:
    """A language that parts its words with spaces. A subclass gives its inflections."""

    code = ""
    name = ""
    space = " "
    clause_ends = frozenset(";")
    """A denial does not reach past these. A comma may only be parting the things denied."""

    def tokens(self, text: str, span: Span) -> list[Token]:
        return [
            Token(unicodedata.normalize("NFC", one[0]).lower(), *one.span(), one[0][0].isupper())
            for one in _TOKEN.finditer(text, *span)
        ]

    def listed(self, *names: str) -> frozenset[str]:
        if len(names) == 1:
            return self._lists.get(names[0], frozenset())
        return frozenset().union(*map(self.listed, names))

    def cues(self, name: str, tokens: Sequence[Token]) -> Iterator[Span]:
        """The first and last token of each phrase of a list."""
        phrases = self.listed(name)
        for first in range(len(tokens)):
            for last in range(first, min(first + LONGEST_TERM, len(tokens))):
                if self.joined(tokens[first : last + 1]) in phrases:
                    yield first, last

    def joined(self, tokens: Iterable[Token]) -> str:
        return self.space.join(token.word for token in tokens)

    def nouns(self, tokens: Sequence[Token]) -> Iterator[Noun]:
        """From left to right, each the longest term that starts there."""
        first = 0
        while first < len(tokens):
            for last in reversed(range(first, min(first + LONGEST_TERM, len(tokens)))):
                if senses := self.senses(tokens[first : last + 1]):
                    yield Noun(first, last, senses)
                    first = last
                    break
            first += 1

    def senses(self, tokens: Sequence[Token]) -> Sequence[Sense]:
        return self.terms.get(self.joined(tokens), ())

    def forms(self, words: Sequence[str]) -> Iterator[tuple[str, bool]]:
        """Other ways to write a term, each with whether it is plural."""
        return iter(())

    def is_adjective(self, word: str) -> bool:
        return word in self.listed("adjectives")

    def is_other_word(self, tokens: Sequence[Token], noun: Noun) -> bool:
        """Whether its capitals show that this is not the noun that it spells."""
        return False

    def expects_noun(self, tokens: Sequence[Token], noun: Noun) -> bool:
        lead = self.lead(tokens, noun.first)
        if self.is_determiner(tokens[lead].word):
            return True
        before = tokens[lead - 1].word if lead else ""
        return noun.senses[0].plural and before in self.listed("prepositions", "opens a list")

    def is_determiner(self, word: str) -> bool:
        return word in self.listed("determiners") or word.isdigit()

    def lead(self, tokens: Sequence[Token], first: int) -> int:
        """Where a noun's phrase starts, with its adjectives and determiners."""
        while first and self.is_adjective(tokens[first - 1].word):
            first -= 1
        while first and self.is_determiner(tokens[first - 1].word):
            first -= 1
        return first

    @cached_property
    def terms(self) -> dict[str, list[Sense]]:
        listed, derived = defaultdict(list), defaultdict(list)
        for term, sense in self._entries():
            words = _TOKEN.findall(term.lower())
            listed[self.space.join(words)].append(sense)
            for form, plural in dict(self.forms(words)).items():
                derived[form].append(sense._replace(plural=plural))
        return derived | listed

    @cached_property
    def small_words(self) -> frozenset[str]:
        return frozenset(" ".join(self.listed(*self._lists)).split())

    def _entries(self) -> Iterator[tuple[str, Sense]]:
        for topic, body in sections_in(_WORDS.joinpath("things.txt")):
            for line in body.strip().splitlines():
                concept, *cells = line.split("|")
                for entry in filter(str.strip, cells[_COLUMNS.index(self.code)].split(",")):
                    marks = ("?" in entry, "~" in entry, "=" not in entry)
                    yield entry.strip(" ?~="), Sense(concept.strip(), topic, *marks)

    @cached_property
    def _lists(self) -> dict[str, frozenset[str]]:
        return lists_in(_WORDS.joinpath(f"{self.code}.txt"))
