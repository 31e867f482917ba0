"""Removes the sentences in which a captioner or its service talks, and does not describe."""

import re
from collections.abc import Iterator
from itertools import islice

from capcheck.claims.defects.cues import hinted_kind, is_abstract, may_hold_talk
from capcheck.claims.defects.text import Cut, Text, names_a_thing
from capcheck.claims.defects.wordings import (
    HEAD_CHARS,
    INSTRUCTION,
    kind_of,
    plain,
    tells_of_failure,
)
from capcheck.claims.radiology.recognition import is_report

DEFECTS = {
    "refusal": "refusal",
    "error": "error_message",
    "reasoning": "leaked_reasoning",
    "prompt": "echoed_prompt",
    "opening": "chatter",
    "closing": "chatter",
}
# How many places in a sentence are tried for the start of the caption.
MOST_JOINTS = 6

_STARTS = r"(?=(?i:an?|the|this|there|it|two|three|several|in|i (?:can )?see)\b)"
_JOINT = re.compile(
    rf":[*_]{{0,2}}\s+|(?:,? but|; however,|;|\btell you that|\bsay that| -"
    rf"|\s?[\u2013\u2014])\s?\b{_STARTS}"
    r"|\b(?:image|picture|photo|detail) (?=an? )|(?<=be) (?=\")"
)
_COMMA = re.compile(rf"{_JOINT.pattern}|, ")
# What follows a refusal or an error, to explain it or to offer something else.
_EXCUSE = re.compile(
    r"\b(?:you|your|please|my|me|i(?! can see| see)|polic(?:y|ies)|guidelines?|privacy|consent"
    r"|explicit"
    r"|(?:in)?appropriate|harmful|sexual\w*|requests?|retry|try again|https?|api)\b"
)
_ANSWER = re.compile(
    r"(?im)(?:^|(?<=[.!?] ))[#* ]{0,5}(?:so,? )?(?:the |my )?(?:final(?: \w+)?|answer|caption"
    r"|output|response)"
    r"(?: is)?\*{0,2}:\*{0,2}|\bdone thinking\."
)
_RULE = re.compile(r"[\W_]+")


def talk(text: Text) -> Iterator[Cut]:
    said = [text.unquoted[start:end] for start, end in text.sentences]
    has_cues = may_hold_talk(text.raw, text.words)
    kinds = [kind_of(sentence, has_cues) for sentence in said]
    if not kinds[0] and _is_failure(text, said[0]):
        kinds[0] = "error"
    if has_cues and not any(kinds):
        kinds = _hinted(text, said)
    if not any(kinds):
        return
    if "reasoning" in kinds:
        yield _reasoning(text, kinds)
        return
    _spread(said, kinds)
    has_caption = False
    for (start, end), sentence, kind in zip(text.sentences, said, kinds, strict=True):
        if not kind:
            has_caption = True
        elif kind == "closing" and has_caption:
            yield Cut("chatter", start, len(text.raw))
            return
        elif joint := _joint(sentence, kind):
            # The first letter goes too, to come back as a capital if the sentence had one.
            first = text.raw[start + joint]
            is_clause = sentence[0].isupper() and ":" not in sentence[joint - 4 : joint]
            yield Cut(
                DEFECTS[kind], start, start + joint + 1, first.upper() if is_clause else first
            )
            has_caption = True
        else:
            yield text.without(DEFECTS[kind], start, end)


def _hinted(text: Text, said: list[str]) -> list[str | None]:
    """Talk comes before a caption or after it, so only the two ends are read."""
    kinds: list[str | None] = [None] * len(said)
    for index in {0, len(said) - 1}:
        kinds[index] = hinted_kind(said[index], index == 0, index == len(said) - 1)
    lead, _, rest = said[0].partition(": ")
    if rest and not kinds[0] and hinted_kind(lead + ":", True, False) == "opening":
        kinds[0] = "opening"
    return [None] * len(said) if any(kinds) and is_report(text.raw) else kinds


def _is_failure(text: Text, sentence: str) -> bool:
    return tells_of_failure(sentence) and is_abstract(sentence) and not is_report(text.raw)


def _reasoning(text: Text, kinds: list[str | None]) -> Cut:
    """What lies between two thoughts is thought too, and so is all before a labelled answer."""
    spans = [span for span, kind in zip(text.sentences, kinds, strict=True) if kind == "reasoning"]
    start, end = spans[0][0], spans[-1][1]
    if answers := list(_ANSWER.finditer(text.unquoted, spans[-1][0])):
        return Cut("leaked_reasoning", 0, answers[-1].end())
    # A model that thinks in paragraphs gives its answer a paragraph of its own.
    if not start and (paragraph := text.raw.find("\n\n", end)) > 0:
        end = paragraph
    elif joint := _joint(text.unquoted[slice(*spans[-1])], "reasoning"):
        return Cut("leaked_reasoning", start, spans[-1][0] + joint)
    elif not start:
        rest = (span for span in text.sentences if span[0] >= end)
        end = next((a for a, b in rest if names_a_thing(text.raw[a:b])), end)
    return text.without("leaked_reasoning", start, end)


def _spread(said: list[str], kinds: list[str | None]) -> None:
    """Gives a sentence the kind of the talk that it goes with."""
    failure = next((kind for kind in kinds if kind in ("refusal", "error")), None)
    # Where a caption comes first, or resumes, it may well have sentences that name no thing.
    has_caption = False
    for index, sentence in enumerate(said):
        before = kinds[index - 1] if index else None
        after = kinds[index + 1] if index + 1 < len(kinds) else None
        if kinds[index]:
            continue
        if before == "prompt" and INSTRUCTION.match(plain(sentence)):
            kinds[index] = before
        elif _RULE.fullmatch(sentence):
            kinds[index] = before or after
        elif failure and (before or not has_caption) and not _describes(sentence, failure):
            kinds[index] = failure
        else:
            has_caption = True


def _describes(sentence: str, kind: str) -> bool:
    if kind == "error" and (tells_of_failure(sentence) or re.search(r"[{}=_/]", sentence)):
        return False
    return not _EXCUSE.search(plain(sentence)) and (names_a_thing(sentence) or is_report(sentence))


def _joint(sentence: str, kind: str) -> int | None:
    """Where the caption starts, in a sentence such as "Here is a caption: a dog runs."."""
    if kind in ("error", "closing"):
        return None
    has_comma = kind == "opening" or plain(sentence).startswith(("while", "although", "though"))
    joints = (_COMMA if has_comma else _JOINT).finditer(sentence, 0, HEAD_CHARS)
    for joint in islice(joints, MOST_JOINTS):
        lead, rest = sentence[: joint.end()], sentence[joint.end() :]
        if not rest.strip("*_") or kind_of(rest):
            continue
        if kind == "refusal":
            is_caption = _describes(rest, kind)
        elif joint[0] == ", ":
            is_caption = lead.count(" ") < 4 and not lead.lower().startswith("here")
        else:
            is_talk = kind_of(lead) or hinted_kind(lead.strip(), True, False)
            is_caption = bool(is_talk) and not INSTRUCTION.match(plain(rest))
        if is_caption:
            return joint.end()
    return None
