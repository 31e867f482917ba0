"""A claim where it stands in the text, and the record of a cut."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from capcheck.claims.english.phrases import concept_of, noun_phrases
from capcheck.claims.kinds import kind_of
from capcheck.claims.repair.grammar import Sentence

_DEFINITE = frozenset({"the", "this", "these", "his", "her", "its", "their"})


@dataclass(frozen=True)
class Mention:
    """A claim, where it stands in the caption."""

    start: int
    end: int
    kind: str
    concept: str
    false: bool

    @property
    def is_thing(self) -> bool:
        return kind_of(self.kind).is_thing


@dataclass(frozen=True)
class Edit:
    part: str
    """tag, attribute, item, phrase, clause or sentence; dangling for what depended on a cut; mend
    for a defect; rewrite for a model's new caption."""
    claim: str | None
    removed: str
    inserted: str = ""


def shifted(mention: Mention, by: int) -> Mention:
    return replace(mention, start=mention.start + by, end=mention.end + by)


def within(mentions: Sequence[Mention], start: int, end: int) -> list[Mention]:
    """The mentions of a part of the text, counted from that part's start."""
    return [shifted(m, -start) for m in mentions if start <= m.start and m.end <= end]


def unclaimed(text: str, mentions: Sequence[Mention], absent: Collection[str]) -> list[Mention]:
    """The words that take an `absent` thing for granted: "ready to catch the ball"."""
    lower = text.lower()
    if not any(concept in lower for concept in absent):
        return []
    tokens = Sentence(text, ()).tokens
    claimed = {mention.end for mention in mentions}
    return [
        Mention(tokens[phrase.first].start, noun.end, "object", noun.lemma, True)
        for phrase in noun_phrases(tokens)
        if (noun := tokens[phrase.last]).lemma in absent
        and noun.end not in claimed
        and tokens[phrase.first - 1].word in _DEFINITE
        and concept_of(tokens, phrase)
    ]
