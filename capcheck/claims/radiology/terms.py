"""Reads a radiologist's text as a row of terms, each with what it means."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache

from capcheck.claims.lexicon import CACHED_WORDS, is_name, words

FAMILIES = ("modality", "sequence", "contrast", "plane", "projection")
"""The roles that say how a picture was made. Each role is a list in `words/radiology.txt`."""
ANATOMY = ("anatomy", "paired anatomy")
REGIONS = ("in the head", "in the chest", "in the belly", "in a limb")
FINDINGS = ("finding", "device")
NEARBY = 8
"""How many terms may lie between a thing and the side, place or verdict that goes with it."""
_CUES = (
    *("side", "picture", "other sense", "denial", "removal", "hedge", "turn", "showing"),
    *("narration", "this picture", "comparison", "elsewhere", "history"),
)
_GRAMMAR = ("det", "number", "prep", "conj", "be", "aux", "pron", "clause")
_TOKEN = re.compile(r"[^\W_]+(?:['\u2019]s\b)?|[,;:()/?]")
# The ending of a singular and of its plural, in English, Latin and Greek.
_PLURALS = (
    *(("", "s"), ("s", "ses"), ("x", "xes"), ("y", "ies"), ("a", "ae"), ("us", "i")),
    *(("um", "a"), ("sis", "ses"), ("ix", "ices"), ("oma", "omata")),
)
# "Aroma" and "Tacoma" have too little before their endings to be diseases.
_SHORTEST_DISEASE = 7

Senses = dict[str, tuple[str, ...]]


@dataclass(frozen=True, slots=True, eq=False)
class Term:
    """A listed wording, or else one word or mark."""

    text: str
    """In lower case, with one space between its words."""
    start: int
    end: int
    senses: Senses
    """Its concepts in each of its roles."""

    def has(self, *roles: str) -> bool:
        return not self.senses.keys().isdisjoint(roles)

    def concepts(self, *roles: str) -> list[str]:
        return [concept for role in roles for concept in self.senses.get(role, ())]


def read_terms(caption: str, start: int, end: int) -> list[Term]:
    tokens = list(_TOKEN.finditer(caption, start, end))
    written = [token[0] for token in tokens]
    lower = [word.lower() for word in written]
    terms: list[Term] = []
    at = 0
    while at < len(tokens):
        size, senses = _longest(written, lower, at)
        text = " ".join(lower[at : at + size])
        term = Term(text, tokens[at].start(), tokens[at + size - 1].end(), senses)
        if size == 1 and terms and (joined := _with_head(terms[-1], term)):
            terms[-1] = joined
        else:
            terms.append(term)
        at += size
    return terms


def is_grammar(term: Term) -> bool:
    """Whether it is a mark or a function word, and so no part of a noun phrase."""
    return not term.text[0].isalnum() or term.text in words(*_GRAMMAR) or term.has(*_CUES[3:])


@cache
def members(family: str) -> tuple[str, ...]:
    return tuple(sorted({concept for concept, _ in _entries(family)}))


def wordings(*roles: str) -> list[str]:
    return [wording for wording, senses in _wordings().items() if senses.keys() & set(roles)]


def _longest(written: list[str], lower: list[str], at: int) -> tuple[int, Senses]:
    for size in range(min(_reach().get(lower[at], 0), len(lower) - at), 0, -1):
        for form in (written, lower):
            if senses := _wordings().get(" ".join(form[at : at + size])):
                return size, senses
    disease = disease_of(lower[at])
    return 1, {"finding": (disease,)} if disease else {}


@lru_cache(CACHED_WORDS)
def disease_of(word: str) -> str | None:
    """The singular of a word with the ending of a disease, as "appendicitis" has."""
    endings = tuple(words("disease endings"))
    singulars = (word.removesuffix(many) + one for one, many in _PLURALS if word.endswith(many))
    for stem in (word, *singulars):
        if stem.endswith(endings):
            is_other = len(stem) < _SHORTEST_DISEASE or stem in words("no diseases")
            return None if is_other or is_name(stem) else stem
    return None


def _with_head(before: Term, head: Term) -> Term | None:
    """An unlisted name with a telling last word: "Paget's disease", "nephrostomy tube"."""
    noun = head.text.removesuffix("s")
    role = next((role for role in FINDINGS if noun in words(f"{role} heads")), None)
    if not role or before.senses or is_grammar(before) or not before.text[0].isalpha():
        return None
    if before.text in words("finding modifiers", "partial denials", "adj"):
        return None
    name = re.sub(r"['\u2019]s$", "", before.text)
    return Term(f"{before.text} {head.text}", before.start, head.end, {role: (f"{name} {noun}",)})


def _entries(role: str) -> Iterator[tuple[str, str]]:
    """Each concept of a list with each of its wordings."""
    for entry in sorted(words(role)):
        names = entry.split(":") if len(entry) > 1 else [entry]
        yield from ((names[0].removeprefix("="), name) for name in names if name[0] != "=")


@cache
def _wordings() -> dict[str, Senses]:
    listed: dict[str, Senses] = defaultdict(dict)
    for role in (*FAMILIES, *ANATOMY, *FINDINGS, *_CUES):
        for concept, wording in _entries(role):
            if concept not in (known := listed[wording].get(role, ())):
                listed[wording][role] = (*known, concept)
    plurals = {
        wording.removesuffix(one) + many: senses
        for wording, senses in listed.items()
        for one, many in _PLURALS
        # The plural of a short cue, such as "no" or "L", would be some other word.
        if wording.endswith(one) and (len(wording) > 3 or senses.keys() & {*ANATOMY, "modality"})
    }
    return plurals | listed


@cache
def _reach() -> dict[str, int]:
    """The most words in a wording that starts with each word."""
    split = sorted((wording.lower().split() for wording in _wordings()), key=len)
    return {parts[0]: len(parts) for parts in split}
