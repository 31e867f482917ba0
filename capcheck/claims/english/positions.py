"""Finds where in the frame a thing is said to be."""

import re
from collections.abc import Iterator

from capcheck.claims.english.attachment import (
    REACH,
    is_of_body,
    is_worn,
    last_verb,
    opens_clause,
    phrase_lead,
    subject_after,
    subject_before,
    thing_from,
    verbs_before,
)
from capcheck.claims.english.statement import Found, Statement, Wording, pattern, wordings
from capcheck.claims.english.tokens import MARGIN, Token
from capcheck.claims.lexicon import words

_VALUES = {
    **dict.fromkeys(("left", "leftmost"), "left"),
    **dict.fromkeys(("right", "rightmost"), "right"),
    **dict.fromkeys(("top", "upper", "topmost"), "top"),
    **dict.fromkeys(("bottom", "lower"), "bottom"),
    **dict.fromkeys(("center", "centre", "middle", "central", "centered", "centred"), "centre"),
    "centrally": "centre",
}
_SIDE_WORD = re.compile(rf"\b(?:{'|'.join(_VALUES)})\b")
_FRAME = "(?:image|picture|photo|photograph|frame|scene|shot|composition|view|canvas|illustration)"
_SIDE = "(?:left|right|top|bottom|upper|lower|center|centre|middle|central|leftmost|rightmost)"
_AREA = f"""(?:(?:far|very|extreme|immediate|exact|dead|foreground|background|back|front)[ -])?
    (?P<sides>{_SIDE}(?:(?: |-| - ){_SIDE})?)(?:[ -](?:hand|most))?
    (?P<part> (?:side|half|third|edge|corner|part|portion|area|section|region|quadrant|margin
    |foreground|background))?
    (?P<frame> of (?:the |this )?{_FRAME})?"""
_FILLS = "(?:occup(?:y|ies|ying)|fill(?:s|ing)?|dominat(?:es?|ing)|tak(?:es?|ing) up)"
_PLACE = pattern(
    f"""(?:(?P<link>(?:(?:off|over|up|down) )?(?:on|in|at|to|towards?|near|along|across)
    |(?:close|closer|closest) to|(?P<fills>{_FILLS})(?: (?:most|much) of)?) )?
    (?:(?:the|our) (?P<whose>(?:viewer|{_FRAME}) 's )?|(?P<stage>frame|camera) )?{_AREA}
    (?P<holds> (?:shows|features|has|holds|contains|is (?:\\w+ly )?
    (?:taken up|occupied|dominated|filled) (?:by|with)))?
    |(?P<centred>centered|centred|centrally (?:placed|positioned|located|framed))
    (?: (?:in|within) the {_FRAME})?"""
)
_LABEL = re.compile(
    rf"(?i)[\W\d]*(?:(?:on|in|at|to) the )?{_AREA.replace(chr(10) + '    ', '')}[*_]*:"
)
_HAVING = ("with", "has", "have", "features", "holds", "contains")
_TOWARDS = ("to", "toward", "towards")
# "A fork on the table on the left" places the fork.
_THROUGH = ("on", "in", "at", "on top of", "atop")


def places(tokens: list[Token]) -> Iterator[Wording]:
    """The phrases that name a part of the frame."""
    for place in wordings(_PLACE, tokens):
        if _is_of_frame(tokens, place):
            yield place


def _is_of_frame(tokens: list[Token], place: Wording) -> bool:
    """Not so "on the left bank", "in the middle of the road" and "on the left and right"."""
    match, after = place.match, tokens[place.end]
    if match["centred"]:
        return after.word not in ("on", "around", "upon", "between") and after.tag != "noun"
    if not match["link"]:
        is_whole = match["frame"] or match["whose"] or match["sides"] in ("left", "right")
        is_whole = is_whole or match["part"] in (" half", " third")
        return bool(match["holds"] and is_whole and opens_clause(tokens, place.first))
    if match["holds"] or match["frame"] or match["whose"]:
        return after.tag != "noun" or _is_verb(after)
    if after.word in ("of", "or", "/") or after.tag in ("adj", "name", "owner"):
        return False
    if after.tag == "noun" and not _is_verb(after):
        return False
    following = [token.word for token in tokens[place.end + 1 : place.end + 3]]
    if after.word in ("and", "to") and following[following[0] == "the"] in _VALUES:
        return False
    if match["sides"] in ("upper", "lower", "central") and not match["part"]:
        return False
    has_article = " the " in f" {match[0]}" or match["stage"]
    is_upright = match["sides"] in ("top", "bottom") and match["link"] in ("on", "to")
    return not is_upright and bool(has_article or match["link"] in ("at", "on", "in"))


def _is_verb(token: Token) -> bool:
    return token.plural and token.lemma in words("verbs")


