"""Settles each word's part of speech from its neighbours, left to right.

Taggers trained on newspapers expect every sentence to have a main verb, and take "bears" for a verb
and "rides" for a noun. These rules are for captions.
"""

from capcheck.claims.english.tokens import EDGE, MARGIN, Token
from capcheck.claims.lexicon import can_be_verb, things, usual_tag, words

_OPENS_PHRASE = ("det", "number", "adj", "owner")
_SINGULAR_OPENERS = ("a", "an", "one", "this", "each", "every", "another")
_PLURAL_OPENERS = ("several", "many", "some", "various", "multiple", "these", "those", "a few")
_SUBJECTS = ("he", "she", "it", "they", "we", "i", "you", "who", "which", "that", "someone")


def tag(tokens: list[Token]) -> None:
    opener = MARGIN - 1  # The token before the current noun phrase: its determiner, if any.
    verb = EDGE  # The last verb.
    for index in range(MARGIN, len(tokens) - MARGIN):
        token = tokens[index]
        if token.tag in ("noun", "verb"):
            token.tag = "verb" if _is_verb(tokens, index, opener, verb) else "noun"
        elif tokens[index - 1].tag == "to" and token.word in words("verbs"):
            token.tag = "verb"  # "to hit", which the dictionary has as a past tense
        elif token.tag in ("ing", "ed"):
            token.tag = "adj" if _is_modifier(tokens, index) else token.tag
        else:
            token.tag = _other_tag(tokens, index)
        if token.tag not in ("adj", "noun", "name", "adv"):
            opener = index
        if token.tag == "verb":
            verb = token


def _is_verb(tokens: list[Token], index: int, opener: int, last_verb: Token) -> bool:
    token, after = tokens[index], tokens[index + 1]
    if tokens[index - 1].tag == "adv":
        index -= 1
    before = tokens[index - 1]
    is_thing = token.lemma in things()
    takes_object = after.tag in ("det", "number") or after.word in ("it", "them", "him")
    if is_thing and token.word.endswith("ing") and " " not in token.word:
        # "a man painting a fence"
        acts = before.animate or before.tag == "be" or before.word in _SUBJECTS or takes_object
        return acts and before.tag not in _OPENS_PHRASE and can_be_verb(token.word[:-3])
    if token.tag == "noun" and (not can_be_verb(token.lemma) or not _is_verb_form(token)):
        return False
    if before.word in words("colours") and tokens[index - 2].word == "in" and takes_object:
        return True  # "a man in black rides a horse"
    if before.tag in _OPENS_PHRASE:
        return token.tag == "verb" and token.plural and not is_thing
    if before.tag == "to":
        return not token.plural and (takes_object or after.tag != "noun" or _is_usual_verb(token))
    if before.word in _SUBJECTS or before.word in words("modals") or before.word == "n't":
        return True
    if before.tag in ("noun", "name", "pron"):
        return takes_object or _follows_subject(
            before, token, after, tokens[opener - 1 : opener + 1]
        )
    if before.tag in ("conj", "comma"):
        return takes_object or _continues_verbs(tokens[index - 2], token, after, last_verb)
    return token.tag == "verb" and before.tag != "prep"


def _continues_verbs(previous: Token, token: Token, after: Token, last_verb: Token) -> bool:
    """Tells "sits and watches" from "has mirrors and sinks"."""
    parallel = last_verb is not EDGE and last_verb.plural == token.plural
    if parallel and previous is last_verb:
        return True
    if token.lemma not in things() or token.lemma in words("need modifier"):
        return token.lemma in words("verbs") or (parallel and _is_usual_verb(token))
    in_list = previous.plural or after.tag in ("edge", "comma", "mark", "conj")
    return parallel and token.lemma in words("verbs") and not in_list


def _is_verb_form(token: Token) -> bool:
    """Not so "men" and "shelves", although one can man and shelve."""
    return token.word == token.lemma or token.word.endswith("s")


def _is_usual_verb(token: Token) -> bool:
    return token.lemma in words("verbs") or usual_tag(token.lemma).startswith("VB")


def _follows_subject(before: Token, token: Token, after: Token, openers: list[Token]) -> bool:
    """Tells "a man rides" from "train tracks", and "men surf" from "a dog park"."""
    if after.tag in ("be", "aux") or (after.word == "of" and token.tag == "noun"):
        return False
    if before.plural and before.word not in words("plural modifiers"):
        return True
    is_thing, is_listed = token.lemma in things(), token.lemma in words("verbs")
    ends = after.tag in ("edge", "mark", "comma", "conj")
    if not token.plural:
        # Only several subjects take this form: "a man and a woman stand", "a herd of sheep graze".
        several = any(other.word in ("and", "of") for other in openers)
        if is_thing:
            return is_listed and several and before.animate and not ends
        return token.tag == "verb" or (is_listed and not ends and (several or before.animate))
    if openers[1].word in _SINGULAR_OPENERS:
        return True
    if openers[1].tag == "number" or openers[1].word in _PLURAL_OPENERS:
        return token.tag == "verb" and not is_thing
    if before.animate or before.tag != "noun":
        is_bare = openers[1].tag in ("prep", "verb", "ing")  # "a box of dog treats"
        return is_listed or (not is_bare and not (ends and is_thing))
    return (is_listed and not ends) or (token.tag == "verb" and not is_thing)


def _is_modifier(tokens: list[Token], index: int) -> bool:
    """Tells "a parked car" from "a man riding horses"."""
    before, token, after = tokens[index - 1 : index + 2]
    if before.tag == "adv":
        before = tokens[index - 2]
    if after.tag not in ("noun", "adj", "ed", "name"):
        return False
    if token.tag == "ing" and before.word in ("both", "each", "all", "one", "another", "other"):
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
        if (before.tag in (*_OPENS_PHRASE, "noun") or before.word == "of") and not listed:
            return "adj" if word == "orange" and before.word in words("shades") else "noun"
    if token.tag in ("prep", "adv") and continues and before.word in ("a", "an", "the"):
        return "adj"  # "an outside table"
    return token.tag
