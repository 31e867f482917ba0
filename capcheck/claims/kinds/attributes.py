"""A thing's colour, material or pattern: "red bus"."""

from capcheck.claims.kinds.base import Kind
from capcheck.claims.kinds.objects import Object
from capcheck.claims.lexicon import words
from capcheck.claims.repair import cuts
from capcheck.claims.repair.grammar import Sentence


class Attribute(Kind):
    name = "attribute"

    def cut(self, sentence: Sentence, first: int, last: int) -> cuts.Cut | None:
        noun = min((at for at in sentence.things if at > last), default=None)
        if noun and sentence.things[noun] <= first and _makes_the_thing(sentence, last, noun):
            return Object().cut(sentence, sentence.things[noun], noun)
        return cuts.without_modifier(sentence, first, last) or super().cut(sentence, first, last)


def _makes_the_thing(sentence: Sentence, quality: int, noun: int) -> bool:
    """Without its quality, "a red panda" or "a stone lion" would claim some other thing."""
    word = sentence[quality].word
    is_likeness = word in words("materials") and sentence[noun].animate
    return is_likeness or f"{word} {sentence[quality + 1].lemma}" in words("named by colour")
