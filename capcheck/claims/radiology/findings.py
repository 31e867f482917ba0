"""The anatomy, findings and devices that a clause claims, and their sides."""

from collections.abc import Iterator, Sequence, Set

from capcheck.claims.lexicon import words
from capcheck.claims.radiology.stances import Stance, stances
from capcheck.claims.radiology.studies import Clause
from capcheck.claims.radiology.terms import ANATOMY, FINDINGS, NEARBY, Term, is_grammar
from capcheck.core.types import Claim

BILATERAL = "bilateral"
_ONE_SIDE = ("left", "right")


def findings(caption: str, clause: Clause, regions: Set[str]) -> Iterator[Claim]:
    """`regions` is all the anatomy that the caption names, which says what "effusion" means."""
    effusion = "pleural effusion" if regions.isdisjoint(words("other effusions")) else "effusion"
    terms = clause.terms
    for at, stance in enumerate(stances(terms, next(iter(clause.technique), None))):
        term = terms[at]
        if stance is Stance.MENTIONED or not term.has(*ANATOMY, *FINDINGS):
            continue
        start = terms[_first_modifier(terms, at)].start if term.has(*FINDINGS) else term.start
        side = _side(terms, at)
        for concept in term.concepts(*ANATOMY, *FINDINGS):
            name = effusion if concept == "effusion" else concept
            if stance is Stance.DENIED:
                denied = _denied(name, side, _place(terms, at))
                yield Claim(caption[start : term.end], start, term.end, denied, "absence")
                continue
            yield Claim(caption[start : term.end], start, term.end, name)
            if side:
                (value,) = side.concepts("side")
                text = caption[side.start : side.end]
                yield Claim(text, side.start, side.end, f"{value} {name}", "attribute", name, value)


def other_sides(value: str | None) -> tuple[str, ...]:
    """The sides that would hold instead. Empty if the value is no side."""
    is_side = value in (*_ONE_SIDE, BILATERAL)
    return tuple(side for side in _ONE_SIDE if side != value) if is_side else ()


def parts_of_denial(concept: str) -> list[str]:
    """The thing denied, then the concepts that would put it where it is denied."""
    thing, _, place = concept.partition(" in the ")
    side, _, rest = thing.partition(" ")
    return [rest, thing] if other_sides(side) else [thing, place] if place else [thing]


def _denied(name: str, side: Term | None, place: Term | None) -> str:
    """A denial holds only where it is placed: "no mass in the left kidney"."""
    sided = f"{side.concepts('side')[0]} " if side else ""
    if not place:
        return sided + name
    sided = "" if sided == f"{BILATERAL} " else sided
    return f"{name} in the {sided}{place.concepts(*ANATOMY)[0]}"


def _first_modifier(terms: Sequence[Term], at: int) -> int:
    first = at
    while first > max(at - NEARBY, 0) and terms[first - 1].text in words("finding modifiers"):
        first -= 1
    return first


def _before(terms: Sequence[Term], at: int) -> Iterator[Term]:
    """The words of a thing's own phrase, the nearest first."""
    for term in reversed(terms[max(at - NEARBY, 0) : at]):
        if is_grammar(term) and not term.has("side"):
            return
        yield term


def _after(terms: Sequence[Term], at: int) -> Iterator[Term]:
    """The words that place a finding: "is seen in the right lower lobe"."""
    following = terms[at + 1 : at + 1 + NEARBY]
    if not terms[at].has(*FINDINGS) or not following:
        return
    if following[0].text not in words("location words") and following[0].text != "bilaterally":
        return
    for term in following:
        is_link = term.text in words("location words", "finding modifiers")
        if term.has(*FINDINGS) or not (is_link or term.has("side", *ANATOMY)):
            return
        yield term


def _place(terms: Sequence[Term], at: int) -> Term | None:
    if not terms[at].has(*FINDINGS):
        return None
    # The place of "the appendix is not dilated" is its subject.
    is_predicate = at > 2 and terms[at - 1].text == "not" and terms[at - 2].text in words("be")
    near = (*_before(terms, at), *_after(terms, at), *([terms[at - 3]] if is_predicate else ()))
    return next((term for term in near if term.has(*ANATOMY)), None)


def _side(terms: Sequence[Term], at: int) -> Term | None:
    """The word that gives a thing's side, which is the patient's."""
    thing = terms[at]
    if thing.has("side"):
        return thing
    if not thing.has("paired anatomy", *FINDINGS):
        return None
    for term in _before(terms, at):
        if term.has("side"):
            # "Both lesions" are two, and "both lungs" are one on each side.
            is_count = term.text == "both" and not thing.has("paired anatomy")
            return None if is_count or _is_one_of_two(terms, term, thing) else term
        if term.has("anatomy") or term.text in words("unsided parts"):
            return None
    for term in _after(terms, at):
        if term.has("anatomy"):
            return None
        if term.has("side"):
            return term if _is_place(terms, terms.index(term)) else None
    return None


def _is_one_of_two(terms: Sequence[Term], side: Term, thing: Term) -> bool:
    """As in "left greater than right effusions" and "right upper and left lower lobe opacity"."""
    at = terms.index(side)
    for other in reversed(range(max(at - 4, 0), at)):
        if terms[other].has("side"):
            return not other or terms[other - 1].text not in words("location words")
        if terms[other].has(*(FINDINGS if thing.has(*FINDINGS) else (*ANATOMY, *FINDINGS))):
            break
    return False


def _is_place(terms: Sequence[Term], side: int) -> bool:
    """Not so for "on the left of the image", "in the left lobe of the liver", or two places."""
    rest = terms[side + 1 : side + 1 + NEARBY]
    if rest and (rest[0].text in ("of", "panel") or rest[0].has("picture")):
        return False
    for term in rest:
        if term.has(*FINDINGS):
            break
        if term.has("anatomy") or term.text in words("unsided parts"):
            return False
        if term.has("side") and term.senses["side"] != terms[side].senses["side"]:
            # The second side of "in the left apex and right effusion" has a finding of its own.
            return any(one.has(*FINDINGS) for one in _phrase_from(terms, terms.index(term)))
    return True


def _phrase_from(terms: Sequence[Term], at: int) -> Iterator[Term]:
    for term in terms[at + 1 : at + 1 + NEARBY]:
        if is_grammar(term):
            return
        yield term
