"""Which language each sentence of a caption is in."""

import re
from collections.abc import Sequence

import simplemma

from capcheck.claims.foreign.chinese import Chinese
from capcheck.claims.foreign.german import German
from capcheck.claims.foreign.language import Language
from capcheck.claims.foreign.romance import French, Spanish
from capcheck.claims.language import is_foreign, unquoted_words
from capcheck.claims.lexicon import is_english, words
from capcheck.core.types import Span

GERMAN, CHINESE = German(), Chinese()
IN_LATIN_LETTERS = (Spanish(), GERMAN, French())
LANGUAGES = (*IN_LATIN_LETTERS, CHINESE)
UNKNOWN = Language()
"""Any other language but English, for which there is None."""
READ = f"English, {', '.join(one.name for one in IN_LATIN_LETTERS)} and {CHINESE.name}"

# The share of a text's words that its language's dictionary must know, and the log odds by which
# the detector may prefer another language. A few words give it little to go on.
KNOWN_SHARE, LOG_ODDS = 0.7, 12

_HAN = re.compile("[\u3400-\u9fff]")
_KANA_OR_HANGUL = re.compile("[\u3040-\u30ff\uac00-\ud7af]")
# English markers that the other languages have too.
_SHARED = frozenset({"in", "an", "on", "has"})


def languages_of(
    caption: str, sentences: Sequence[Span], ignored: set[int]
) -> list[Language | None]:
    """A sentence that is too short to tell is in the language of the whole."""
    whole = language_of(caption, ignored)
    if len(sentences) < 2:
        return [whole for _ in sentences]
    return [
        _of_sentence(caption[start:end], {at - start for at in ignored if start <= at < end}, whole)
        for start, end in sentences
    ]


def _of_sentence(text: str, ignored: set[int], whole: Language | None) -> Language | None:
    is_plain = _has_english_grammar(text.lower().split())
    if whole is None and is_plain and text.isascii():
        return None
    own = language_of(text, ignored)
    if own is None:
        return None if is_plain else whole
    if own is UNKNOWN and whole and whole in IN_LATIN_LETTERS:
        return whole if _knows(whole, unquoted_words(text)) else own
    return own


def language_of(text: str, ignored: set[int] | None = None) -> Language | None:
    found = unquoted_words(text, ignored)
    if not text.isascii() and _is_chinese(found):
        return CHINESE
    if not is_foreign(text, ignored or set()):
        return _of_few_words(text, found)
    import py3langid

    scores = dict(py3langid.rank(" ".join(found)))
    ranked = sorted(IN_LATIN_LETTERS, key=lambda one: scores[one.code], reverse=True)
    close = (one for one in ranked if scores[one.code] >= max(scores.values()) - LOG_ODDS)
    return next((one for one in close if _knows(one, found)), UNKNOWN)


def _is_chinese(found: list[str]) -> bool:
    letters = "".join(found)
    others = sum(not _HAN.search(word) for word in found)
    return len(_HAN.findall(letters)) > others and not _KANA_OR_HANGUL.search(letters)


def _has_english_grammar(lower: list[str]) -> bool:
    opens_so = lower[:1] == ["a"] and all(len(word) > 2 and is_english(word) for word in lower[1:2])
    return opens_so or not (words("english markers") - _SHARED).isdisjoint(lower)


def _knows(language: Language, found: list[str]) -> bool:
    known = [
        word.lower() in language.terms
        or word.lower() in language.small_words
        or simplemma.is_known(word, language.code, low_memory=True)
        for word in found
    ]
    return sum(known) >= KNOWN_SHARE * len(found)


def _of_few_words(text: str, found: list[str]) -> Language | None:
    """ "Un chat noir" and "Hund im Park" are too short for a detector, and are no English."""
    lower = [word.lower() for word in found]
    if not lower or _has_english_grammar(lower):
        return None
    counts = {one: _signs(one, text, lower) for one in IN_LATIN_LETTERS}
    best = max(counts, key=counts.__getitem__)
    return best if 2 * counts[best] > len(lower) and _knows(best, found) else None


def _signs(language: Language, text: str, lower: list[str]) -> int:
    """How many words are in the language's lists, if one is no English or is an article."""
    tokens = language.tokens(text, (0, len(text)))
    nouns = [noun for noun in language.nouns(tokens) if not language.is_other_word(tokens, noun)]
    named = {token.word for noun in nouns for token in tokens[noun.first : noun.last + 1]}
    if language is not GERMAN and not text.isupper():  # A name is no sign.
        names = {token.word for token in tokens[1:] if token.capital} - named
        lower = [word for word in lower if word not in names]
    own = [
        word
        for word in lower
        if word in named or word in language.small_words or language.is_adjective(word)
    ]
    is_strange = any(len(word) > 2 and not is_english(word) for word in own)
    has_article = not language.listed("determiners").isdisjoint(lower[:1] + lower[2:])
    if not is_strange:
        return len(own) if named and has_article else 0
    return len(own) + sum(
        word not in own and not is_english(word) and _knows(language, [word]) for word in lower
    )
