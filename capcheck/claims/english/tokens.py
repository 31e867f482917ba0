"""Turns a sentence into tokens, each with the part of speech that it has out of context."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache

from capcheck.claims import lexicon
from capcheck.claims.lexicon import singular, things, usual_tag, words
from capcheck.claims.sentences import QUOTED
from capcheck.core.types import Span

_TOKEN = re.compile(
    rf"(?P<opaque>{QUOTED}|<[^<>\n]{{1,80}}>|(?:https?://|www\.)\S+|[#@]\w+|\w{{1,60}}\.(?:jpe?g|png|com)\b)"
    r"|[^\W_]{1,40}(?=n['\u2019]t\b)|n['\u2019]t\b|['\u2019]s\b"
    r"|[^\W_]{1,40}(?:-[^\W_]{1,40}){0,4}|\S",
    re.IGNORECASE,
)
_CLOSED_CLASSES = ("det", "number", "prep", "conj", "be", "aux", "pron", "clause", "adv", "adj")
_PENN = {"NN": "noun", "JJ": "adj", "RB": "adv", "VB": "verb", "CD": "number", "IN": "prep"}


@dataclass(slots=True)
class Token:
    word: str
    """In lower case. A fixed phrase ("hot dog", "as if") is one token."""
    start: int
    end: int
    tag: str
    """A closed class, or noun, verb, ing, ed, to, owner, comma, name, mark or edge."""
    lemma: str

    @property
    def plural(self) -> bool:
        return self.word != self.lemma or self.word in words("plural only")

    @property
    def head(self) -> str:
        return self.lemma.rpartition(" ")[2]

    @property
    def animate(self) -> bool:
        living = words("people", "animals")
        return self.tag == "noun" and (self.lemma in living or self.head in words("people"))


EDGE = Token("", 0, 0, "edge", "")
# Every token list has this many edges at each end, so that rules can look around freely.
MARGIN = 3


def tokenize(caption: str, sentence: Span, ignored: set[int]) -> list[Token]:
    """`ignored` holds the positions of the characters that may not be part of a claim."""
    tokens = []
    for match in _TOKEN.finditer(caption, *sentence):
        word = match[0].lower().replace("\u2019", "'")
        if word == "*":
            continue  # Markdown's emphasis, or its bullet
        is_ignored = ignored and word != ":" and not ignored.isdisjoint(range(*match.span()))
        if match["opaque"] or is_ignored:
            tokens.append(Token("", *match.span(), "name", ""))
        else:
            tokens.append(Token(word, *match.span(), *_look_up(word)))
    tokens = _join_phrases(tokens)
    _mark_names(caption, tokens)
    return [EDGE] * MARGIN + tokens + [EDGE] * MARGIN


@cache
def _fixed_tags() -> dict[str, str]:
    tags = {word: name for name in _CLOSED_CLASSES for word in words(name)}
    tags |= dict.fromkeys(words("colours", "shades", "patterns"), "adj")
    return tags | {"to": "to", "'s": "owner", "'": "owner", ",": "comma"}


@lru_cache(lexicon.CACHED_WORDS)
def _look_up(word: str) -> tuple[str, str]:
    if word in _fixed_tags():
        return _fixed_tags()[word], word
    if not word[0].isalnum():
        return "mark", word
    if word.isdigit():
        return "number", word
    lemma = singular(word)
    if lemma in things():
        return "noun", lemma
    if lemma.replace("-", " ") in things():
        return "noun", lemma.replace("-", " ")
    if not lexicon.is_english(word):
        return "name", word
    return _open_class(word, lemma), lemma


def _open_class(word: str, lemma: str) -> str:
    penn = usual_tag(word)
    if word.startswith(("mid-", "non-", "off-", "on-", "in-")):
        return "adj"  # "mid-swing"
    if "-" in word and not penn.startswith("NN"):
        return "noun" if lemma.rpartition("-")[2] in things() else "adj"
    if word.endswith("ing") and not word.endswith("thing") and penn != "IN":
        return "ing"
    if penn in ("VBD", "VBN") or (word.endswith("ed") and not penn.startswith(("NN", "VB"))):
        return "ed"
    if penn:
        return _PENN.get(penn[:2], "mark")
    if lexicon.is_name(word):
        return "name"
    if word.endswith("ly") and not word.endswith("fly"):
        return "adv"
    return "adj" if word.endswith(("ous", "ful", "ish", "less", "ic", "ive", "able")) else "noun"


@cache
def _phrase_starts() -> frozenset[str]:
    entries = (*things(), *_fixed_tags(), *words("often split"))
    return frozenset(entry.split()[0] for entry in entries if " " in entry)


def _join_phrases(tokens: list[Token]) -> list[Token]:
    joined, index, starts = [], 0, _phrase_starts()
    while index < len(tokens):
        token, size = tokens[index], 1
        if token.word in starts and index + 1 < len(tokens):
            for length in (3, 2):
                if phrase := _phrase(tokens[index : index + length]):
                    token, size = phrase, length
                    break
        joined.append(token)
        index += size
    return joined


def _phrase(parts: list[Token]) -> Token | None:
    start, last = parts[0].start, parts[-1]
    lead = " ".join(part.word for part in parts[:-1])
    word = f"{lead} {last.word}"
    if word in _fixed_tags():
        return Token(word, start, last.end, _fixed_tags()[word], word)
    for lemma in (word, f"{lead} {last.lemma}", f"{lead} {last.word.removesuffix('es')}"):
        if lemma in things():
            return Token(word, start, last.end, "noun", lemma)
        if lemma in words("often split"):
            return Token(word.replace(" ", ""), start, last.end, "noun", lemma.replace(" ", ""))
    return None


def _mark_names(caption: str, tokens: list[Token]) -> None:
    """Capitals mark a name, unless most of the sentence has them."""
    content = ("noun", "verb", "adj", "ing", "ed", "name")
    capital = [token.tag in content and caption[token.start].isupper() for token in tokens]
    lower = sum(token.tag in content and caption[token.start].islower() for token in tokens)
    if not lower or sum(capital[1:]) > 4 * lower:
        return
    for index, token in enumerate(tokens):
        if not capital[index] or " " in token.word or token.word in words("colours"):
            continue
        joins_previous = index > 0 and capital[index - 1]
        joins_next = index + 1 < len(tokens) and capital[index + 1]
        if token.lemma in things():
            shouted = caption[token.start : token.end].isupper()
            is_name = not shouted and (joins_previous or joins_next)
        else:
            is_name = index > 0 or usual_tag(token.word.title()).startswith("NNP")
        if is_name and (index > 0 or token.tag == "noun"):
            token.tag = "name"
