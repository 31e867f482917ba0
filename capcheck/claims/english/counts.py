"""Finds how many there are said to be of a thing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from capcheck.claims.english.attachment import REACH, is_of_body
from capcheck.claims.english.statement import Found, Statement, Thing
from capcheck.claims.english.tokens import Token
from capcheck.claims.kinds.counts import NUMBERS, bounds, spelt
from capcheck.claims.lexicon import words

# A larger number in digits is more likely a year or a model: "747 jets".
LARGEST = 100

_TENS = {"twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60}
_WORTH = {word: number for number, word in enumerate(NUMBERS)} | _TENS
_WORTH |= {"a dozen": 12, "dozen": 12, "half a dozen": 6, "two dozen": 24, "a hundred": 100}
_VAGUE = {
    **dict.fromkeys(("several", "some", "a few", "few", "multiple", "various"), "several"),
    **dict.fromkeys(("many", "numerous", "countless"), "many"),
    "a couple": "two or three",
}
_LOTS = ("lot", "plenty", "dozen", "hundred", "thousand", "crowd", "multitude")
# The words before a number, what they make of it, and how far they move it.
_HEDGES = {
    said: meaning
    for phrases, meaning in {
        "about, around, approximately, roughly, nearly, almost, close to, some": ("about", 0),
        "at least, no fewer than, no less than, upwards of, minimum of": ("at least", 0),
        "not just, not only": ("at least", 0),
        "at most, up to, no more than, as many as, maximum of": ("at most", 0),
        "more than, over, well over, just over": ("at least", 1),
        "fewer than, less than, under, just under": ("at most", -1),
        "exactly, only, just, precisely": ("", 0),
    }.items()
    for said in phrases.split(", ")
}
_ALSO_PREPOSITIONS = ("around", "over", "under", "close to")
_SINGLE = ("single", "lone", "solitary")
_FURTHER = frozenset({"another", "other", "others", "more", "additional", "second", "remaining"})


class _Count(NamedTuple):
    said: int
    """Which statement it is in."""
    thing: Thing
    found: Found


def find(passage: Sequence[Statement]) -> Iterator[tuple[Statement, Found]]:
    """A number is the picture's whole count only if the passage tells of no more such things."""
    counts = defaultdict(list)
    for index, said in enumerate(passage):
        for noun, thing in said.things.items():
            if found := _count(said, noun, thing):
                counts[thing.concept].append(_Count(index, thing, found))
    for own in counts.values():
        exact = [one for one in own if one.found.value not in ("several", "many")]
        yield from ((passage[one.said], one.found) for one in own if one not in exact)
        if not exact:
            continue
        largest = max(exact, key=lambda one: bounds(one.found.value)[0])
        value = largest.found.value
        if _has_more(passage, largest, own):
            if (fewest := bounds(value)[0]) > 1:
                yield (
                    passage[largest.said],
                    largest.found._replace(value=f"at least {spelt(fewest)}"),
                )
        else:
            yield from ((passage[one.said], one.found) for one in exact if one.found.value == value)


def _has_more(passage: Sequence[Statement], count: _Count, counts: list[_Count]) -> bool:
    said, thing = passage[count.said], count.thing
    is_one = count.found.value == "one"
    if is_one and not said.words.isdisjoint(_FURTHER):
        return True
    for other in counts:
        opener = passage[other.said].tokens[other.found.first - 1]
        is_earlier = (other.said, other.found.first) < (count.said, count.found.first)
        is_beside = other.said == count.said and not _is_divided(said, count, other)
        is_vague = other.found.value in ("several", "many")
        is_apart = is_earlier or is_beside or is_vague or other.found.value == count.found.value
        if is_apart and other is not count and opener.word not in ("the", "these", "all"):
            return True
    is_divided = any(one.found.value == "one" for one in counts) and not is_one
    for index, one in enumerate(passage):
        for mention in one.things.values():
            if mention is thing or not _overlaps(thing, mention):
                continue
            openers = [
                token.word for token in one.tokens[mention.phrase.first - 2 : mention.phrase.last]
            ]
            if not _FURTHER.isdisjoint(openers) and "the" not in openers and not is_divided:
                return True
            is_new = mention.concept == thing.concept and openers[1] in ("a", "an")
            if is_one and (mention.noun.plural or is_new):
                return True
            if is_new and (index, mention.phrase.last) < (count.said, thing.phrase.last):
                return True
    return False


def _is_divided(said: Statement, whole: _Count, part: _Count) -> bool:
    """As in "five dogs, with two dogs asleep"."""
    between = said.tokens[whole.thing.phrase.last + 1 : part.found.first]
    return any(token.word in ("with", "including", ":", "-", "\u2013", ";") for token in between)


def _overlaps(thing: Thing, other: Thing) -> bool:
    are_people = {thing.noun.head, other.noun.head} <= words("people")
    return thing.concept == other.concept or (
        are_people and "person" in (thing.concept, other.concept)
    )


