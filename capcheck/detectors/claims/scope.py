"""Finds the words that a sentence does not assert: the denied, guessed, intended or compared."""

from capcheck.detectors.claims.lexicon import words
from capcheck.detectors.claims.tokens import MARGIN, Token

# How far a cue reaches, from least to most.
NOTHING, PHRASES, PAUSE, CLAUSE, SENTENCE = range(5)
_IN_PHRASES = ("det", "number", "adj", "noun", "name", "owner", "conj", "comma", "adv")


def unasserted(tokens: list[Token]) -> set[int]:
    """The positions of the tokens that no claim may rest on."""
    if tokens[-MARGIN - 1].word == "?":
        return set(range(len(tokens)))
    hidden: set[int] = set()
    reach = NOTHING
    clause_start = MARGIN
    for index in range(MARGIN, len(tokens) - MARGIN):
        if reach and _ends(reach, tokens, index):
            reach = NOTHING
        if _starts_clause(tokens, index):
            clause_start = index + 1
        if reach:
            hidden.add(index)
        reach = max(reach, _reach(tokens, index))
        if _withdraws_subject(tokens, index, clause_start):
            hidden.update(range(clause_start, index))
            clause_start = index
    return hidden


def _reach(tokens: list[Token], index: int) -> int:
    before, token, after = tokens[index - 1 : index + 2]
    word = token.word
    if word in words("guesses"):
        return NOTHING if tokens[index + 2].word == "seen" else SENTENCE
    if word in words("denies clause"):
        return NOTHING if after.word in ("only", "just", "far") else CLAUSE
    if word in words("denies phrase"):
        return PHRASES
    if word in words("intents"):
        return PAUSE
    if token.tag == "to" and after.tag in ("verb", "be", "aux"):
        return NOTHING if before.lemma in ("appear", "seem", "appearing") else PAUSE
    if word == "like":
        gives_examples = before.tag == "noun" and before.plural
        return NOTHING if gives_examples else PAUSE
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
    if reach == SENTENCE:
        return False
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
            before.tag == "comma" and after.word in ("the", "a", "an")
        )
    return token.tag == "comma" and after.word in ("with", "there")


def _withdraws_subject(tokens: list[Token], index: int, clause_start: int) -> bool:
    """As in "the driver is not visible" and "a dog may be hiding"."""
    before, token = tokens[index - 1], tokens[index]
    if token.word in ("not", "n't", "cannot", "no longer", "nowhere"):
        following = tokens[index + 1 : index + 4]
        return any(other.word in words("presence") for other in following)
    if token.word in words("absence"):
        return before.tag == "be" and tokens[index + 1].tag != "det"
    if token.word in ("may", "might", "could", "would") and tokens[index + 2].word != "seen":
        return tokens[clause_start].word in ("a", "an", "some") and index - clause_start < 5
    return False
