"""Settles each word's part of speech from its neighbours, left to right.

Taggers trained on newspapers expect every sentence to have a main verb, and take "bears" for a verb
and "rides" for a noun. These rules are for captions.
"""

from capcheck.detectors.claims.lexicon import can_be_verb, things, usual_tag, words
from capcheck.detectors.claims.tokens import EDGE, MARGIN, Token

_OPENS_PHRASE = ("det", "number", "adj", "owner")
_SUBJECTS = ("he", "she", "it", "they", "we", "i", "you", "who", "which", "that", "someone")


def tag(tokens: list[Token]) -> None:
    opener = EDGE  # The determiner of the noun phrase that is being read.
    verb = EDGE  # The last verb.
    for index in range(MARGIN, len(tokens) - MARGIN):
        token = tokens[index]
        if token.tag in ("noun", "verb"):
            token.tag = "verb" if _is_verb(tokens, index, opener, verb) else "noun"
        elif token.tag in ("ing", "ed"):
            token.tag = "adj" if _is_modifier(tokens, index) else token.tag
        else:
            token.tag = _other_tag(tokens, index)
        if token.tag in ("det", "number"):
            opener = token
        elif token.tag not in ("adj", "noun", "name", "adv"):
            opener = EDGE
        if token.tag == "verb":
            verb = token


def _is_verb(tokens: list[Token], index: int, opener: Token, last_verb: Token) -> bool:
    token, after = tokens[index], tokens[index + 1]
    if tokens[index - 1].tag == "adv":
        index -= 1
    before = tokens[index - 1]
    is_thing = token.lemma in things()
    takes_object = after.tag == "det" or after.word in ("it", "them", "him")
    if is_thing and token.word.endswith("ing") and " " not in token.word:
        # "a man painting a fence"
        acts = before.animate or before.tag == "be" or before.word in _SUBJECTS or takes_object
        return acts and before.tag not in _OPENS_PHRASE and can_be_verb(token.word[:-3])
    if token.tag == "noun" and (not can_be_verb(token.lemma) or not _is_verb_form(token)):
        return False
    if before.tag in _OPENS_PHRASE:
        return token.tag == "verb" and token.plural and not is_thing
    if before.tag == "to":
        return not token.plural and (takes_object or after.tag != "noun" or _is_usual_verb(token))
    if before.word in _SUBJECTS or before.word in words("modals") or before.word == "n't":
        return True
    if before.tag in ("noun", "name", "pron"):
        return takes_object or _follows_subject(before, token, after, opener)
    if before.tag in ("conj", "comma"):
        parallel = last_verb is not EDGE and last_verb.plural == token.plural
        if parallel and _is_usual_verb(token) and after.tag not in ("edge", "comma", "mark"):
            return token.lemma in words("verbs") or not is_thing
        return takes_object or (parallel and tokens[index - 2] is last_verb)
    return token.tag == "verb" and before.tag != "prep"


def _is_verb_form(token: Token) -> bool:
    """Not so "men" and "shelves", although one can man and shelve."""
    return token.word == token.lemma or token.word.endswith("s")


def _is_usual_verb(token: Token) -> bool:
    return token.lemma in words("verbs") or usual_tag(token.lemma).startswith("VB")


def _follows_subject(before: Token, token: Token, after: Token, opener: Token) -> bool:
    """Tells "a man rides" from "train tracks", and "men surf" from "a fruit stand"."""
    if after.tag in ("be", "aux") or (after.word == "of" and token.tag == "noun"):
        return False
    if before.plural and before.word not in words("plural modifiers"):
        return True
    is_thing = token.lemma in things()
    if not token.plural:
        usual = token.lemma in words("verbs")
        return (usual and before.animate) or (not is_thing and (usual or token.tag == "verb"))
    if opener.word in ("a", "an", "one", "this", "each", "every", "another") or not is_thing:
        return True
    if opener.tag == "number":
        return False
    if before.animate or before.tag == "pron":
        return _is_usual_verb(token) or after.tag in ("prep", "adv", "to")
    return token.lemma in words("verbs") and after.tag not in ("edge", "mark", "comma", "conj")


def _is_modifier(tokens: list[Token], index: int) -> bool:
    """Tells "a parked car" from "a man riding horses"."""
    before, token, after = tokens[index - 1 : index + 2]
    if before.tag == "adv":
        before = tokens[index - 2]
    if after.tag not in ("noun", "adj", "ed", "name"):
        return False
    if before.tag in _OPENS_PHRASE:
        return token.tag == "ed" or before.word not in words("colours") or _is_opened(tokens, index)
    return token.tag == "ed" and before.tag not in ("noun", "pron", "name")


def _is_opened(tokens: list[Token], index: int) -> bool:
    """Not so in "a man in red holding flowers"."""
    return tokens[index - 2].tag != "prep"


def _other_tag(tokens: list[Token], index: int) -> str:
    before, token, after = tokens[index - 1 : index + 2]
    word = token.word
    continues = after.tag in ("noun", "adj", "name")
    if word == "'s" and before.tag in ("pron", "clause", "adv"):
        return "be"
    if word == "that" and before.tag in ("prep", "edge"):
        return "det"
    if word == "can" and after.tag not in ("be", "verb", "adv") and before.tag in _OPENS_PHRASE:
        return "noun"
    if token.tag == "to" and before.word in words("before spatial to"):
        return "prep"
    if word in words("adjective or noun") and not continues and after.tag != "ed":
        listed = after.tag in ("conj", "comma") and tokens[index + 2].tag == "adj"
        if before.tag in (*_OPENS_PHRASE, "noun") and not listed:
            return "adj" if word == "orange" and before.word in words("shades") else "noun"
    if token.tag in ("adj", "adv") and not continues and before.word in ("a", "an", "the"):
        return "adj"
    if token.tag in ("prep", "adv") and continues and before.word in ("a", "an", "the"):
        return "adj"  # "an outside table"
    return token.tag
