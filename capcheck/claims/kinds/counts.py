"""How many there are of a thing: "three dogs", "about ten dogs", "several dogs"."""

import math
import re
from collections.abc import Sequence

from capcheck.claims.kinds.base import Kind
from capcheck.claims.lexicon import plural
from capcheck.claims.repair import cuts, details
from capcheck.claims.repair.grammar import Sentence

NUMBERS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen twenty""".split()  # noqa: SIM905
# How far off a number after "about" may be.
LEEWAY = 0.3
# Past this, a rival count is just "many".
MOST_COUNTED = 10

_VAGUE = {"several": 2, "many": 3}
_NUMBER = rf"(?:{'|'.join(NUMBERS)}|\d{{1,6}})"
_VALUE = re.compile(
    rf"(?:several|many|(?:(?P<hedge>about|at least|at most) )?(?P<low>{_NUMBER})"
    rf"(?: (?:or|to) (?P<high>{_NUMBER}))?)(?= |$)"
)


def spelt(number: int) -> str:
    """A number as a value has it."""
    return NUMBERS[number] if number < len(NUMBERS) else str(number)


def is_value(value: str) -> bool:
    return bool(_VALUE.fullmatch(value))


def bounds(value: str) -> tuple[int, float]:
    """The fewest and the most that make a count true. The most may be infinite.

    A value is "three", "45", "two or three", "five to ten", "about ten", "at least three",
    "at most three", "several" or "many". Any other is true of every number.
    """
    if not (match := _VALUE.fullmatch(value)):
        return 1, math.inf
    if value in _VAGUE:
        return _VAGUE[value], math.inf
    low, high = _number(match["low"]), _number(match["high"] or match["low"])
    if match["hedge"] == "about":
        return max(low - _leeway(low), 1), high + _leeway(high)
    if match["hedge"] == "at least":
        return low, math.inf
    return (1 if match["hedge"] else low), high


def _number(word: str) -> int:
    return int(word) if word.isdigit() else NUMBERS.index(word)


def _leeway(number: int) -> int:
    return max(round(LEEWAY * number), 1)


class Count(Kind):
    name = "count"
    statement = "The image shows this many"

    def concept(self, subject: str | None, value: str) -> str:
        is_single = value.rpartition(" ")[2] == "one"
        return f"{value} {subject if is_single else plural(subject or '')}"

    def rival_values(self, value: str) -> Sequence[str]:
        low, high = bounds(value)
        numbers = [NUMBERS[n] for n in range(1, MOST_COUNTED + 1) if not low <= n <= high]
        return numbers + ["many"] * (high <= MOST_COUNTED)

    def question(self, concept: str) -> str:
        if not (match := _VALUE.match(concept)):
            return f"Are there {concept} in the image?"
        if match[0] == "several":
            return f"Are there two or more{concept[match.end() :]} in the image?"
        opening = "Is there" if match[0].rpartition(" ")[2] == "one" else "Are there"
        exactly = "exactly " * (match[0] == match["low"])
        return f"{opening} {exactly}{concept} in the image?"

    def error(self, concept: str) -> str:
        return f"wrongly count {concept}"

    def cut(self, sentence: Sentence, first: int, last: int) -> cuts.Cut | None:
        return details.without_count(sentence, first, last) or super().cut(sentence, first, last)
