"""Finds the words that a sentence does not assert: the denied, guessed, intended or compared."""

from capcheck.claims.english.tokens import MARGIN, Token
from capcheck.claims.lexicon import words

# How far a cue reaches, from least to most.
NOTHING, PHRASES, PAUSE, CLAUSE, ASIDE, SENTENCE = range(6)
MAX_SUBJECT_TOKENS = 12
_IN_PHRASES = ("det", "number", "adj", "noun", "name", "owner", "conj", "comma", "adv")


def unasserted(tokens: list[Token]) -> set[int]:
    """The positions of the tokens that no claim may rest on."""
    if tokens[-MARGIN - 1].word == "?":
        return set(range(len(tokens)))
    hidden: set[int] = set()
    reach, denied = NOTHING, False
    for index in range(MARGIN, len(tokens) - MARGIN):
        word = tokens[index].word
        if reach and _ends(reach, tokens, index):
            reach = NOTHING
        if reach:
            hidden.add(index)
        denied = denied or word in ("no", "not", "without")
        # "No people in the street, such as vendors"
        reach = max(reach, CLAUSE if denied and word == "such as" else _reach(tokens, index))
        if word in words("denies clause", "absence", "guesses"):
            hidden.update(_withdrawn_subject(tokens, index))
    return hidden


def _reach(tokens: list[Token], index: int) -> int:
    before, token, after = tokens[index - 1 : index + 2]
    word = token.word
    if word in words("guesses"):
        if token.tag == "adv" and before.tag == "comma" and after.tag == "det":
            return ASIDE  # "a person, likely a chef, stands at a stove"
        return NOTHING if tokens[index + 2].word == "seen" else SENTENCE
    if word in words("denies clause"):
        return NOTHING if after.word in ("only", "just", "far") else CLAUSE
    if word == "than" and after.tag == "number":
        return NOTHING
    if word in words("denies phrase"):
        return PAUSE if after.tag == "ing" else PHRASES
    if word in words("intents"):
        return PAUSE
    if token.tag == "to" and after.tag in ("verb", "be", "aux"):
        return NOTHING if before.lemma in ("appear", "seem", "appearing") else PAUSE
    if word == "like":
        gives_examples = before.tag == "noun" and before.plural
        return NOTHING if gives_examples else PAUSE if after.tag == "pron" else PHRASES
    if word == "as" and after.word in ("a", "an"):
        # "serves as a table", but not "smiles as a dog runs by"
        return PHRASES if before.tag != "comma" else NOTHING
    if word in words("reads") and after.tag != "name" and token.tag != "noun":
        return CLAUSE if word.startswith("say") or before.word in ("that", "sign") else NOTHING
    if after.word == "of" and token.lemma in words("denies what follows of"):
        return PHRASES
    return NOTHING


def _ends(reach: int, tokens: list[Token], index: int) -> bool:
    token, after = tokens[index], tokens[index + 1]
    if token.word in (";", "but", ")"):
        return True
    if reach >= ASIDE:
        resumes = token.tag == "comma" and after.tag in ("verb", "be", "ed", "ing")
        return reach == ASIDE and resumes
    if _starts_clause(tokens, index):
        return True
    if reach == PAUSE:
        return token.tag == "comma" and after.tag not in ("noun", "adj", "conj")
    return reach == PHRASES and token.tag not in _IN_PHRASES and token.word not in ("of", "/")


def _starts_clause(tokens: list[Token], index: int) -> bool:
    before, token, after = tokens[index - 1 : index + 2]
    if token.word in (";", ":", "but", "while", "whereas", "although", "though", "just", "only"):
        return True
    if token.word == "and":
        return after.word in ("there", "it", "he", "she", "they") or (
            before.tag == "comma" and (after.word in ("the", "a", "an") or after.tag == "number")
        )
    return token.tag == "comma" and after.word in ("with", "there")


def _withdrawn_subject(tokens: list[Token], index: int) -> range:
    """The subject of "the driver is not visible" and "a dog may be hiding"."""
    before, token = tokens[index - 1], tokens[index]
    first = index - (before.tag in ("be", "aux"))
    while index - first < MAX_SUBJECT_TOKENS and tokens[first - 1].tag in (*_IN_PHRASES, "prep"):
        if _starts_clause(tokens, first - 1):
            break
        first -= 1
    if tokens[first - 1].tag in ("be", "verb", "aux"):
        # An earlier clause runs up to the last "and".
        first = max(
            (at + 1 for at in range(first, index) if tokens[at].tag == "conj"), default=first
        )
    if token.word in words("denies clause"):
        withdrawn = any(other.word in words("presence") for other in tokens[index + 1 : index + 4])
    elif token.word in words("absence"):
        withdrawn = before.tag == "be" and tokens[index + 1].tag != "det"
    else:
        is_new = tokens[first].word in ("a", "an", "some")
        withdrawn = token.tag == "aux" and is_new and tokens[index + 2].word != "seen"
    return range(first, index) if withdrawn else range(0)
