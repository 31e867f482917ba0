"""Finds a thing's colours, materials and other visible qualities."""

from collections.abc import Iterator

from capcheck.claims.english.attachment import subject_before
from capcheck.claims.english.phrases import Phrase
from capcheck.claims.english.statement import Found, Statement, Thing
from capcheck.claims.english.tokens import EDGE, MARGIN, Token
from capcheck.claims.lexicon import families, words

MAX_COLOUR_TOKENS = 8
# These are plain to see only in some things: an open door, but not an open field.
_ONLY_OF = {
    "open": "can be open",
    "closed": "can be open",
    "full": "can be full",
    "long": "can be long",
    "short": "can be long",
    "curly": "can be long",
    "straight": "can be long",
}
_COPULAS = frozenset({"is", "are", "be", "was", "were", "painted", "made", "colored", "coloured"})
_DEGREES = ("painted", "also", "mostly", "mainly", "primarily", "predominantly", "completely")
_CLOTHING = Thing("clothing", Phrase(0, 0), EDGE)


def find(said: Statement) -> Iterator[Found]:
    tokens = said.tokens
    for thing in said.things.values():
        if thing.phrase.first < thing.phrase.last:
            for first, last in _modifiers(tokens, thing):
                yield from _found(said, first, last, thing)
    if said.words.isdisjoint(words("colours", "materials", "patterns", "states")):
        return
    for at, token in enumerate(tokens):
        if token.word in _COPULAS and token.tag != "adj":
            yield from _predicate(said, at)
        elif token.word in ("in", "wearing", "wears", "wear"):
            yield from _dress(said, at)


def _found(said: Statement, first: int, last: int, thing: Thing) -> Iterator[Found]:
    quality = " ".join(token.word for token in said.tokens[first : last + 1])
    if quality in _ONLY_OF and thing.noun.head not in words(_ONLY_OF[quality]):
        return
    # A colour said of a person is about descent, or about a team.
    if thing.noun.head in words("people") or last in said.hidden:
        return
    if set(quality.split()).isdisjoint(thing.concept.split()):
        quality = quality.replace(" ,", ",").replace("-", " ").replace("&", "and")
        yield Found(first, last, thing.concept, quality)


def _is_colour(token: Token) -> bool:
    if "-" not in token.word:
        return token.word in words("colours")
    parts = token.word.split("-")
    if parts[1:] in (["colored"], ["coloured"]):  # Only so is "cream" a colour.
        return any(parts[0] in close for close in families("rival colours").values())
    allowed = words("colours", "shades")
    return any(part in words("colours") for part in parts) and all(
        part in allowed or part in ("and", "colored", "coloured") for part in parts
    )


def _colour_run(tokens: list[Token], first: int, limit: int) -> int | None:
    """The last token of "dark blue" or "red, white and blue", if such a run starts at `first`."""
    last = None
    for index in range(first, min(limit, len(tokens) - MARGIN)):
        token = tokens[index]
        joins = last is not None and token.word in ("and", "&", ",")
        if _is_colour(token):
            last = index
        elif not joins and token.word not in words("shades"):
            break
    return last


def _quality(tokens: list[Token], first: int, limit: int) -> int | None:
    """The last token of the quality that starts here."""
    last = _colour_run(tokens, first, limit)
    is_single = tokens[first].word in words("materials", "patterns", "states")
    return first if last is None and is_single else last


def _modifiers(tokens: list[Token], thing: Thing) -> Iterator[tuple[int, int]]:
    index = thing.phrase.first
    while index < thing.phrase.last:
        last = _quality(tokens, index, thing.phrase.last)
        if last is not None and _describes_noun(tokens, index, last):
            yield index, last
        index = (index if last is None else last) + 1


def _describes_noun(tokens: list[Token], first: int, last: int) -> bool:
    """Not so in "red haired doll", "red or blue bus" and "half empty glass"."""
    after = tokens[last + 1]
    of_whole = after.word in ("colored", "coloured", "painted") or after.word in words(
        "patterns", "states"
    )
    if after.word.endswith("ed") and after.tag != "noun" and not of_whole:
        return False
    return tokens[first - 1].word not in ("or", "half", "nearly", "almost", "partially", "partly")


def _predicate(said: Statement, verb: int) -> Iterator[Found]:
    """As in "the bus is large and red", and "a table made of wood"."""
    tokens, first = said.tokens, verb + 1
    if tokens[verb].word == "made":
        if tokens[first].word not in ("of", "from", "out of"):
            return
        first += 1
    first += tokens[first].word in _DEGREES and tokens[first].word not in _COPULAS
    if tokens[first].word in ("a", "an"):
        spans = _named_shade(tokens, first + 1)
    else:
        spans = _qualities(tokens, first)
    if spans and (noun := subject_before(said, verb)) is not None:
        for first, last in spans:
            yield from _found(said, first, last, said.things[noun])


def _qualities(tokens: list[Token], first: int) -> list[tuple[int, int]]:
    """Of "large and red" and "long and blonde"."""
    spans = []
    is_pair = tokens[first].tag == "adj" and tokens[first + 1].word == "and"
    if is_pair and _colour_run(tokens, first, first + 1) is None:
        spans = [(first, first)] * (_quality(tokens, first, first + 1) is not None)
        first += 2
    last = _quality(tokens, first, first + MAX_COLOUR_TOKENS)
    if last is None or _goes_on(tokens, last) or tokens[last + 1].word in ("of", "to", "for"):
        return spans
    return [*spans, (first, last)]


def _named_shade(tokens: list[Token], start: int) -> list[tuple[int, int]]:
    """After the article of "is a pale yellow", "a rich red colour" or "a shade of orange"."""
    first = start
    while tokens[first].tag == "adj" and _colour_run(tokens, first, first + 2) is None:
        first += 1
    is_named = tokens[first].word == "shade" and tokens[first + 1].word == "of"
    first += 2 * is_named
    if (last := _colour_run(tokens, first, first + MAX_COLOUR_TOKENS)) is None:
        return []
    is_named |= tokens[last + 1].word in ("color", "colour", "hue", "shade", "tone")
    is_bare = tokens[last + 1].tag in ("edge", "mark") and tokens[last].word != "orange"
    return [(first, last)] if (is_named or is_bare) and tokens[last + 1].word != "or" else []


def _goes_on(tokens: list[Token], last: int) -> bool:
    """Whether the quality is a modifier after all, or one of two guesses."""
    after = tokens[last + 1]
    after = tokens[last + 2] if after.tag == "comma" and tokens[last + 2].tag == "adj" else after
    return after.tag in ("noun", "adj", "name") or after.word == "or"


def _dress(said: Statement, link: int) -> Iterator[Found]:
    """As in "a man in black" and "she is dressed all in white"."""
    tokens = said.tokens
    first = link + 1 + (tokens[link + 1].word == "all")
    last = _colour_run(tokens, first, first + MAX_COLOUR_TOKENS)
    if last is None or last in said.hidden or _goes_on(tokens, last):
        return
    link -= tokens[link - 1].word == "all"
    is_dressed = tokens[link].word.startswith("wear") or tokens[link - 1].word in (
        "dressed",
        "clad",
    )
    if is_dressed or (link - 1 in said.things and tokens[link - 1].head in words("people")):
        yield from _found(said, first, last, _CLOTHING)
