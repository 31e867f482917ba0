"""Drawn minimal pairs: two scenes that differ in one respect, and the caption of each."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random

from capcheck.benchmarks.drawing import Figure, draw_scene
from capcheck.benchmarks.runner.rows import png, write_rows
from capcheck.core.files import write_atomic
from capcheck.core.progress import track

NOUNS = ["car", "bus", "house", "tractor", "flower"]
"""Things that are mostly of one colour, and look at home on any land."""
PAINTS = ["red", "yellow", "blue", "purple"]
PLACES = {
    "beach": "on a beach",
    "field": "in a green field",
    "mountains": "in the snow",
    "street": "on a city street",
}
NUMBERS = {2: "Exactly two", 3: "Exactly three", 4: "Exactly four"}
GROUND = 480


@dataclass(frozen=True)
class _Cast:
    """Two of everything, for a category to vary one of them between the halves of a pair."""

    nouns: list[str]
    paints: list[str]
    scenes: list[str]
    counts: list[int]


Half = tuple[str, list[Figure], str]


def _standing(thing: str, x: float, size: float, paint: str, foot: float = GROUND) -> Figure:
    return Figure(thing, x, foot - size / 2, size, paint)


def _alone(noun: str, paint: str, scene: str) -> Half:
    return scene, [_standing(noun, 256, 300, paint)], f"A {paint} {noun} {PLACES[scene]}."


def _object(cast: _Cast, side: int) -> Half:
    return _alone(cast.nouns[side], cast.paints[0], cast.scenes[0])


def _colour(cast: _Cast, side: int) -> Half:
    return _alone(cast.nouns[0], cast.paints[side], cast.scenes[0])


def _scene(cast: _Cast, side: int) -> Half:
    return _alone(cast.nouns[0], cast.paints[0], cast.scenes[side])


def _count(cast: _Cast, side: int) -> Half:
    noun, count = cast.nouns[0], cast.counts[side]
    spots = [(140, 495), (375, 495), (120, 375), (355, 375)][:count]
    figures = [_standing(noun, x, 125, cast.paints[0], foot) for x, foot in reversed(spots)]
    plural = "buses" if noun == "bus" else f"{noun}s"
    return cast.scenes[0], figures, f"{NUMBERS[count]} {plural} {PLACES[cast.scenes[0]]}."


def _binding(cast: _Cast, side: int) -> Half:
    (first, second), one, other = cast.nouns, cast.paints[side], cast.paints[1 - side]
    figures = [_standing(first, 135, 215, one), _standing(second, 380, 215, other)]
    return cast.scenes[0], figures, f"A {one} {first} and a {other} {second}."


def _position(cast: _Cast, side: int) -> Half:
    left, right = cast.nouns[side], cast.nouns[1 - side]
    figures = [
        _standing(left, 135, 215, cast.paints[side]),
        _standing(right, 380, 215, cast.paints[1 - side]),
    ]
    return cast.scenes[0], figures, f"A {left} to the left of a {right}."


def _size(cast: _Cast, side: int) -> Half:
    sizes = (260, 90)
    figures = [
        _standing(cast.nouns[0], 140, sizes[side], cast.paints[0]),
        _standing(cast.nouns[1], 372, sizes[1 - side], cast.paints[1]),
    ]
    return cast.scenes[0], figures, f"A big {cast.nouns[side]} and a small {cast.nouns[1 - side]}."


CATEGORIES: dict[str, tuple[str, Callable[[_Cast, int], Half]]] = {
    "object": ("things", _object),
    "colour": ("things", _colour),
    "scene": ("things", _scene),
    "count": ("relations", _count),
    "colour binding": ("relations", _binding),
    "position": ("relations", _position),
    "size": ("relations", _size),
}
"""Each category's subset, and how to make one half of a pair."""


def draw_pairs(folder: Path, per_category: int, seed: int) -> Path:
    """Write the pairs and return their table. Asking for more leaves the earlier ones the same."""
    rows = []
    with track("Drawing pairs", per_category * len(CATEGORIES)) as advance:
        for number in range(per_category):
            for category in CATEGORIES:
                rows.append(_draw_pair(folder, category, number, seed))
                advance(1)
    write_rows(folder / "pairs.jsonl", rows)
    return folder / "pairs.jsonl"


def _draw_pair(folder: Path, category: str, number: int, seed: int) -> dict[str, object]:
    name = f"{category.replace(' ', '-')}-{number}"
    random = Random(f"{seed} {name}")
    cast = _Cast(
        random.sample(NOUNS, 2),
        random.sample(PAINTS, 2),
        random.sample(list(PLACES), 2),
        random.sample(list(NUMBERS), 2),
    )
    subset, make = CATEGORIES[category]
    row: dict[str, object] = {"id": name, "subset": subset, "category": category, "synthetic": True}
    backdrop = random.getrandbits(32)
    for side in (0, 1):
        scene, figures, caption = make(cast, side)
        image = f"images/{name}-{side}.png"
        write_atomic(folder / image, png(draw_scene(scene, figures, backdrop)))
        row |= {f"image_{side}": image, f"caption_{side}": caption}
    return row
