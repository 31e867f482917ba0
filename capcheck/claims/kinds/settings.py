"""What is said of the whole picture: "indoor scene", "scene at night", "axial plane"."""

from collections.abc import Sequence
from typing import NamedTuple

from capcheck.claims.kinds.base import Kind
from capcheck.claims.radiology.technique import value_of
from capcheck.claims.radiology.terms import FAMILIES, members
from capcheck.claims.repair import cuts, details
from capcheck.claims.repair.grammar import Sentence
from capcheck.core.wording import with_article


class _Setting(NamedTuple):
    concept: str
    question: str
    rivals: tuple[str, ...]
    """The others of its family, less those that can hold with it, as clouds do with rain."""


def _scene(concept: str, asked: str, *rivals: str) -> _Setting:
    return _Setting(concept, f"Does the image show a scene {asked}?", rivals)


def _picture(concept: str, asked: str, *rivals: str) -> _Setting:
    return _Setting(concept, f"Is the image {asked}?", rivals)


def _technique(family: str, concept: str) -> _Setting:
    asked = f"a slice in the {concept}" if family == "plane" else with_article(concept)
    return _picture(concept, asked, *(value_of(one) for one in members(family) if one != concept))


SETTINGS = {
    "indoors": _scene("indoor scene", "indoors", "outdoors"),
    "outdoors": _scene("outdoor scene", "outdoors", "indoors"),
    "day": _scene("scene in daylight", "in the daytime", "night"),
    "night": _scene("scene at night", "at night", "day"),
    "sunset": _scene("scene at sunset", "at sunset or sunrise", "day", "night"),
    "sunny": _scene("sunny scene", "in sunny weather", "overcast", "rain", "fog"),
    "overcast": _scene("overcast scene", "under a cloudy sky", "sunny"),
    "rain": _scene("rainy scene", "in rainy weather", "sunny", "snow"),
    "snow": _scene("snowy scene", "with snow", "summer", "rain"),
    "summer": _scene("summer scene", "in summer", "snow"),
    "fog": _scene("foggy scene", "in fog or mist", "sunny"),
    "black and white": _picture("black-and-white picture", "in black and white", "colour"),
    "colour": _picture("colour picture", "in colour", "black and white"),
    **{value_of(one): _technique(family, one) for family in FAMILIES for one in members(family)},
}


class Setting(Kind):
    name = "setting"
    statement = "This is true of the image as a whole"

    def concept(self, subject: str | None, value: str) -> str:
        return SETTINGS[value].concept if value in SETTINGS else value

    def rival_values(self, value: str) -> Sequence[str]:
        return SETTINGS[value].rivals if value in SETTINGS else ()

    def question(self, concept: str) -> str:
        listed = (one.question for one in SETTINGS.values() if one.concept == concept)
        return next(listed, f"Does the image show {with_article(concept)}?")

    def error(self, concept: str) -> str:
        return f"wrongly claim {with_article(concept)}"

    def cut(self, sentence: Sentence, first: int, last: int) -> cuts.Cut | None:
        return details.without_setting(sentence, first, last) or super().cut(sentence, first, last)
