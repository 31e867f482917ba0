"""A thing's colour, material or pattern: "red bus"."""

import re
from collections.abc import Sequence

from capcheck.claims.kinds.base import Kind
from capcheck.claims.kinds.objects import Object
from capcheck.claims.lexicon import families, words
from capcheck.claims.radiology.findings import other_sides
from capcheck.claims.repair import cuts, details
from capcheck.claims.repair.grammar import Sentence

_NAMES = "colours materials patterns openings fillings sleeves lengths curls shapes wetness cuts"
FAMILIES = tuple(f"rival {name}" for name in _NAMES.split())


class Attribute(Kind):
    name = "attribute"

    def rival_values(self, value: str) -> Sequence[str]:
        """Neither red nor white is a rival of "red and white"."""
        said = {value, *re.split(r"\W+", value)}
        for name in FAMILIES:
            others = [other for other, close in families(name).items() if said.isdisjoint(close)]
            if len(others) < len(families(name)):
                return others
        return other_sides(value)

    def error(self, concept: str) -> str:
        parts = concept.split()
        if other_sides(parts[0]):
            side = "both sides" if parts[0] == "bilateral" else f"the patient's {parts[0]}"
            return f"wrongly put the {' '.join(parts[1:])} on {side}"
        size = next((at for at, word in enumerate(parts[:-1]) if not _is_quality(word)), -1)
        if not parts[:size]:
            return super().error(concept)
        return f"wrongly call the {' '.join(parts[size:])} {' '.join(parts[:size])}"

    def cut(self, sentence: Sentence, first: int, last: int) -> cuts.Cut | None:
        if cut := details.without_dress(sentence, first, last):
            return cut
        noun = min((at for at in sentence.things if at > last), default=None)
        if noun and sentence.things[noun] <= first and _makes_the_thing(sentence, last, noun):
            return Object().cut(sentence, sentence.things[noun], noun)
        return cuts.without_modifier(sentence, first, last) or super().cut(sentence, first, last)


def _is_quality(word: str) -> bool:
    known = (part for entry in words(*FAMILIES, "shades") for part in re.split("[: ]", entry))
    return word.rstrip(",") in {*known, "and", "colored", "coloured"}


def _makes_the_thing(sentence: Sentence, quality: int, noun: int) -> bool:
    """Without its quality, "a red panda" or "a stone lion" would claim some other thing."""
    word = sentence[quality].word
    is_likeness = word in words("materials") and sentence[noun].animate
    return is_likeness or f"{word} {sentence[quality + 1].lemma}" in words("named by colour")
