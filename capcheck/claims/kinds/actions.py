"""What a person or an animal is doing: "dog running"."""

import re
from collections.abc import Sequence

from capcheck.claims.kinds.base import Kind, be
from capcheck.claims.lexicon import families
from capcheck.claims.repair import cuts
from capcheck.claims.repair.grammar import Sentence

# The rivals of a deed that goes with any posture.
_COMMON = ("eating", "reading", "running", "sleeping", "swimming")
_PARTS = re.compile(r"(.+?) (\w+ing(?: .+)?)")


class Action(Kind):
    name = "action"

    def concept(self, subject: str | None, value: str) -> str:
        return f"{subject} {value}"

    def rival_values(self, value: str) -> Sequence[str]:
        for name in ("rival moods", "rival sports", "rival postures"):
            others = [other for other, close in families(name).items() if value not in close]
            if len(others) < len(families(name)):
                return others
        return [other for other in _COMMON if other != value]

    def error(self, concept: str) -> str:
        if not (parts := _PARTS.fullmatch(concept)):
            return super().error(concept)
        return f"wrongly say that the {parts[1]} {be(parts[1])} {parts[2]}"

    def cut(self, sentence: Sentence, first: int, last: int) -> cuts.Cut | None:
        return cuts.without_posture(sentence, first) or super().cut(sentence, first, last)
