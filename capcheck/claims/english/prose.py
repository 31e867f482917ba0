"""The claims of English sentences: their things, and then what is said of those."""

from collections.abc import Iterator, Sequence

from capcheck.claims.english import (
    actions,
    attributes,
    counts,
    positions,
    relations,
    settings,
    texts,
)
from capcheck.claims.english.phrases import Phrase, concept_of, noun_phrases
from capcheck.claims.english.scope import unasserted
from capcheck.claims.english.senses import is_viewpoint
from capcheck.claims.english.statement import Found, Statement, Thing
from capcheck.claims.english.tagger import tag
from capcheck.claims.english.tokens import MARGIN, Token, tokenize
from capcheck.claims.kinds import KINDS
from capcheck.claims.lexicon import is_english, words
from capcheck.core.types import Claim, Span

# Asked about a clock's face or hands, both models look for a person's.
TIMEPIECES, DIAL = ("clock", "clocktower", "wristwatch"), ("face", "hand")

_FINDERS = {
    "attribute": attributes.find,
    "action": actions.find,
    "position": positions.find,
    "relation": relations.find,
    "setting": settings.find,
}


def passage_claims(caption: str, sentences: Sequence[Span], ignored: set[int]) -> list[Claim]:
    # One sentence often has no full stop. The last of several lacks it when a limit cut it short.
    ending = caption[: sentences[-1][1]] if sentences else ""
    cut_off = ending.endswith(("...", "\u2026")) or (
        len(sentences) > 1 and ending[-1].isalnum() and caption[sentences[-2][1] - 1] == "."
    )
    claims: list[Claim] = []
    passage: list[Statement] = []
    named: dict[str, Thing] = {}
    for sentence in sentences:
        unfinished = cut_off and sentence == sentences[-1]
        said = _statement(caption, sentence, ignored, unfinished)
        written = texts.asserted(said)
        said.hidden.update(at for one in written for at in range(one.first, one.last + 1))
        for noun, thing in _things(said, named):
            said.things[noun] = thing
            if thing.noun is said.tokens[thing.phrase.last]:
                start, end = said.tokens[thing.phrase.first].start, thing.noun.end
                claims.append(Claim(caption[start:end], start, end, thing.concept))
                named[thing.concept] = thing
        claims += (_claim(said, "text", found) for found in texts.find(said, written))
        for kind, find in _FINDERS.items():
            claims += (_claim(said, kind, found) for found in find(said))
        passage.append(said)
    claims += (_claim(said, "count", found) for said, found in counts.find(passage))
    return sorted(claims, key=lambda claim: claim.start)


def _claim(said: Statement, kind: str, found: Found) -> Claim:
    start, end = said.tokens[found.first].start, said.tokens[found.last].end
    concept = KINDS[kind].concept(found.subject, f"{found.value} {found.other}".rstrip())
    return Claim(said.caption[start:end], start, end, concept, kind, found.subject, found.value)


def _statement(caption: str, sentence: Span, ignored: set[int], cut_off: bool) -> Statement:
    """`cut_off` says that the sentence was left unfinished, so its last phrase may be too."""
    if cut_off:
        sentence = sentence[0], sentence[0] + len(caption[slice(*sentence)].rstrip(". \u2026"))
    tokens = tokenize(caption, sentence, ignored)
    tag(tokens)
    said = Statement(caption, tokens, unasserted(tokens), {token.word for token in tokens})
    if any(token.lemma in TIMEPIECES for token in tokens):
        said.hidden.update(at for at, token in enumerate(tokens) if token.lemma in DIAL)
    if "sign" in said.words:  # A "peace" sign is made with a hand.
        said.hidden.update(
            at + 1 for at, one in enumerate(tokens) if texts.is_gesture(caption, one)
        )
    if cut_off:
        said.hidden.add(len(tokens) - MARGIN - 1)
    return said


def _things(said: Statement, named: dict[str, Thing]) -> Iterator[tuple[int, Thing]]:
    """`named` holds the things that the caption has claimed so far."""
    tokens = said.tokens
    if not said.words.isdisjoint(("he", "she")):
        for at, token in enumerate(tokens):
            if token.animate:
                break
            if token.word in ("he", "she") and (meant := _meant_by(token.word, named)):
                yield at, meant._replace(phrase=Phrase(at, at))
    for whole in noun_phrases(tokens):
        if whole.last in said.hidden or _is_doubtful(tokens, whole):
            continue
        if not (found := concept_of(tokens, whole)):
            continue
        concept, phrase = found
        if concept in named or not is_viewpoint(tokens, phrase.first, phrase.last):
            yield whole.last, Thing(concept, phrase, tokens[phrase.last])


def _meant_by(pronoun: str, named: dict[str, Thing]) -> Thing | None:
    """The one person, or failing that the one animal, that "he" or "she" can be."""
    living = [thing for thing in named.values() if thing.noun.animate]
    people = [thing for thing in living if thing.noun.head in words("people")]
    other = words("female" if pronoun == "he" else "male")
    meant = [thing for thing in people or living if thing.noun.head not in other]
    return meant[0] if len(meant) == 1 and not meant[0].noun.plural else None


def _is_doubtful(tokens: list[Token], phrase: Phrase) -> bool:
    noun, after, later = tokens[phrase.last : phrase.last + 3]
    lead = phrase.first - 1
    for _ in range(2):
        lead -= tokens[lead].tag in ("det", "number", "name")
    # In "a dog kennle", the thing is the word that could not be read.
    is_misspelt = after.tag == "name" and after.word.isalpha() and not is_english(after.word)
    if is_misspelt and not noun.plural and noun.head not in words("people"):
        return True
    # Of "a cup or a bowl", neither need be there.
    if tokens[lead].word == "or" and tokens[lead - 1].tag in ("noun", "comma"):
        return True
    if after.word == "or" and later.word not in ("two", "more"):
        return later.tag in ("det", "number", "adj", "noun")
    # What a bottle holds is a guess.
    is_contents = tokens[lead].word == "of" and tokens[lead - 1].lemma in words("vessels")
    return is_contents and noun.lemma in words("drinks")
