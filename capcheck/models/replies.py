"""From what a server sent to an answer. Anything doubtful is an error, never a yes or a no."""

import math
import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from capcheck.models.budget import Tokens
from capcheck.models.chat import MALFORMED, Reply, Request

LEAST_MASS = 0.5  # if the choices share less of the probability, the split between them is noise
_DECORATION = " \t\r\n.,!*\"'`()"
_BEFORE_VERDICT = re.compile(r'"verdict"\s*:\s*"')
_ERRORS = {
    "refused": "the model refused to answer",
    "cut off": "the reply was cut off",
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
    if completion.ending != "done":
        return Reply(error=_ERRORS[completion.ending])
    text = completion.text.strip()
    if not text:
        return Reply(error=f"{MALFORMED}: it is empty")
    if request.choices:
        return _choice(text, request.choices, completion.tokens)
    return Reply(text, verdict_probabilities=_verdicts(request.verdicts, completion.tokens))


def _choice(text: str, choices: Sequence[str], tokens: Sequence[Token]) -> Reply:
    """Only the bare word counts: "No, I cannot help with that" is not a no."""
    words = [_word(choice) for choice in choices]
    if _word(text) not in words:
        return Reply(error=f"{MALFORMED}: not one of {', '.join(choices)}")
    chosen = words.index(_word(text))
    # The last such token, since thinking may come first.
    places = [token for token in tokens if _word(token.text) == words[chosen]]
    return Reply(choices[chosen], _shares(words, places[-1].alternatives) if places else None)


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
