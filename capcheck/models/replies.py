"""From what a server sent to an answer. Anything doubtful is an error, never a yes or a no."""

import math
import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from capcheck.models.budget import Tokens
from capcheck.models.chat import Reply, Request
from capcheck.models.unusable import CUT_OFF, MALFORMED, REFUSED, declines, quoting

LEAST_MASS = 0.5  # if the choices share less of the probability, the split between them is noise
LEAST_WORDS = 4  # after the answer in a cut-off reply: "No, I can" could go on either way
# A word that is set off from the rest of its sentence, or from the next one.
_STATEMENT = re.compile(
    r"\W*(?P<word>[^\W\d]{2,})[*_\"']*(?:\s*[,.:;!(\n\u2013\u2014]|\s+-\s|\s+(?=there\b))"
    r"\W*(?P<rest>[^.!\n]*)"
)
_HEDGE = re.compile(
    r"\?|\b(maybe|perhaps|possibly|might|unclear|unsure|uncertain|not (sure|certain|clear\b)|wait"
    r"|(hard|difficult|impossible|not possible) to)\b",
    re.IGNORECASE,
)
_DECORATION = " \t\r\n.,!*\"'`()"
_BEFORE_VERDICT = re.compile(r'"verdict"\s*:\s*"')
_ERRORS = {
    "refused": REFUSED,
    "cut off": CUT_OFF,
    "unfinished": f"{MALFORMED}: the model did not finish",
}


class Token(NamedTuple):
    text: str
    alternatives: Sequence[tuple[str, float]]
    """The likeliest tokens at this place, with their log probabilities."""


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    ending: str
    """One of: done, refused, cut off, unfinished."""
    usage: Tokens | None
    thought: bool = False
    tokens: Sequence[Token] = ()


def read_reply(request: Request, completion: Completion) -> Reply:
    text = completion.text.strip()
    if request.choices and (chosen := _chosen(text, request.choices, completion.ending)):
        return Reply(chosen, _choice_shares(chosen, request.choices, text, completion.tokens))
    if completion.ending != "done":
        return Reply(error=quoting(_ERRORS[completion.ending], text))
    if not text:
        return Reply(error=f"{MALFORMED}: it is empty")
    if request.choices:
        return Reply(error=quoting(f"{MALFORMED}: not one of {', '.join(request.choices)}", text))
    return Reply(text, verdict_probabilities=_verdicts(request.verdicts, completion.tokens))


def opens_with_choice(text: str, choices: Sequence[str]) -> bool:
    opening = re.search(r"\w+", text)
    return opening is not None and _word(opening[0]) in map(_word, choices)


def _chosen(text: str, choices: Sequence[str], ending: str) -> str | None:
    """The bare word, or one that opens a plain statement. "No, I cannot help" is not a no."""
    by_word = {_word(choice): choice for choice in choices}
    if _word(text) in by_word:
        return by_word[_word(text)] if ending == "done" else None
    statement = _STATEMENT.match(text)
    if not statement or declines(text) or _HEDGE.search(text):
        return None
    word, rest = _word(statement["word"]), re.findall(r"\w+", statement["rest"].casefold())
    whole = ending == "done" or (ending == "cut off" and len(rest) >= LEAST_WORDS)
    torn = any(other != word and other in rest for other in by_word)
    return by_word.get(word) if whole and not torn else None


def _choice_shares(
    chosen: str, choices: Sequence[str], text: str, tokens: Sequence[Token]
) -> tuple[float, ...] | None:
    """At the answer's own token. Thinking before it, or a sentence after, may repeat the word."""
    start = "".join(token.text for token in tokens).rfind(text)
    ends = accumulate(len(token.text) for token in tokens)
    places = [
        token
        for token, end in zip(tokens, ends, strict=True)
        if end > start and _word(token.text) == _word(chosen)
    ]
    if not places or (start < 0 and len(places) > 1):
        return None
    return _shares(list(map(_word, choices)), places[0].alternatives)


def _verdicts(
    verdicts: Sequence[str], tokens: Sequence[Token]
) -> tuple[tuple[float, ...] | None, ...]:
    if not verdicts:
        return ()
    starts = [0, *accumulate(len(token.text) for token in tokens)]
    found = []
    for match in _BEFORE_VERDICT.finditer("".join(token.text for token in tokens)):
        place = min(bisect_right(starts, match.end()), len(tokens)) - 1
        # A token may hold the opening quote as well as the word.
        lead = tokens[place].text[: match.end() - starts[place]]
        rivals = [
            (text.removeprefix(lead), logprob)
            for text, logprob in tokens[place].alternatives
            if text.startswith(lead)
        ]
        found.append(_shares(verdicts, rivals))
    return tuple(found)


def _shares(
    words: Sequence[str], alternatives: Sequence[tuple[str, float]]
) -> tuple[float, ...] | None:
    masses = [
        sum(math.exp(min(logprob, 0)) for text, logprob in alternatives if _word(text) == word)
        for word in words
    ]
    total = sum(masses)
    return tuple(mass / total for mass in masses) if total >= LEAST_MASS else None


def _word(text: str) -> str:
    return text.strip(_DECORATION).casefold()
