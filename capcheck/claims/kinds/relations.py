"""How one thing stands to another: "cat under table", "man holding umbrella"."""

import re
from collections.abc import Sequence
from dataclasses import replace

from capcheck.claims.kinds.base import Kind, be
from capcheck.claims.repair import cuts, details
from capcheck.claims.repair.grammar import Sentence
from capcheck.core.types import Claim
from capcheck.core.wording import with_article

# Each relation, with those that cannot hold beside it.
OPPOSITES = {
    "on": ("under", "next to"),
    "under": ("on", "above"),
    "above": ("below",),
    "below": ("above",),
    "in": ("outside",),
    "inside": ("outside",),
    "outside": ("inside",),
    "next to": ("far from",),
    "near": ("far from",),
    "far from": ("next to",),
    "behind": ("in front of",),
    "in front of": ("behind",),
    "to the left of": ("to the right of",),
    "to the right of": ("to the left of",),
    "facing": ("facing away from",),
    "facing away from": ("facing",),
    "riding": ("next to",),
    "holding": ("far from",),
    "carrying": ("far from",),
    "touching": ("far from",),
    "pulling": ("pushing",),
    "pushing": ("pulling",),
    "throwing": ("catching",),
    "catching": ("throwing",),
    "eating": (),
    "feeding": (),
    "cutting": (),
    "kicking": (),
    "hugging": (),
    "petting": (),
    "chasing": (),
    "reading": (),
}
_PARTS = re.compile(rf"(.+?) ({'|'.join(sorted(OPPOSITES, key=len, reverse=True))}) (.+)")


def parts(concept: str) -> tuple[str, str, str] | None:
    """The subject, the relation and the second thing. None for a relation that is not listed."""
    match = _PARTS.fullmatch(concept)
    return (match[1], match[2], match[3]) if match else None


class Relation(Kind):
    name = "relation"
    statement = "The image shows these two things, and the first stands so to the second"

    def concept(self, subject: str | None, value: str) -> str:
        """Here `value` goes on to the second thing: "under table"."""
        return f"{subject} {value}"

    def between(self, subject: str, value: str, other: str) -> Claim:
        """A claim from its parts, in place of `claim`, which has no room for the second thing."""
        return Claim("", 0, 0, f"{subject} {value} {other}", self.name, subject, value)

    def rivals(self, claim: Claim) -> Sequence[Claim]:
        if not (found := parts(claim.concept)):
            return ()
        subject, value, other = found
        return [replace(claim, concept=f"{subject} {v} {other}", value=v) for v in OPPOSITES[value]]

    def question(self, concept: str) -> str:
        if not (found := parts(concept)):
            return f"Does the image show {with_article(concept)}?"
        subject, value, other = found
        view = ", as the viewer sees it" * value.startswith("to the ")
        said = f"{with_article(subject)} {value} {with_article(other)}"
        return f"{be(subject).title()} there {said} in the image{view}?"

    def error(self, concept: str) -> str:
        if not (found := parts(concept)):
            return super().error(concept)
        subject, value, other = found
        return f"wrongly say that the {subject} {be(subject)} {value} the {other}"

    def rests_on(self, concept: str, thing: str) -> bool:
        return thing in (parts(concept) or ())[::2]

    def cut(self, sentence: Sentence, first: int, last: int) -> cuts.Cut | None:
        return details.without_relation(sentence, first, last) or super().cut(sentence, first, last)
