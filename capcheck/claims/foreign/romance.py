"""Spanish and French, whose plurals follow a few rules.

A dictionary of lemmas would not serve: it takes many a plural for a verb, as "ratones".
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import product

from capcheck.claims.foreign.language import Language, Noun, Token

# Without its accent, a shorter word is often another: "té" and "te".
_SHORTEST_UNACCENTED = 4


class Romance(Language):
    def plurals(self, word: str) -> list[str]:
        raise NotImplementedError

    def forms(self, words: Sequence[str]) -> Iterator[tuple[str, bool]]:
        small = self.listed("determiners", "prepositions")
        choices = ([word] if word in small else [word, *self.plurals(word)] for word in words)
        for choice in product(*choices):
            form, plural = " ".join(choice), choice[0] != words[0]
            yield form, plural
            if len(form) >= _SHORTEST_UNACCENTED:
                yield _unaccented(form), plural

    def is_other_word(self, tokens: Sequence[Token], noun: Noun) -> bool:
        """A capital inside a sentence makes a name, unless capitals are the caption's style."""
        in_style = all(token.capital for token in tokens if token.word.isalpha())
        inside = noun.first > 0 and tokens[noun.first - 1].word.isalnum()
        return tokens[noun.first].capital and inside and not in_style


class Spanish(Romance):
    code, name = "es", "Spanish"

    def plurals(self, word: str) -> list[str]:
        if word.endswith(tuple("aeiouáéó")):
            return [word + "s"]
        if word.endswith("z"):
            return [word[:-1] + "ces"]
        return [word + "es", word + "s"]  # "camiones" is found without its accent


class French(Romance):
    code, name = "fr", "French"

    def plurals(self, word: str) -> list[str]:
        if word.endswith(("s", "x", "z")):
            return []
        if word.endswith("al"):
            return [word[:-1] + "ux"]
        return [word + "s", word + "x"] if word.endswith("u") else [word + "s"]


def _unaccented(text: str) -> str:
    """The tilde stays, as "ñ" is a letter of its own."""
    bare = re.sub("[\u0300-\u0302\u0308\u0327]", "", unicodedata.normalize("NFD", text))
    return unicodedata.normalize("NFC", bare)
