"""Cuts the false claims out of one sentence."""

import re
from collections.abc import Callable
from dataclasses import replace

from capcheck.claims.english.markdown import after_bullet, opening
from capcheck.claims.kinds import kind_of
from capcheck.claims.repair.cuts import Cut
from capcheck.claims.repair.dangling import points_back
from capcheck.claims.repair.grammar import Sentence, with_mended_article
from capcheck.claims.repair.mentions import Edit, Mention, shifted, within
from capcheck.claims.sentences import LONGEST_SENTENCE

Repaired = tuple[str | None, list[Mention], list[Edit]]
"""What is left of a text, the claims that it still makes, and the cuts."""
Cutter = Callable[[str, list[Mention], Mention], Cut | None]
"""Finds the least cut that takes one claim from a sentence. None makes the sentence go whole."""


def repair_sentence(text: str, mentions: list[Mention], cutter: Cutter | None = None) -> Repaired:
    original, edits = text, []
    while false := [mention for mention in mentions if mention.false]:
        # Objects first, since their attributes go with them, and the last first.
        false.sort(key=lambda mention: (mention.is_thing, mention.start), reverse=True)
        targets = false if len(text) <= LONGEST_SENTENCE else []
        cuts = ((target, (cutter or _cut)(text, mentions, target)) for target in targets)
        target, cut = next(((target, cut) for target, cut in cuts if cut), (false[0], None))
        if cut is None:
            return None, [], [Edit("sentence", target.concept, original)]
        removed = [text[start:end].strip() for start, end, _ in cut.changes]
        inserted = [new.strip() for _, _, new in cut.changes]
        changed = [pair for pair in zip(removed, inserted, strict=True) if pair[0] != pair[1]]
        edits += [Edit(cut.part, target.concept, *pair) for pair in changed]
        things = _things(mentions)
        text, mentions = _apply(text, mentions, cut)
        mentions = _without_orphans(mentions, things - _things(mentions))
    if edits and not mentions:
        return None, [], [Edit("sentence", edits[0].claim, original)]
    return text, mentions, edits


def _things(mentions: list[Mention]) -> set[str]:
    return {mention.concept for mention in mentions if mention.is_thing}


def _without_orphans(mentions: list[Mention], gone: set[str]) -> list[Mention]:
    """The claims about a thing go with it. Those that could stray are marked to be cut too."""
    left = []
    for mention in mentions:
        kind = kind_of(mention.kind)
        if not any(kind.rests_on(mention.concept, thing) for thing in gone):
            left.append(mention)
        elif kind.can_stray:
            left.append(replace(mention, false=True))
    return left


def _cut(text: str, mentions: list[Mention], target: Mention) -> Cut | None:
    """The grammar sees one statement: no bullet or label, and nothing past a semicolon."""
    first = opening(text)
    if target.start < first:  # A label, such as "**Left:**", is a claim of no thing.
        label = Cut("phrase", ((after_bullet(text), first, ""),))
        return None if target.is_thing else label
    breaks = [] if "(" in text else [stop.start() for stop in re.finditer("; ", text)]
    start = max((at + 2 for at in breaks if at < target.start), default=first)
    end = min((at for at in breaks if at >= target.end), default=len(text))
    things = [m for m in within(mentions, start, end) if m.is_thing]
    spans = [(m.start, m.end) for m in things]
    sentence = Sentence(text[start:end], spans, [(m.start, m.end) for m in things if m.false])
    tokens = sentence.locate((target.start - start, target.end - start))
    cut = kind_of(target.kind).cut(sentence, *tokens) if tokens else None
    if cut and not points_back(text[end:]):
        cut = Cut(cut.part, tuple((a + start, b + start, new) for a, b, new in cut.changes))
        return cut if _moved(target, cut) is None else None
    # What semicolons part may be the items of a list, and not statements.
    if not breaks or not sentence.has_verb(sentence.first, sentence.end) or ":" in text[first:]:
        return None
    if start > first:
        stop = len(text.rstrip(".!?")) if end == len(text) or points_back(text[end:]) else end
        return Cut("clause", ((start - 2, stop, ""),))
    rest = Sentence(text[end + 2 :], ())
    is_statement = rest[rest.first].tag != "conj" and rest.has_verb(rest.first, rest.end)
    is_free = is_statement and rest[rest.first + 1].tag != "comma" and not points_back(rest.text)
    return Cut("clause", ((start, end + 2, ""),)) if is_free else None


def _apply(text: str, mentions: list[Mention], cut: Cut) -> tuple[str, list[Mention]]:
    original = text
    for start, end, new in reversed(cut.changes):
        mended = with_mended_article(text[:start] + new, text[end:])
        # A mended article moves what follows it by one more character.
        padding = len(mended) - len(text) + end - start - len(new)
        step = Cut(cut.part, ((start, end, new),))
        moved = (_moved(mention, step) for mention in mentions)
        mentions = [shifted(m, padding) if m.start >= start else m for m in moved if m]
        text = mended
    like = original[opening(original) :]
    first = min(opening(original), cut.changes[0][0])
    return text[:first] + capitalised(text[first:], like), mentions


def _moved(mention: Mention, cut: Cut) -> Mention | None:
    """Where a claim stands after a cut. None if its last word, which is its head, is gone."""
    start, end = mention.start, mention.end
    for low, high, new in reversed(cut.changes):
        if low < end <= high:
            return None
        if high < end:
            change = len(new) - (high - low)
            start, end = (start if start < low else max(start, high) + change), end + change
    return replace(mention, start=start, end=end)


def capitalised(text: str, like: str) -> str:
    first = text[:1].upper()
    return first + text[1:] if like[:1].isupper() and len(first) == 1 else text
