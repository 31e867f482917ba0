"""Words, sentences and characters that a captioner repeated until it ran out of tokens."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from capcheck.claims.defects.text import Cut, Text, names_a_thing

DEFECT = "repetition_loop"
# People say a word a few times, and a phrase or a passage twice, but no sentence twice running.
WORD_TIMES, PHRASE_TIMES, SENTENCE_TIMES = 5, 3, 2
# Apart from each other, as in a list of like things, sentences and tags may come more often.
SCATTERED_TIMES = 4
SHORTEST_SENTENCE = 4
# Marks repeat in tables and as ornament.
MARK_TIMES = 10
LONG_WORD = 16

_PUNCTUATION = ".,;:!?"
_TOKEN = re.compile(r"[^\s,]+,*")
_NUMBERING = re.compile(r"\d+(?:[.)]|st|nd|rd|th)")
_LONG_TOKEN = re.compile(rf"\S{{{LONG_WORD},}}")
# Inside one word, or in a script without spaces.
_CHARACTERS = re.compile(
    r"([^\d\s=*_#~|:.\u2014\u2500-])\1{11,}|([.\d])\2{19,}|(?=\w)(\D{2,30}?)\3{3,}"
)
_ITEM = re.compile(r"[^,]+")


def loops(text: Text) -> Iterator[Cut]:
    yield from list(_phrases(text)) or list(_characters(text)) or _scattered(text)


def _phrases(text: Text) -> Iterator[Cut]:
    rough = text.words
    fours = list(zip(rough, rough[1:], rough[2:], rough[3:], strict=False))
    counts = "3" in rough or "3rd" in rough
    if len(set(fours)) == len(fours) and not counts and " . . ." not in text.raw:
        return
    tokens = list(_TOKEN.finditer(text.unquoted))
    said = _TOKEN.findall(text.unquoted.lower())
    if counts:
        # The items of a numbered list differ in their numbers alone.
        said = ["1." if _NUMBERING.fullmatch(word) else word for word in said]
    for first, period, end in _repeats([word.rstrip(_PUNCTUATION) or word for word in said]):
        if not _is_loop(tokens[first : first + period], (end - first) / period):
            continue
        if end >= len(tokens) - 1 and text.raw[-1] not in ".!?":
            # It ran into the limit, so it ends where its first round reads best.
            last = max(tokens[first + period - 1 : first + 2 * period - 1], key=_as_ending)
            yield Cut(DEFECT, last.start() + len(last[0].rstrip(",")), len(text.raw))
        else:
            last = tokens[first + period + (end - first) % period - 1]
            yield Cut(DEFECT, _word_end(last), _word_end(tokens[end - 1]))


def _repeats(words: list[str]) -> Iterator[tuple[int, int, int]]:
    """The start, period and end of each stretch that says the same at least twice running."""
    seen: dict[tuple[str, str], int] = {}
    end = 0
    for index, pair in enumerate(pairwise(words)):
        first, seen[pair] = seen.get(pair), index
        if first is None or index < end:
            continue
        period, end = index - first, index
        while end < len(words) and words[end] == words[end - period]:
            end += 1
        # The pair may have come up in the middle of a round.
        lowest = max(first - (end - index), 0)
        while first > lowest and words[first - 1] == words[first - 1 + period]:
            first -= 1
        if end - first >= 2 * period:
            yield first, period, end


def _is_loop(unit: list[re.Match[str]], times: float) -> bool:
    said = " ".join(token[0] for token in unit)
    if any(token[0][-1].isalpha() and _NUMBERING.fullmatch(token[0]) for token in unit):
        return times >= WORD_TIMES
    if not any(map(str.isalpha, said)):
        return times >= MARK_TIMES and "|" not in said and "_" not in said
    stops = [token for token in unit if token[0][-1] in ".!?"]
    if len(unit) >= SHORTEST_SENTENCE and stops == unit[-1:] and '"' not in said:
        return times >= SENTENCE_TIMES
    if len(stops) > 1 and (times - 2) * len(unit) >= SHORTEST_SENTENCE:
        return True  # A passage that starts its third round.
    return times >= (MARK_TIMES if "|" in said else WORD_TIMES if len(unit) == 1 else PHRASE_TIMES)


def _as_ending(token: re.Match[str]) -> tuple[bool, bool, bool]:
    is_stop = token[0][-1] in ".!?" and not _NUMBERING.fullmatch(token[0])
    ends_line = token.string.startswith("\n", token.end())
    return is_stop or ends_line, token[0][-1] == ",", names_a_thing(token[0])


def _word_end(token: re.Match[str]) -> int:
    return token.start() + len(token[0].rstrip(_PUNCTUATION))


def _characters(text: Text) -> Iterator[Cut]:
    if max(map(len, text.words), default=0) < LONG_WORD and "...." not in text.raw:
        return
    for token in _LONG_TOKEN.finditer(text.unquoted):
        for run in _CHARACTERS.finditer(text.unquoted, *token.span()):
            unit = run[run.lastindex or 0]
            if unit.strip("_"):
                rest = text.raw[run.end() : run.end() + len(unit) + 1]
                end = run.end() + (len(rest) if unit.startswith(rest) else 0)
                yield Cut(DEFECT, run.start() + len(unit), end)


def _scattered(text: Text) -> Iterator[Cut]:
    """Sentences, or the tags of a list, that keep coming back in no fixed order."""
    raw, spans = text.raw, text.sentences
    is_list = len(spans) == 1
    if is_list and raw.count(",") >= SCATTERED_TIMES:
        spans = tuple(item.span() for item in _ITEM.finditer(text.unquoted))
    parts = [raw[start:end].strip().lower() for start, end in spans]
    if len(parts) - len(set(parts)) < SCATTERED_TIMES - 1:
        return
    counts = Counter(part for part in parts if is_list or part.count(" ") >= SHORTEST_SENTENCE - 1)
    if max(counts.values(), default=0) < SCATTERED_TIMES:
        return
    seen = set()
    for index, part in enumerate(parts):
        if part in seen and part in counts:
            yield Cut(DEFECT, spans[index - 1][1], spans[index][1])
        seen.add(part)