def find(said: Statement) -> Iterator[Found]:
    tokens = said.tokens
    if not said.things or not _SIDE_WORD.search(said.caption[slice(*_span(tokens))].lower()):
        return
    yield from _labelled(said)
    for place in places(tokens):
        if place.first in said.hidden or (noun := _subject(said, place)) is None:
            continue
        group = "centred" if place.match["centred"] else "sides"
        sides = list(_SIDE_WORD.finditer(place.match.string, *place.match.span(group)))
        for side in sides:
            at, value = place.token(side.start()), _VALUES[side[0]]
            # "The top centre" is not the centre, and "centre left" is hardly the left.
            if len(sides) == 1 or (value != "centre" and not _is_near_centre(sides, value)):
                yield Found(at, at, said.things[noun].concept, value)
    for thing in said.things.values():
        first = thing.phrase.first
        word = tokens[first].word.replace("-", "").removesuffix("hand")
        is_side = word in ("left", "right") and thing.noun.animate and not thing.noun.plural
        if tokens[first - 1].word == "the" and (is_side or word in ("leftmost", "rightmost")):
            yield Found(first, first, thing.concept, _VALUES[word])


def _span(tokens: list[Token]) -> tuple[int, int]:
    return tokens[MARGIN].start, tokens[-MARGIN - 1].end


def _is_near_centre(sides: list[re.Match[str]], value: str) -> bool:
    return value in ("left", "right") and any(side[0].startswith("cent") for side in sides)


def _labelled(said: Statement) -> Iterator[Found]:
    """As in "**Left side:** A dog"."""
    tokens = said.tokens
    label = _LABEL.match(said.caption, *_span(tokens))
    if not label or label["sides"].lower() in ("top", "bottom", "upper", "lower"):
        return  # These label clothes, too.
    colon = next(at for at, token in enumerate(tokens) if token.end >= label.end())
    if (noun := subject_after(said, colon)) is None:
        return
    sides = list(re.finditer(r"\w+", label["sides"]))
    for side in sides:
        value, start = _VALUES.get(side[0].lower()), label.start("sides") + side.start()
        at = next(at for at, token in enumerate(tokens) if token.end > start)
        if value and (len(sides) == 1 or value != "centre"):
            yield Found(at, at, said.things[noun].concept, value)


def _subject(said: Statement, place: Wording) -> int | None:
    tokens, match = said.tokens, place.match
    if match["holds"] and not match["link"]:
        return thing_from(said, place.end)
    if opens_clause(tokens, place.first):
        return None if match["holds"] else subject_after(said, place.end)
    first = place.first - (tokens[place.first - 1].tag == "comma")
    verb = last_verb(tokens, first)
    is_heading = (match["link"] or "").rpartition(" ")[2] in _TOWARDS
    if is_heading and verb and verb not in words("resting verbs"):
        return None  # "looks to the left"
    if verb in words("looking verbs") - {"see"}:
        return None
    noun = _one_of_several(said, first) or subject_before(said, first, _THROUGH, nearest=True)
    if noun is None or (is_of_body(tokens[noun]) and not match["frame"]):
        return None
    lead = phrase_lead(tokens, noun)
    if is_heading and not verb and _is_moved(tokens, noun, first):
        return None
    if match["frame"] or match["whose"]:
        return noun
    if re.search("left|right", match[0]):
        return None if _is_on_a_body(said, lead, match["part"] == " side") else noun
    return None if _has_host(said, lead, noun, first) else noun


def _is_moved(tokens: list[Token], noun: int, place: int) -> bool:
    """As in "throws a ball to the left" and "walks down a street to the left"."""
    lead = phrase_lead(tokens, noun)
    verbs = (last_verb(tokens, at) for at in range(lead + 1, place))
    allowed = words("resting verbs", "presenting verbs") | {None, "have"}
    return tokens[noun].lemma == "arrow" or any(verb not in allowed for verb in verbs)


def _has_host(said: Statement, lead: int, noun: int, place: int) -> bool:
    """The top in "a tower with a clock at the top" is the tower's, and not the frame's."""
    tokens = said.tokens
    start = max(lead - 2 * REACH, 0)
    has = any(token.word in _HAVING for token in tokens[start : lead + 1])
    hosts = (at for at in said.things if at < lead and tokens[at].lemma not in words("places"))
    is_laid_out = not has and not said.words.isdisjoint(("left", "right"))
    return (any(hosts) and not is_laid_out) or any(noun < at < place for at in said.things)


def _is_on_a_body(said: Statement, lead: int, is_side: bool) -> bool:
    """A jacket with "a logo on the left" has it on its wearer's left, and not the frame's."""
    tokens = said.tokens
    for at in range(lead, max(lead - 2 * REACH, MARGIN), -1):
        if tokens[at].word in _HAVING or tokens[at].word in ("wears", "wearing"):
            host = tokens[verbs_before(tokens, at) - 1]
            is_someone = host.animate or host.word in ("he", "she")
            has_sides = is_someone or host.head in words("have own sides")
            return is_worn(host) or is_of_body(host) or (has_sides and is_side)
    return False


def _one_of_several(said: Statement, place: int) -> int | None:
    """The benches of "two benches, one on the left and the other on the right"."""
    tokens = said.tokens
    at = verbs_before(tokens, place) - 1
    if tokens[at].word not in ("one", "another", "other") or at in said.hidden:
        return None
    several = [noun for noun in said.things if noun < at and tokens[noun].plural]
    is_alone = len(several) == 1 and not any(several[0] < noun < at for noun in said.things)
    return several[0] if is_alone else None
