"""Finds the postures and movements of people and animals."""

from collections.abc import Iterator
from functools import cache

from capcheck.claims.english.attachment import subject_before
from capcheck.claims.english.statement import Found, Statement
from capcheck.claims.lexicon import words


@cache
def _actions() -> dict[str, str]:
    """Each form of a verb, with the one that a concept has."""
    entries = [entry.split(":") for entry in words("actions")]
    return {form: forms[0] for forms in entries for form in forms}


def find(said: Statement) -> Iterator[Found]:
    tokens, actions = said.tokens, _actions()
    for at, verb in enumerate(tokens):
        if verb.lemma not in actions or at in said.hidden:
            continue
        after = tokens[at + 1]
        if verb.tag not in ("verb", "ing") and verb.word not in ("seated", "asleep"):
            continue
        takes_object = after.tag in ("det", "number", "noun", "pron", "name")
        if takes_object or "or" in (after.word, tokens[at - 1].word):
            continue
        if after.tag == "adj" and tokens[at + 2].tag == "noun":
            continue
        if (noun := subject_before(said, at)) is None or not said.things[noun].noun.animate:
            continue
        thing, action = said.things[noun], actions[verb.lemma]
        if action != "flying" or thing.noun.head not in words("people"):
            yield Found(at, at, thing.concept, action)
