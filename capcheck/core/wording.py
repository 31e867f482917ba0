"""Turning a concept back into English, for prompts and summaries."""

from collections.abc import Iterable

# Nouns that take no article.
_MASS = frozenset(
    """bacon bamboo bread broccoli cattle cereal cheese clothing coffee corn cream dirt equipment
    fog foliage food fruit furniture gear graffiti grass gravel greenery hair hay ice jewelry juice
    lettuce lightning luggage meat milk mud paper pasta produce rain rice sand sauce silverware
    smoke snow soap soup steam sunlight sushi tea text toast traffic trash vegetation water wine
    wood""".split()  # noqa: SIM905
)
_SINGULAR_IN_S = ("ss", "us", "is", "gas", "lens", "canvas")


def is_plural(phrase: str) -> bool:
    return phrase.endswith("skis") or (phrase.endswith("s") and not phrase.endswith(_SINGULAR_IN_S))


def with_article(phrase: str) -> str:
    """As in: a dog, an apple, snow, scissors."""
    if is_plural(phrase) or phrase.rpartition(" ")[2] in _MASS:
        return phrase
    vowel = phrase[:1] in "aeiou" and not phrase.startswith(("uni", "ute", "uk", "eu"))
    vowel = vowel or phrase.startswith(("ADC", "MRI", "X-"))
    return f"{'an' if vowel else 'a'} {phrase}"


def any_of(phrases: Iterable[str]) -> str:
    """As in: a dog, an apple or snow."""
    *others, last = [with_article(phrase) for phrase in phrases] or [""]
    return f"{', '.join(others)} or {last}" if others else last
