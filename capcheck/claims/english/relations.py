"""Finds how one thing is said to stand to another."""

from collections.abc import Iterator

from capcheck.claims.english.attachment import (
    is_of_body,
    is_worn,
    last_verb,
    opens_clause,
    phrase_lead,
    subject_after,
    subject_before,
    thing_from,
)
from capcheck.claims.english.statement import Found, Statement
from capcheck.claims.english.tokens import Token
from capcheck.claims.lexicon import stem, words

_PLACES = {
    **dict.fromkeys(("on", "on top of", "atop", "upon"), "on"),
    **dict.fromkeys(("under", "underneath", "beneath"), "under"),
    **dict.fromkeys(("above", "over"), "above"),
    **dict.fromkeys(("next to", "beside", "alongside"), "next to"),
    **dict.fromkeys(("near", "by", "close to"), "near"),
    **{word: word for word in ("below", "in", "inside", "outside", "behind", "in front of")},
}
# These say where only after some verbs: not in "works on a laptop" or "pulled by a horse".
_AMBIGUOUS = frozenset({"on", "upon", "in", "over", "by"})
_OF_ANYTHING = {"face": "facing", "touch": "touching", "carry": "carrying", "pull": "pulling"}
_OF_THE_LIVING = {
    **{verb: f"{verb}ing" for verb in "hold push throw catch eat feed kick read".split()},  # noqa: SIM905
    **{"ride": "riding", "chase": "chasing", "cut": "cutting", "hug": "hugging", "pet": "petting"},
}
_SIDES = ("left", "right")
# What is on a desk next to a lamp is next to the lamp.
_THROUGH = ("on", "in", "at", "on top of", "ride", "hold", "carry")


def find(said: Statement) -> Iterator[Found]:
    if len(said.things) < 2:
        return
    tokens = said.tokens
    for at, token in enumerate(tokens):
        if token.tag not in ("prep", "verb", "ing") and token.word not in (*_SIDES, "far"):
            continue
        if not (link := _link(tokens, at)) or at in said.hidden:
            continue
        first, end, value = link
        if tokens[first - 1].word == "or" or (other := thing_from(said, end)) is None:
            continue
        noun = _subject(said, first, other, value)
        if noun is not None and _is_plain(said, noun, tokens[first].word, value, other):
            subject, second = said.things[noun].concept, said.things[other].concept
            yield Found(first, end - 1, subject, value, second)


def _link(tokens: list[Token], at: int) -> tuple[int, int, str] | None:
    """Where the relation's words start and end, and its value."""
    before, token, after, later = tokens[at - 1 : at + 3]
    if token.word in _PLACES:
        is_double = token.word in ("inside", "outside") and after.word == "of"
        return (
            None
            if before.word in ("all", "from")
            else (at, at + 1 + is_double, _PLACES[token.word])
        )
    if token.word == "far":
        end = at + 1 + (after.word == "away")
        return (at, end + 1, "far from") if tokens[end].word == "from" else None
    if token.word in _SIDES:
        end = at + 1 + (after.word == "side")
        first = at - (before.word in ("immediate", "far"))
        if tokens[first - 1].word == "the" and tokens[first - 2].word in ("to", "on", "at"):
            first -= 2
        is_whole = tokens[end].word == "of" and tokens[first - 1].tag not in ("det", "adj")
        return (first, end + 1, f"to the {token.word} of") if is_whole else None
    verb = stem(token.word) if token.tag != "prep" else ""
    if verb == "face" and (after.word, later.word) == ("away", "from"):
        return at, at + 3, "facing away from"
    value = _OF_ANYTHING.get(verb) or _OF_THE_LIVING.get(verb)
    has_particle = verb == "hold" and after.word in ("up", "onto", "out")
    return (at, at + 1 + has_particle, value) if value else None


def _subject(said: Statement, first: int, other: int, value: str) -> int | None:
    tokens = said.tokens
    word = tokens[first].word
    if tokens[first].tag in ("verb", "ing"):
        return subject_before(said, first)
    if opens_clause(tokens, first):
        return None if word in ("in", "by", "over") else subject_after(said, other + 1)
    if tokens[first - 1].tag == "comma" and word not in _AMBIGUOUS:
        return _after_pause(said, first - 1)
    verb = last_verb(tokens, first)
    if verb and word in _AMBIGUOUS:
        moves = verb in words("moving verbs") and word != "by"
        if not moves and verb not in words("resting verbs"):
            return None
    elif verb in words("looking verbs") - {"see"}:
        return None
    is_around = value in ("next to", "near", "behind", "in front of", "under")
    return subject_before(said, first, _THROUGH if is_around else ())


def _after_pause(said: Statement, comma: int) -> int | None:
    """The cat of "a cat sits on a shelf, next to a vase", if the sentence has said no more."""
    tokens, noun = said.tokens, min(said.things)
    rest = tokens[noun + 1 : comma]
    links = [at for at in range(noun + 1, comma) if tokens[at].tag == "prep"]
    if len(links) != 1 or any(token.tag in ("comma", "conj", "clause", "mark") for token in rest):
        return None
    is_resting = last_verb(tokens, links[0]) in words("resting verbs")
    return noun if is_resting and subject_before(said, links[0]) == noun else None


def _is_plain(said: Statement, noun: int, word: str, value: str, other: int) -> bool:
    """Whether the words have their plain sense between these two things."""
    subject, second = said.things[noun].noun, said.things[other].noun
    if noun == other or is_of_body(subject) or is_of_body(second):
        return False
    lead = said.tokens[phrase_lead(said.tokens, noun) : noun]
    if second.lemma == "wall" and any(token.lemma in words("artworks") for token in lead[1:]):
        return False  # In "a painting of a hill on a wall", the hill is not on the wall.
    if value in _OF_THE_LIVING.values():
        return subject.animate and second.lemma not in ("wave", "rein")
    if value == "on":
        return not (subject.animate and second.head in words("devices")) and not is_worn(second)
    is_ground = second.head in words("backdrop") and second.head not in words("enclosures")
    if value == "in":
        return not is_ground and not is_worn(second) and second.lemma not in ("mirror", "rain")
    if value.startswith("to the ") and word in ("on", "at"):
        # What is "on the left of the table" is on the table.
        return not is_ground and second.head not in words("surfaces", "places", "enclosures")
    return True