def _count(said: Statement, noun: int, thing: Thing) -> Found | None:
    tokens, token = said.tokens, thing.noun
    at = thing.phrase.first - 1
    while noun - at < REACH and tokens[at].tag in ("adv", "name", "adj") and not _worth(tokens[at]):
        at -= 1
    at += bool(_worth(tokens[at + 1])) and at + 1 < noun  # "twenty-five" is taken for an adjective
    if tokens[at].word in ("a", "an", "the", "one") and tokens[at + 1].word in _SINGLE:
        is_kind = tokens[at + 1].word == "single" and (
            tokens[at + 2].lemma in words("counted measures") - {"person", "man", "car"}
            or token.head == "bed"
        )
        span = (at + (tokens[at].word != "one"), at + 1, "one") if not is_kind else None
    elif tokens[at].word == "of":
        span = _amount(tokens, at - 1, token)
    elif tokens[at].word in _VAGUE:
        span = at, at, _VAGUE[tokens[at].word]
    else:
        span = _number(tokens, at, noun)
    if span is None or thing.phrase.last != noun or token is not tokens[noun]:
        return None
    first, last, value = span
    is_plural = token.plural or token.head in words("same in plural")
    if not (is_plural if value.rpartition(" ")[2] != "one" else not token.plural):
        return None
    if is_of_body(token) or (token.lemma in words("plural only") and token.lemma == thing.concept):
        return None
    is_shared = "each" in said.words or tokens[noun + 1].word in ("per", "apiece")
    if last in said.hidden or (is_shared and _follows_each(tokens, first, noun)):
        return None
    if not _FURTHER.isdisjoint((tokens[first - 1].word, tokens[last + 1].word)):
        return None
    return Found(first, last, thing.concept, value)


def _follows_each(tokens: list[Token], first: int, noun: int) -> bool:
    is_next = tokens[noun + 1].word in ("each", "per", "apiece") or tokens[noun + 2].word == "each"
    return is_next or any(token.word == "each" for token in tokens[:first])


def _amount(tokens: list[Token], at: int, noun: Token) -> tuple[int, int, str] | None:
    """Of "a pair of", "a large herd of" and "lots of"."""
    lemma = tokens[at].lemma
    if lemma == "a couple":
        return at, at + 1, _VAGUE[lemma]
    first = at
    while tokens[first - 1].tag == "adj":
        first -= 1
    first -= tokens[first - 1].word in ("a", "an")
    if lemma in ("pair", "couple", "trio") and not tokens[at].plural:
        value = {"pair": "two", "couple": "two or three", "trio": "three"}[lemma]
        is_whole = tokens[first - 1].tag != "number" and noun.head not in words("pairs")
        return (first, at + 1, value) if is_whole else None
    if lemma.removesuffix("s") in _LOTS:
        return first, at + 1, "many"
    is_one_crowd = tokens[first].word in ("a", "an") or tokens[first - 1].tag == "edge"
    return (first, at + 1, "several") if lemma in words("crowds") and is_one_crowd else None


def _worth(token: Token) -> int | None:
    word = token.word
    if word.isascii() and word.isdigit():
        return int(word) if int(word) <= LARGEST and word[0] != "0" else None
    tens, _, units = word.partition("-")
    if tens in _TENS and 0 < _WORTH.get(units, 0) < 10:
        return _TENS[tens] + _WORTH[units]
    return _WORTH.get(word)


def _number(tokens: list[Token], last: int, noun: int) -> tuple[int, int, str] | None:
    """Of "three", "about ten", "two or three" and "five or more"."""
    first, hedge = last, ""
    if tokens[last - 1].word == "or" and tokens[last].word in ("more", "so"):
        first, hedge = last - 2, "at least" if tokens[last].word == "more" else "about"
    if not (high := _worth(tokens[first])):
        return None
    if last + 1 < noun and tokens[last + 1].word in words("counted measures"):
        return None
    if (pair := f"{tokens[first - 1].word} {tokens[first].word}") in _WORTH:
        first, high = first - 1, _WORTH[pair]
    elif tokens[first - 1].word in _TENS and high < 10:
        first, high = first - 1, high + _TENS[tokens[first - 1].word]
    value = spelt(high)
    low = _worth(tokens[first - 2])
    if tokens[first - 1].word in ("or", "to") and low and low < high:
        first, value = first - 2, f"{spelt(low)} {tokens[first - 1].word} {value}"
    elif (
        [tokens[first - back].word for back in (3, 1)] == ["between", "and"] and low and low < high
    ):
        first, value = first - 3, f"{spelt(low)} to {value}"
    before = tokens[first - 1]
    # A name, an age, a price or a time: "route 66 signs", "$5 pizzas", "10:30 trains".
    is_joined = before.end == tokens[first].start and before.word not in ("", "(")
    is_named = before.tag in ("noun", "name") and tokens[first].word.isdigit()
    if is_joined or is_named or before.tag == "number" or before.word in ("a", "an", "number"):
        return None
    for size in (3, 2, 1):
        said = " ".join(token.word for token in tokens[first - size : first]).replace("_", " ")
        if said in _HEDGES and (
            said not in _ALSO_PREPOSITIONS or _expects_noun(tokens, first - size - 1)
        ):
            first, (hedge, step) = first - size, _HEDGES[said]
            value = spelt(max(high + step, 1)) if value == spelt(high) else value
            break
    return first, last, f"{hedge} {value}".lstrip()


def _expects_noun(tokens: list[Token], at: int) -> bool:
    """After such a word, "around" and "over" are no prepositions."""
    token = tokens[at]
    if token.tag == "be":
        return any(one.word == "there" for one in tokens[max(at - 2, 0) : at])
    presents = token.lemma in words("presenting verbs")
    return presents or token.tag in ("edge", "aux", "prep", "comma", "conj", "mark")
