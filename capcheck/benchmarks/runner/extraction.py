"""Reading a choice out of free text. Where a reply is unclear, it is a miss and not a guess."""

import re
from collections.abc import Sequence

from capcheck.benchmarks.runner.asking import LETTERS

# "Answer: A man is..." opens with an article, while "the answer is A because..." gives a letter.
_LETTER = r"(?![AI] (?!because|since|as\b)\w)([A-Z])(?![\w'-])(?!\)? ?(?:or|and|/) ?\(?[A-Z]\b)"
_DECLARED = re.compile(rf"(?i:answer(?: is)?)[\s:*(]+(?i:option )?\(?{_LETTER}")
_OPENING = re.compile(r"[\s*(]*([A-Z])(?:[).:*]|\s*$)")
_BRACKETED = re.compile(r"\(([A-Z])\)")
_FINAL = re.compile(r"answer(?: is\b|\W{0,2}:)[\s:*]*", re.IGNORECASE)


def extract_letter(reply: str, options: Sequence[str]) -> str | None:
    """The last declared answer; else the one letter that is marked; else the one option quoted."""
    letters = LETTERS[: len(options)]
    if declared := [letter for letter in _DECLARED.findall(reply) if letter in letters]:
        return declared[-1]
    marked = set(_BRACKETED.findall(reply))
    if opening := _OPENING.match(reply):
        marked.add(opening[1])
    if found := marked.intersection(letters):
        return found.pop() if len(found) == 1 else None
    last = final_answer(reply) or ""
    quoted = [letter for letter, text in zip(letters, options, strict=True) if _gives(last, text)]
    return quoted[0] if len(quoted) == 1 else None


def _gives(reply: str, option: str) -> bool:
    """A one-word option must open the reply: "no" turns up in all kinds of sentences."""
    if " " in plain(option):
        return mentions(reply, option)
    return plain(reply).partition(" ")[0] == plain(option) != ""


def final_answer(reply: str) -> str | None:
    """What follows the last "Answer:", or else the whole reply."""
    return _FINAL.split(reply)[-1].strip() or None


def plain(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


def mentions(text: str, phrase: str) -> bool:
    return bool(plain(phrase)) and f" {plain(phrase)} " in f" {plain(text)} "
