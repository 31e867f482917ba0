"""A thing's colour, material or pattern: "red bus"."""

from capcheck.claims.kinds.base import Kind
from capcheck.claims.repair import cuts
from capcheck.claims.repair.grammar import Sentence


class Attribute(Kind):
    name = "attribute"

    def cut(self, sentence: Sentence, first: int, last: int) -> cuts.Cut | None:
        return cuts.without_modifier(sentence, first, last) or super().cut(sentence, first, last)
