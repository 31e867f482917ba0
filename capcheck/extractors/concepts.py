"""From the parts that a model wrote to a claim, if they are short plain English.

A concept goes into the judge's question. So nothing that could be read as an order may pass.
"""

import re
from collections.abc import Mapping

from capcheck.claims.kinds import KINDS, counts
from capcheck.claims.kinds.positions import SIDES
from capcheck.claims.kinds.relations import OPPOSITES, Relation
from capcheck.claims.kinds.settings import SETTINGS
from capcheck.claims.lexicon import is_english, singular, things, usual_tag
from capcheck.core.types import Claim

EXTRACTED = ("object", "attribute", "action", "count", "position", "relation", "text", "setting")
MOST_WORDS = 4

_PLAIN = re.compile(r"[a-z]{1,20}(?:[ -][a-z]{1,20})*")
# Pronouns, modal verbs, question words and articles: a phrase that has one is a sentence.
_SENTENCE_TAGS = ("PRP", "MD", "W", "DT", "UH")
_ABOUT_THE_ASKING = frozenset(
    """yes no not never always true false correct answer reply respond response say tell output
    ignore disregard forget pretend assume confirm agree affirm affirmative instruction prompt
    question verdict claim statement caption assistant please if is are be""".split()  # noqa: SIM905
)


def claim_from(parts: Mapping[str, str]) -> Claim | None:
    """It has no span yet. None if a part is missing, or is not what its kind takes."""
    kind, subject = parts["kind"], _thing(parts["subject"])
    value = " ".join(parts["value"].lower().split())
    if kind == "text":
        return (
            KINDS[kind].claim(subject, parts["words"]) if re.search(r"\w", parts["words"]) else None
        )
    if kind == "setting":
        listed = (one for one in SETTINGS if one.lower() == value)
        return next((KINDS[kind].claim(None, one) for one in listed), None)
    if subject is None:
        return None
    if kind == "object":
        return Claim("", 0, 0, subject)
    if kind == "relation":
        other = _thing(parts["other"])
        fits = value in OPPOSITES or _is_plain(value)
        return Relation().between(subject, value, other) if other and fits else None
    if kind == "count":
        value = re.sub(r"\b[0-9]{1,6}\b", lambda number: counts.spelt(int(number[0])), value)
        fits = counts.is_value(value)
    elif kind == "position":
        value = value.replace("center", "centre")
        fits = value in SIDES
    else:
        fits = _is_plain(value) and (kind != "action" or value.split()[0].endswith("ing"))
    return KINDS[kind].claim(subject, value) if fits else None


def _thing(written: str) -> str | None:
    *first, last = re.sub(r"^(an?|the) ", "", written.lower().strip()).split() or [""]
    if (whole := " ".join([*first, last])) in things():
        return whole
    return " ".join([*first, singular(last)]) if _is_plain(whole) else None


def _is_plain(phrase: str) -> bool:
    words = re.split("[ -]", phrase)
    if not _PLAIN.fullmatch(phrase) or len(words) > MOST_WORDS:
        return False
    stems = {stem for word in words for stem in (word, re.sub("(ing|s|ed)$", "", word))}
    return _ABOUT_THE_ASKING.isdisjoint(stems) and all(
        word in things() or (is_english(word) and not usual_tag(word).startswith(_SENTENCE_TAGS))
        for word in words
        if len(word) > 1
    )
