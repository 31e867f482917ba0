"""Where a thing is in the frame: "dog on the left"."""

from collections.abc import Sequence
from typing import NamedTuple

from capcheck.claims.kinds.base import Kind
from capcheck.claims.repair import cuts, details
from capcheck.claims.repair.grammar import Sentence
from capcheck.core.wording import is_plural, with_article


class _Side(NamedTuple):
    said: str
    asked: str
    rivals: tuple[str, ...]


SIDES = {
    "left": _Side("on the left", "on the left side", ("right",)),
    "right": _Side("on the right", "on the right side", ("left",)),
    "top": _Side("at the top", "in the top half", ("bottom",)),
    "bottom": _Side("at the bottom", "in the bottom half", ("top",)),
    "centre": _Side("in the centre", "in the centre", ("left", "right")),
}


class Position(Kind):
    name = "position"
    can_stray = True
    statement = "The image shows this, in this part of the frame as the viewer sees it"

    def concept(self, subject: str | None, value: str) -> str:
        return f"{subject} {SIDES[value].said}"

    def rival_values(self, value: str) -> Sequence[str]:
        return SIDES[value].rivals if value in SIDES else ()

    def question(self, concept: str) -> str:
        for side in SIDES.values():
            if (thing := concept.removesuffix(f" {side.said}")) != concept:
                opening = "Are there" if is_plural(thing) else "Is there"
                return f"{opening} {with_article(thing)} {side.asked} of the image?"
        return super().question(concept)

    def error(self, concept: str) -> str:
        return f"wrongly put the {concept}"

    def rests_on(self, concept: str, thing: str) -> bool:
        return any(concept == self.concept(thing, side) for side in SIDES)

    def cut(self, sentence: Sentence, first: int, last: int) -> cuts.Cut | None:
        return details.without_position(sentence, first) or super().cut(sentence, first, last)
