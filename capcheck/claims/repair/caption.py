"""Repairs a caption part by part, and drops what a cut leaves dangling."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from capcheck.claims.clauses import count_words
from capcheck.claims.english.markdown import after_bullet, heading_rank, opening
from capcheck.claims.english.tag_lists import mixed_parts
from capcheck.claims.foreign.cuts import depends_on_earlier, repair_foreign
from capcheck.claims.foreign.detection import languages_of
from capcheck.claims.lexicon import singular, words
from capcheck.claims.repair.dangling import Referents
from capcheck.claims.repair.mentions import Edit, Mention, unclaimed, within
from capcheck.claims.repair.reports import (
    hand_on_headings,
    leans_on_cut,
    statements,
    without_qualifier,
)
from capcheck.claims.repair.sentence import capitalised, repair_sentence
from capcheck.claims.repair.tags import repair_tags
from capcheck.claims.sentences import split_sentences, trimmed
from capcheck.core.types import Span

__all__ = ["Edit", "Mention", "Repair", "repair", "subjects_in"]

# "A man" is all that may be left of a caption, and no use as one.
FEWEST_WORDS = 3

_CONNECTIVE = re.compile(
    r"(?i)(additionally|furthermore|moreover|also|in addition|besides|however|lastly|finally),\s+"
)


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
    result = _without_false(caption, style, mentions)
    if result is None or subjects_in(caption, protected) != subjects_in(result.caption, protected):
        return None
    return result


def subjects_in(text: str, protected: Collection[str]) -> set[str]:
    """The protected terms and invented subject words that a text holds."""

    def spaced(phrase: str) -> str:
        return " " + " ".join(re.findall(r"[^\W_]+", phrase.casefold())) + " "

    whole = spaced(text)
    return {term for term in (*protected, *words("subject words")) if spaced(term) in whole}


def _without_false(caption: str, style: str, mentions: Sequence[Mention]) -> Repair | None:
    parts = _parts(caption, style)
    spans = [span for span, _ in parts]
    texts: list[str | None] = []
    edits: list[Edit] = []
    referents = Referents()
    standing: list[Mention] = []
    if not all(any(a <= m.start and m.end <= b for a, b in spans) for m in mentions if m.false):
        return None
    believed = {mention.concept for mention in mentions if not mention.false}
    absent = {mention.concept for mention in mentions if mention.is_thing} - believed
    languages = languages_of(caption, spans, set())
    for ((start, end), is_tags), language in zip(parts, languages, strict=True):
        original, own = caption[start:end], within(mentions, start, end)
        if is_tags:
            text, left, made = repair_tags(original, own)
        elif style == "report" and leans_on_cut(original, own, absent, referents):
            text, left, made = None, [], [Edit("dangling", None, original)]
        elif style == "report":
            text, left, made = repair_sentence(original, own, without_qualifier)
        elif language and texts and not texts[-1] and depends_on_earlier(original, language):
            text, left, made = None, [], [Edit("dangling", None, original)]
        elif language:
            text, left, made = repair_foreign(original, own, language)
        elif referents.are_missed_by(original):
            text, left, made = None, [], [Edit("dangling", None, original)]
        else:
            text, left, made = repair_sentence(original, own + unclaimed(original, own, absent))
        if text and texts and not any(texts) and (connective := _CONNECTIVE.match(text)):
            made.append(Edit("dangling", None, connective[0].strip()))
            text = capitalised(text[connective.end() :], like=text)
        referents.update(original, text)
        texts.append(text)
        edits += made
        standing += left
    (hand_on_headings if style == "report" else _hand_on_bullets)(caption, spans, texts)
    edits += _drop_labels_of(absent, texts)
    edits += _drop_empty_headings(caption, spans, texts)
    repaired = _joined(caption, spans, texts)
    is_short = count_words(repaired) < FEWEST_WORDS and not any(is_tags for _, is_tags in parts)
    if not standing or is_short or not _is_whole(caption, spans, texts):
        return None
    return Repair(repaired, edits)


def _parts(caption: str, style: str) -> list[tuple[Span, bool]]:
    """The sentences and runs of tags, each with whether it is tags."""
    if style == "report":
        return [(span, False) for span in statements(caption)]
    if parts := mixed_parts(caption):
        return parts
    if style == "tags":
        return [(trimmed(caption, 0, len(caption)), True)]
    return [(span, False) for span in split_sentences(caption)]


def _hand_on_bullets(caption: str, spans: Sequence[Span], texts: list[str | None]) -> None:
    """The bullet and label of a sentence that went pass to the next one on its line."""
    carried = ""
    for index, (start, end) in enumerate(spans):
        if index and "\n" in caption[spans[index - 1][1] : start]:
            carried = ""
        if (text := texts[index]) is None:
            original = caption[start:end]
            carried = original[: opening(original)] or carried
        else:
            texts[index], carried = text if opening(text) else carried + text, ""


def _drop_labels_of(absent: set[str], texts: list[str | None]) -> list[Edit]:
    """A label is no claim, but "**Pizza:**" may not outlive the pizza."""
    edits = []
    for index, text in enumerate(texts):
        if not text or (start := after_bullet(text)) == (end := opening(text)):
            continue
        named = [singular(word) for word in re.findall(r"[^\W\d_]+", text[start:end].lower())]
        if not absent.isdisjoint([*named, *map(" ".join, pairwise(named))]):
            texts[index] = text[:start] + text[end:] if text[end:] else None
            edits.append(Edit("dangling", None, text[start:end].strip()))
    return edits


def _drop_empty_headings(
    caption: str, spans: Sequence[Span], texts: list[str | None]
) -> list[Edit]:
    originals = [caption[start:end] for start, end in spans]
    ranks = [heading_rank(text) for text in originals]
    edits = []
    for index in reversed(range(len(spans) - 1)):
        if not (rank := ranks[index]) or not (heading := texts[index]):
            continue
        is_list, end = after_bullet(originals[index + 1]), index + 1
        while end < len(spans) and not 0 < ranks[end] <= rank and not texts[end]:
            end += 1
        is_over = end == len(spans) or 0 < ranks[end] <= rank
        # A heading over a list does not cover the paragraph that follows the list.
        is_past_list = (
            not is_over and is_list and not ranks[end] and not after_bullet(texts[end] or "")
        )
        if end > index + 1 and (is_over or is_past_list):
            texts[index] = None
            edits.append(Edit("dangling", None, heading))
    return edits


def _joined(caption: str, spans: Sequence[Span], texts: list[str | None]) -> str:
    """Puts the kept parts together with their own spacing, keeping a break between paragraphs."""
    result, gaps = "", []
    for (start, _), previous, text in zip(spans, [None, *spans], texts, strict=False):
        if previous:
            gaps.append(caption[previous[1] : start])
        if text is not None:
            result += (_widest(gaps) if result else "") + text
            gaps = []
    return caption[: spans[0][0]] + result + caption[spans[-1][1] :]


def _widest(gaps: list[str]) -> str:
    """The strongest of the breaks, with the indentation of the last."""
    gap = max(gaps, key=lambda gap: ("|" in gap, gap.count("\n")))
    if "\n" not in gap or "\n" not in gaps[-1]:
        return gap
    return gap[: gap.rindex("\n")] + gaps[-1][gaps[-1].rindex("\n") :]


def _is_whole(caption: str, spans: Sequence[Span], texts: list[str | None]) -> bool:
    """Not so if all that is left is a last sentence that a length limit had cut off."""
    cut_off = len(spans) > 1 and caption[spans[-1][1] - 1].isalnum()
    return not (cut_off and caption[spans[-2][1] - 1] == "." and not any(texts[:-1]))
