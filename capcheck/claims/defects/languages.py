"""English captions that slip into another language. A wholly foreign caption is no defect."""

import re
from collections.abc import Iterator

from capcheck.claims.defects.text import WORD, Cut, Text
from capcheck.claims.foreign.detection import language_of
from capcheck.claims.language import is_foreign
from capcheck.claims.lexicon import is_english, usual_tag
from capcheck.claims.radiology.recognition import is_report

DEFECT = "language_switch"
# Fewer words show no language, and are no sentence worth keeping.
FEWEST_WORDS = 4
# A name or a sign's text is no longer than this in its own script.
LONGEST_NAME = 12

# Words that other languages in Latin letters hardly use.
_ENGLISH = frozenset(
    WORD.findall("the and with of is are this that there its his their from at by on")
)
_WEAKLY_ENGLISH = _ENGLISH | {"a", "an", "in", "to", "near", "over", "under"}
_LETTER = r"\u0400-\u052f\u0590-\u06ff\u0900-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_GREEK = r"[\u0386-\u03ce]{3}"  # Fewer Greek letters are symbols.
_OTHER_SCRIPT = re.compile(
    rf"(?:[{_LETTER}]|{_GREEK})"
    rf"(?:[\s\d,\u3000-\u303f\uff01-\uff1f]{{0,4}}[{_LETTER}\u0386-\u03ce])*+[\u3001\u3002\uff01-\uff1f]?"
)
_CITES = re.compile(
    r"(?i:\b(?:read|say|said|spell|writ|text|word|character|letter|kanji|script|sign|label|name"
    r"|call"
    r"|title|known|inscri|banner|logo|phrase|print|mark)[^.!?]{0,40}$)|[(\[*`#][^()\[\]]{0,20}$"
)
_NAME = re.compile(r"(?<=\w )[A-Z]\w+,? $")


def switches(text: Text) -> Iterator[Cut]:
    if not text.raw.isascii() and _OTHER_SCRIPT.search(text.unquoted):
        cuts = list(_other_script(text))
    else:
        cuts = list(_other_language(text)) or list(_other_ending(text))
    if cuts and not _is_foreign_at_heart(text):
        yield from cuts


def _is_foreign_at_heart(text: Text) -> bool:
    """A caption that opens in another language, and has half its sentences so, has not slipped."""
    foreign = [bool(language_of(text.raw[slice(*span)])) for span in text.sentences]
    return len(foreign) > 1 and foreign[0] and 2 * sum(foreign) >= len(foreign)


def _is_english(words: list[str], markers: frozenset[str] = _ENGLISH) -> bool:
    known = sum(map(is_english, words))
    return (
        len(words) >= FEWEST_WORDS and not markers.isdisjoint(words) and 3 * known > 2 * len(words)
    )


def _other_script(text: Text) -> Iterator[Cut]:
    cuts, has_english = [], False
    for start, end in text.sentences:
        sentence = text.unquoted[start:end]
        runs = list(_OTHER_SCRIPT.finditer(sentence))
        words = WORD.findall(_OTHER_SCRIPT.sub(" ", sentence).lower())
        # A foreign sentence may hold an English title, but does not start with a clause of it.
        lead = WORD.findall(sentence[: runs[0].start()] if runs else sentence)
        in_english = bool(lead) and _is_english(words, _WEAKLY_ENGLISH)
        has_english |= in_english
        if not (runs := [run for run in runs if not (lead and _is_cited(run))]):
            continue
        ends_foreign = not WORD.search(sentence, runs[-1].end())
        if in_english and (not ends_foreign or not has_english or not start):
            cuts += [text.without(DEFECT, start + run.start(), start + run.end()) for run in runs]
        else:
            cuts.append(text.without(DEFECT, start, end))
    yield from cuts if has_english else ()


def _is_cited(run: re.Match[str]) -> bool:
    before = run.string[max(run.start() - 60, 0) : run.start()]
    is_glossed = run.string[run.end() : run.end() + 2].strip().startswith("(")
    if len(run[0]) <= LONGEST_NAME and (is_glossed or _NAME.search(before)):
        return True
    return len(run[0]) <= 3 * LONGEST_NAME and bool(_CITES.search(before))


def _other_language(text: Text) -> Iterator[Cut]:
    """The cheap tests come first, so that few sentences need their language detected."""
    if len(text.sentences) == 1:
        return
    said = [text.unquoted[start:end] for start, end in text.sentences]
    doubtful = [
        span
        for span, sentence in zip(text.sentences, said, strict=True)
        if " the " not in sentence and " and " not in sentence and _is_unknown(sentence)
    ]
    if not doubtful or not any(_is_english(WORD.findall(s.lower()), _WEAKLY_ENGLISH) for s in said):
        return
    foreign = [span for span in doubtful if is_foreign(text.raw[slice(*span)], set())]
    if foreign and not is_report(text.raw):
        rest = " ".join(text.raw[slice(*span)] for span in sorted({*text.sentences} - {*foreign}))
        if rest and not is_foreign(rest, set()):
            yield from (text.without(DEFECT, *span) for span in foreign)


def _other_ending(text: Text) -> Iterator[Cut]:
    """A last sentence that starts in English."""
    if len(text.words) < 3 * FEWEST_WORDS or not _ENGLISH.isdisjoint(
        text.words[-FEWEST_WORDS - 2 :]
    ):
        return
    words = list(WORD.finditer(text.unquoted, text.sentences[-1][0]))
    english = [at for at, word in enumerate(words) if word[0].lower() in _ENGLISH]
    unknown = (
        at
        for at in range(english[-1] if english else len(words), len(words))
        if not usual_tag(words[at][0].lower())
    )
    if (first := next(unknown, 0)) < FEWEST_WORDS or len(words) - first <= FEWEST_WORDS:
        return
    ending = text.raw[words[first].start() :]
    lead = [word[0].lower() for word in words[:first]]
    # Jargon is unknown too, but has no small words of its own.
    small = sum(len(word[0]) <= 3 and not usual_tag(word[0].lower()) for word in words[first:])
    if (
        small
        and _is_english(lead)
        and _is_unknown(ending)
        and is_foreign(ending, set())
        and not is_report(text.raw)
    ):
        yield Cut(DEFECT, words[first - 1].end(), words[-1].end())


def _is_unknown(sentence: str) -> bool:
    words = [word for word in WORD.findall(sentence) if word.islower()]
    if len(words) < FEWEST_WORDS - 1 or len(_ENGLISH.intersection(words)) > 1:
        return False
    # Tags, hashtags and links are full of unknown words too.
    is_list = 2 * sum(map(sentence.count, ",#_")) >= len(words) or "://" in sentence
    return not is_list and 3 * sum(not usual_tag(word) for word in words) >= len(words)
