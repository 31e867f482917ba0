"""A thing that is said to be in the picture: "a bus"."""

from capcheck.claims.kinds.base import Kind
from capcheck.claims.repair import cuts
from capcheck.claims.repair.grammar import Sentence
from capcheck.claims.repair.promotion import without_host


class Object(Kind):
    name = "object"
    is_thing = True

    def cut(self, sentence: Sentence, first: int, last: int) -> cuts.Cut | None:
        return cuts.least(
            sentence,
            cuts.without_thing(sentence, first, last),
            super().cut(sentence, first, last),
            without_host(sentence, first, last),
        )
