"""What a person or an animal is doing: "dog running"."""

from capcheck.claims.kinds.base import Kind
from capcheck.claims.repair import cuts
from capcheck.claims.repair.grammar import Sentence


class Action(Kind):
    name = "action"

    def cut(self, sentence: Sentence, first: int, last: int) -> cuts.Cut | None:
        return cuts.without_posture(sentence, first) or super().cut(sentence, first, last)
