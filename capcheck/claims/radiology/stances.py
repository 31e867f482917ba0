"""Whether a clause asserts, denies or only mentions each thing that it names."""

import re
from collections.abc import Sequence
from enum import Enum, auto

from capcheck.claims.lexicon import words
from capcheck.claims.radiology.terms import ANATOMY, FINDINGS, NEARBY, Term, is_grammar

_OPENS_ANEW = frozenset({"a", "an", "the", "mild", "moderate", "small", "severe"})
_DOUBTED_AFTER = re.compile(
    r" (exclude|ruled|versus|vs)|^ \? | (may|might|could) be (present|seen)"
    r"| (is|are|was|were) (\w+ )?(possible|suspected|(un)?likely|questioned|considered|favou?red)"
)
_DENIED_AFTER = re.compile(
    r" (is|are|was|were) (\w+ )?(absent|not (\w+ly )?"
    r"(seen|identified|present|visible|visuali[sz]ed|evident|demonstrated|detected|appreciated))"
    r"|^ (: )?(absent|none|no|negative|not \w+|(is|are) not) $"
)


class Stance(Enum):
    ASSERTED = auto()
    DENIED = auto()
    MENTIONED = auto()
    """Hedged, history, or denied only in part."""


def stances(terms: Sequence[Term], study: Term | None) -> list[Stance]:
    """The stance at each term. `study` is the first that says how the picture was made."""
    found = []
    has_past = study and any(term.has("history") for term in terms[: terms.index(study)])
    stance = Stance.MENTIONED if has_past else Stance.ASSERTED
    for at, term in enumerate(terms):
        stance = Stance.ASSERTED if has_past and term is study else _next(stance, terms, at)
        found.append(_own(stance, terms, at) if term.has(*ANATOMY, *FINDINGS) else stance)
    return found


def _next(stance: Stance, terms: Sequence[Term], at: int) -> Stance:
    """A cue holds for what follows it, until the sentence takes a turn."""
    term, before = terms[at], terms[at - 1].text if at else ""
    if term.has("hedge", "history", "removal") or term.text == "?":
        return Stance.MENTIONED
    if term.has("denial") and term.text != "non":
        return stance if stance is Stance.MENTIONED else Stance.DENIED
    if term.has("turn"):
        return (
            stance
            if term.text == ":" and before != "" and terms[at - 1].senses
            else Stance.ASSERTED
        )
    if term.has("showing") or term.text in ("showed", "revealed", "demonstrated"):
        is_governed = any(one.has("denial", "hedge") for one in terms[max(at - 2, 0) : at])
        return stance if is_governed else Stance.ASSERTED
    is_new_item = term.text == "with" or (before in (",", "and") and term.text in _OPENS_ANEW)
    return Stance.ASSERTED if stance is Stance.DENIED and is_new_item else stance


def _own(stance: Stance, terms: Sequence[Term], at: int) -> Stance:
    """Applies what stands right by a thing: "pneumothorax is not seen", "no other mass"."""
    phrase = _phrase_before(terms, at)
    if at and terms[at - 1].text == "non":
        return Stance.MENTIONED
    following = " ".join(term.text for term in _after_list(terms, at)[:NEARBY])
    rest = re.split(r"(?<= )(?:,|but |with |without |and no |which |that )", f" {following} ")[0]
    is_anatomy = not terms[at].has(*FINDINGS)
    if _DOUBTED_AFTER.search(rest) or any(term.has("removal") for term in terms[at + 1 : at + 4]):
        return Stance.MENTIONED
    if stance is Stance.ASSERTED and (denial := _DENIED_AFTER.search(rest)):
        # In "a liver mass is not seen" and "a mass in the liver is not seen", the liver is there.
        is_place = denial.start() > 0 or any(t.has(*FINDINGS) for t in terms[max(at - 4, 0) : at])
        return Stance.MENTIONED if is_anatomy and is_place else Stance.DENIED
    if stance is Stance.DENIED:
        opening = terms[max(at - len(phrase) - 1, 0) : at]
        is_partial = any(term.text in words("partial denials") for term in opening)
        return Stance.MENTIONED if is_anatomy or is_partial or _is_cause(terms, at) else stance
    if is_anatomy:
        return Stance.MENTIONED if _is_lacking(terms, at) else stance
    is_choice = rest.startswith(" or ") or (
        at > len(phrase) and terms[at - len(phrase) - 1].text == "or"
    )
    return Stance.MENTIONED if is_choice else stance


def _after_list(terms: Sequence[Term], at: int) -> Sequence[Term]:
    """What follows a thing. In "effusion, edema and pneumothorax are not seen", all share that."""
    following = terms[at + 1 : at + 1 + 3 * NEARBY]
    for end, term in enumerate(following):
        if term.text in ("are", "were") and any(one.text == "," for one in following[:end]):
            return following[end:]
        if is_grammar(term) and term.text not in (",", "and", "or"):
            break
    return following


def _phrase_before(terms: Sequence[Term], at: int) -> Sequence[Term]:
    first = at
    while first > max(at - NEARBY, 0) and not is_grammar(terms[first - 1]):
        first -= 1
    return terms[first:at]


def _is_cause(terms: Sequence[Term], at: int) -> bool:
    """ "No enhancement of the mass" does not deny the mass. "No evidence of a mass" does."""
    first = at - len(_phrase_before(terms, at))
    before = [term.text for term in terms[max(first - 3, 0) : first]]
    if before[-1:] in (["the"], ["this"], ["these"], ["its"]):
        return True
    before = [word for word in before if word not in ("a", "an", "any")]
    if not before or before[-1] not in words("prep") or terms[first - 1].has("denial"):
        return False
    return len(before) < 2 or before[-2] not in words("signs")


def _is_lacking(terms: Sequence[Term], at: int) -> bool:
    """As the organ is in "agenesis of the corpus callosum" and "renal agenesis"."""
    near = terms[max(at - 4, 0) : at + 2]
    return any(term.text in ("agenesis", "aplasia") for term in near)
