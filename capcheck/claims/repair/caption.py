"""Repairs a caption part by part, and drops what a cut leaves dangling."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from capcheck.claims.kinds import kind_of
from capcheck.claims.lexicon import words
from capcheck.claims.repair.cuts import Cut
from capcheck.claims.repair.dangling import dangles
from capcheck.claims.repair.grammar import Sentence, with_mended_article
from capcheck.claims.sentences import split_sentences
from capcheck.core.types import Span

# "A man" is all that may be left of a caption, and no use as one.
FEWEST_WORDS = 3
# A longer run of words is no sentence that the rules know, and would take them quadratic time.
LONGEST_SENTENCE = 1000

_CONNECTIVE = re.compile(
    r"(?i)(additionally|furthermore|moreover|also|in addition|besides|however|lastly|finally),\s+"
)
_TAG_ITEM = re.compile(r"[^,\n\uff0c]+")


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
    """tag, attribute, item, phrase, clause, sentence, or dangling for what depended on a cut."""
    claim: str | None
    removed: str
    inserted: str = ""


@dataclass(frozen=True)
class Repair:
    caption: str
    edits: list[Edit] = field(default_factory=list)


def repair(
    caption: str, style: str, mentions: Sequence[Mention], protected: Collection[str] = ()
) -> Repair | None:
    """The caption without its false claims, or None if nothing whole and checked would be left.

    Neither a `protected` term nor an invented subject word is ever lost.
    """
    if all(mention.false for mention in mentions):
        return None
    if style == "tags":
        result = _without_tags(caption, mentions)
    else:
        result = _without_words(caption, style, mentions)
    terms = [*protected, *words("subject words")]
    if result is None or _terms_in(caption, terms) != _terms_in(result.caption, terms):
        return None
    return result


def _terms_in(text: str, terms: list[str]) -> set[str]:
    def spaced(phrase: str) -> str:
        return " " + " ".join(re.findall(r"[^\W_]+", phrase.casefold())) + " "

    whole = spaced(text)
    return {term for term in terms if spaced(term) in whole}


def _without_words(caption: str, style: str, mentions: Sequence[Mention]) -> Repair | None:
    spans = split_sentences(caption)
    if not all(any(a <= m.start and m.end <= b for a, b in spans) for m in mentions if m.false):
        return None
    texts: list[str | None] = []
    edits: list[Edit] = []
    lost: list[str] | None = []
    standing = 0
    for start, end in spans:
        text: str | None = caption[start:end]
        own = [_shift(m, -start) for m in mentions if start <= m.start and m.end <= end]
        left: list[Mention]
        if style == "prose" and dangles(caption[start:end], lost):
            made, text, left = [Edit("dangling", None, caption[start:end])], None, []
        else:
            text, left, made = _repair_sentence(caption[start:end], own, style == "prose")
        if text and texts and not any(texts) and (opening := _CONNECTIVE.match(text)):
            made.append(Edit("dangling", None, opening[0].strip()))
            text = _capitalised(text[opening.end() :], like=text)
        kept = {mention.concept for mention in left}
        gone = [m for m in own if m.is_thing and m.concept not in kept]
        lost = None if text is None else [caption[start + m.start : start + m.end] for m in gone]
        texts.append(text)
        edits += made
        standing += len(left)
    repaired = _joined(caption, spans, texts)
    finished = _is_whole(caption, spans, texts)
    if not standing or not finished or len(repaired.split()) < FEWEST_WORDS:
        return None
    return Repair(repaired, edits)


def _repair_sentence(
    text: str, mentions: list[Mention], is_prose: bool
) -> tuple[str | None, list[Mention], list[Edit]]:
    original, edits = text, []
    while false := [mention for mention in mentions if mention.false]:
        # Objects first, since their attributes go with them, and the last first.
        target = max(false, key=lambda mention: (mention.is_thing, mention.start))
        things = [(m.start, m.end) for m in mentions if m.is_thing]
        cut = None
        if is_prose and len(text) <= LONGEST_SENTENCE:
            sentence = Sentence(text, things)
            if tokens := sentence.locate((target.start, target.end)):
                cut = kind_of(target.kind).cut(sentence, *tokens)
        if cut is None or _moved(target, cut) is not None:
            return None, [], [Edit("sentence", target.concept, original)]
        removed = [text[start:end].strip() for start, end, _ in cut.changes]
        inserted = [new.strip() for _, _, new in cut.changes]
        changed = [pair for pair in zip(removed, inserted, strict=True) if pair[0] != pair[1]]
        edits += [Edit(cut.part, target.concept, *pair) for pair in changed]
        text, mentions = _apply(text, mentions, cut)
    if edits and not mentions:
        return None, [], [Edit("sentence", edits[0].claim, original)]
    return text, mentions, edits


def _apply(text: str, mentions: list[Mention], cut: Cut) -> tuple[str, list[Mention]]:
    original = text
    for start, end, new in reversed(cut.changes):
        mended = with_mended_article(text[:start] + new, text[end:])
        # A mended article moves what follows it by one more character.
        padding = len(mended) - len(text) + end - start - len(new)
        step = Cut(cut.part, ((start, end, new),))
        moved = (_moved(mention, step) for mention in mentions)
        mentions = [_shift(m, padding) if m.start >= start else m for m in moved if m]
        text = mended
    return _capitalised(text, like=original), mentions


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


def _shift(mention: Mention, by: int) -> Mention:
    return replace(mention, start=mention.start + by, end=mention.end + by)


def _capitalised(text: str, like: str) -> str:
    first = text[:1].upper()
    return first + text[1:] if like[:1].isupper() and len(first) == 1 else text


def _joined(caption: str, spans: Sequence[Span], texts: list[str | None]) -> str:
    """Puts the kept parts together with their own spacing, keeping a break between paragraphs."""
    result, gaps = "", []
    for (start, _), previous, text in zip(spans, [None, *spans], texts, strict=False):
        if previous:
            gaps.append(caption[previous[1] : start])
        if text is not None:
            result += (max(gaps, key=lambda gap: gap.count("\n")) if result else "") + text
            gaps = []
    return caption[: spans[0][0]] + result + caption[spans[-1][1] :]


def _is_whole(caption: str, spans: Sequence[Span], texts: list[str | None]) -> bool:
    """Not so if all that is left is a last sentence that a length limit had cut off."""
    cut_off = len(spans) > 1 and caption[spans[-1][1] - 1].isalnum()
    return not (cut_off and caption[spans[-2][1] - 1] == "." and not any(texts[:-1]))


def _without_tags(caption: str, mentions: Sequence[Mention]) -> Repair | None:
    """A word that shares its item with a false tag, such as an invented subject, stays."""
    spans = [item.span() for item in _TAG_ITEM.finditer(caption) if not item[0].isspace()]
    false = [mention for mention in mentions if mention.false]
    result, edits = "", []
    for index, (start, end) in enumerate(spans):
        item, own = caption[start:end], [m for m in false if start <= m.start and m.end <= end]
        gap = caption[spans[index - 1][1] : start] if index else ""
        if not own:
            result += gap + item if result else item.lstrip() if index else item
            continue
        if len(own) > 1 or sum(map(item.count, "([{")) != sum(map(item.count, ")]}")):
            return None
        rest = caption[start : own[0].start].rstrip() + caption[own[0].end : end]
        bare = re.sub(r"_?\\?\(\w[\w ]*\\?\)|:\d*\.?\d+", "", rest)
        if re.search(r"[^\W_]", bare):
            result += gap + rest if result else rest.lstrip()
            item = caption[own[0].start : own[0].end]
        edits.append(Edit("tag", own[0].concept, item.strip()))
    if len(edits) != len(false):
        return None
    return Repair(result.rstrip() + caption[len(caption.rstrip()) :], edits)
