"""Figures and findings in plain words, the same on the page and on the terminal."""

import re

from capcheck.auditor.evidence.close_up import has_halves
from capcheck.claims.kinds import kind_of
from capcheck.core.findings import Interval, Pattern
from capcheck.core.groups import group_label
from capcheck.core.wording import any_of, with_article


def percent(share: float) -> str:
    """Rounding never turns some into none, or most into all."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.01 or 0.99 < share < 1 else f"{share:.0%}"


def percent_range(interval: Interval) -> str:
    return f"{percent(interval.low)} to {percent(interval.high)}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def sentence_case(text: str) -> str:
    """Unlike `capitalize`, it leaves the other letters alone."""
    return text[:1].upper() + text[1:]


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"


def without_secrets(text: str) -> str:
    """A page is passed around, and a URL may hold a password or a signature."""
    text = re.sub(r"(?<=://)[^/\s]*@", "", text)
    return re.sub(r"(https?://[^?\s]*)\?\S*", r"\1", text)


def claim_name(concept: str, kind: str) -> str:
    return kind_of(kind).label(concept)


def pattern_name(pattern: Pattern) -> str:
    """A label that asserts nothing, so that it suits a dismissed pattern too."""
    claim, quotes = re.subn('"(.*)"', r"“\1”", claim_name(pattern.claim, pattern.kind))
    claim = claim if quotes else f"“{claim}”"
    if pattern.instead_of and not pattern.everywhere:
        return f"{claim} in place of {with_article(pattern.instead_of)}"
    if not (shown := any_of(pattern.named_triggers())):
        return claim
    return f"{claim}{', especially' * pattern.everywhere} in images with {shown}"


def pattern_sentence(pattern: Pattern) -> str:
    sentence = pattern.summary or f"Captions wrongly claim {pattern_name(pattern)}."
    return f"{sentence} {pattern_home(pattern)}".strip()


def pattern_home(pattern: Pattern) -> str:
    """A sentence, if the pattern belongs to a group."""
    homes = [group_label(home.column, home.value) for home in pattern.belongs_to]
    return f"It belongs to {' and '.join(homes)}." if homes else ""


def pattern_place(pattern: Pattern) -> str:
    """What the images of `with_trigger` show. Empty if they are all images."""
    swapped = None if pattern.everywhere else pattern.instead_of
    return any_of([swapped] if swapped else pattern.named_triggers())


def pattern_pool(pattern: Pattern) -> str:
    """A sentence on the images that could have had the error."""
    kind = kind_of(pattern.kind)
    if pattern.subject:
        return f"Among images whose captions name {with_article(pattern.subject)}."
    if kind.denies:
        return f"Among images that seem to show {with_article(pattern.claim)}."
    if pattern.value:  # said of the whole picture
        return "Among all images."
    return "Among images that do not seem to show what is claimed."


def pattern_method(pattern: Pattern) -> str:
    """A sentence, if the witness was not simply asked about the claim."""
    if pattern.witness == "encoder":
        return "The judge was the detector here, and cannot confirm itself."
    if pattern.witness == "probe":
        return (
            "The probe was fitted on trusted pairs and had no part in proposing this. It reads "
            "the same encoder as the detector, so how often the two err together was measured."
        )
    if pattern.witness == "reference":
        return "Each caption was compared with its trusted reference, and not with the image."
    if pattern.witness == "judge" and has_halves(pattern.kind, pattern.value):
        return "It was shown the claimed side and the other one apart."
    return ""
