"""The object claims of sentences in another language. Where a rule is unsure, there is none."""

import re
from collections.abc import Collection, Iterator, Sequence

from capcheck.claims.foreign.language import NO_THING, Language, Noun, Sense, Token
from capcheck.claims.sentences import LONGEST_SENTENCE, QUOTED
from capcheck.core.types import Claim, Span

# So many words may stand between a cue such as "sin" and its thing, or an amount and its "de".
REACH = 4

# French "l'eau d'été" holds no quotation, and so single marks must stand free.
_QUOTED = re.compile(
    rf"{QUOTED}|«[^«»]{{1,200}}»|»[^«»]{{1,200}}«|„[^„“”]{{1,200}}[“”]"
    r"|[「『《][^」』》]{1,200}[」』》]"
)
_COMMAS = frozenset(",\uff0c")


def foreign_claims(
    caption: str, sentences: Sequence[tuple[Span, Language]], ignored: Collection[int]
) -> list[Claim]:
    found = [one for span, language in sentences for one in _things(caption, span, language)]
    topics = {sense.topic for _, senses in found if len(senses) == 1 for sense in _usual(senses)}
    return [
        Claim(caption[start:end], start, end, concept)
        for (start, end), senses in found
        if (concept := _concept(senses, topics)) != NO_THING
        and not any(at in ignored for at in range(start, end))
    ]


def _usual(senses: Sequence[Sense]) -> list[Sense]:
    return [sense for sense in senses if not sense.is_rare]


def _concept(senses: Sequence[Sense], topics: Collection[str]) -> str:
    """A "vela" is a sail beside a boat, and else a candle. Beside a bed too, it is left out."""
    fitting = {sense.concept for sense in senses if sense.topic in topics}
    concepts = fitting or {sense.concept for sense in _usual(senses)}
    return concepts.pop() if len(concepts) == 1 else NO_THING


def _things(caption: str, span: Span, language: Language) -> Iterator[tuple[Span, Sequence[Sense]]]:
    if span[1] - span[0] > LONGEST_SENTENCE or caption[span[1] - 1] in "?\uff1f":
        return
    tokens = language.tokens(caption, span)
    quotes = [quote.span() for quote in _QUOTED.finditer(caption, *span)]
    nouns = [noun for noun in language.nouns(tokens) if not language.is_other_word(tokens, noun)]
    hidden = _unasserted(tokens, nouns, language)
    for previous, noun in zip([None, *nouns], nouns, strict=False):
        start, end = tokens[noun.first].start, tokens[noun.last].end
        if noun.first in hidden or any(low <= start < high for low, high in quotes):
            continue
        if _is_quality(tokens, noun, previous, language):
            continue
        if noun.senses[0].may_be_no_noun and not _is_noun(tokens, noun, previous, language):
            continue
        yield (start, end), noun.senses


def _is_noun(tokens: list[Token], noun: Noun, previous: Noun | None, language: Language) -> bool:
    """As after an article, or in "manzanas y naranjas"."""
    is_listed = (
        previous is not None
        and previous.last + 2 == noun.first
        and tokens[noun.first - 1].word in language.listed("and") | _COMMAS
    )
    return (is_listed and noun.senses[0].plural) or language.expects_noun(tokens, noun)


def _is_quality(tokens: list[Token], noun: Noun, previous: Noun | None, language: Language) -> bool:
    """As the bus of "parada de autobús", the glass of "table en verre", "pantalón color café"."""
    link = tokens[noun.first - 1].word if noun.first else ""
    if link in language.listed("made of"):
        is_after_thing = previous is not None and noun.first - previous.last <= REACH - 1
        return is_after_thing and previous is not None and previous.senses[0].topic != "people"
    if link not in language.listed("of"):
        return False
    before = (
        t.word for t in reversed(tokens[: noun.first - 1]) if not language.is_adjective(t.word)
    )
    head = next(before, "")
    return language.listed("amounts").isdisjoint({head, head[:-1], head.removesuffix("es")})


def _unasserted(tokens: list[Token], nouns: list[Noun], language: Language) -> set[int]:
    """The tokens that are denied, guessed, compared, awaited, or one of two choices."""
    inside = {at for noun in nouns for at in range(noun.first, noun.last + 1)}
    starts = {noun.first: noun for noun in nouns}

    def cues(name: str) -> list[Span]:
        return [span for span in language.cues(name, tokens) if span[0] not in inside]

    stops = {first for first, _ in cues("turns")}
    stops |= {at for at, token in enumerate(tokens) if token.word in language.clause_ends}
    hidden: set[int] = set()
    for name in ("denials", "doubts"):
        for first, last in cues(name):
            end = min((stop for stop in stops if stop > last), default=len(tokens))
            hidden.update(range(last, end))
            # In "der Fahrer ist nicht zu sehen", the thing denied comes first.
            if name == "denials":
                hidden.update(_denied_before(tokens, first, starts, stops, end))
    for _, last in (*cues("not the next"), *cues("or")):
        hidden.update(_next_things(tokens, last, starts, language))
    for first, _ in cues("or"):
        hidden.update([noun.first for noun in nouns if 0 < first - noun.last < REACH][-1:])
    for first, _ in language.cues("not the last", tokens):
        near = (noun for noun in nouns if noun.last < first)
        hidden.update(
            noun.first
            for noun in near
            if all(language.is_adjective(token.word) for token in tokens[noun.last + 1 : first])
        )
    return hidden


def _denied_before(
    tokens: list[Token], cue: int, starts: Collection[int], stops: Collection[int], end: int
) -> range:
    """The clause up to a denial that no thing follows."""
    commas = [at for at, token in enumerate(tokens) if token.word in _COMMAS]
    end = min([end, *(at for at in commas if at > cue)])
    if any(cue < start < end for start in starts):
        return range(0)
    return range(max((at for at in (*stops, *commas) if at < cue), default=0), cue)


def _next_things(
    tokens: list[Token], cue: int, starts: dict[int, Noun], language: Language
) -> Iterator[int]:
    """The thing after a cue, with those that are listed after it."""
    at, joins = cue + 1, language.listed("and", "or") | _COMMAS
    while at < min(cue + 1 + REACH, len(tokens)):
        if noun := starts.get(at):
            yield at
            cue = noun.last + 1
            while cue < len(tokens) and language.is_adjective(tokens[cue].word):
                cue += 1
            if cue == len(tokens) or tokens[cue].word not in joins:
                return
            at = cue
        elif not tokens[at].word.isalnum() or tokens[at].word in language.listed("turns", "and"):
            return
        at += 1
