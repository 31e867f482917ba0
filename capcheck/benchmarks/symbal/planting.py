"""Making datasets with one known pattern each from correctly captioned, labelled images."""

import math
import random
from collections.abc import Iterable, Mapping, Sequence
from itertools import count, product
from typing import ClassVar

from capcheck.benchmarks.symbal.details import Colour, Number, Side
from capcheck.benchmarks.symbal.sets import Error, Photo, Plant, PlantedSet, Pool
from capcheck.benchmarks.symbal.things import FalseObject, Substitution
from capcheck.benchmarks.symbal.wordings import ADDED, WOVEN, state
from capcheck.core.errors import CapcheckError
from capcheck.core.text import digest

ERRORS: dict[str, type[Error]] = {
    error.name: error for error in (FalseObject, Colour, Side, Number, Substitution)
}

STRENGTHS = (0.3, 0.6, 0.9)
THOROUGH = "thorough"
NOISE = 0.003
MIN_PLANTED = 20
ATTEMPTS = 500
# Decoys ignore --seed, so that the cache serves them in every run. Each split has its own, so
# that no clean set is both tuned and reported on.
DECOY_SEEDS = {"test": 0, "tune": 1}


class Planter:
    kinds: ClassVar[Mapping[str, type[Error]]] = ERRORS

    def __init__(self, pool: Pool, seed: int, rotate: bool = True) -> None:
        """Unless the captions `rotate`, only clean sets start from different ones."""
        self.pool, self.photos, self.seed, self.rotate = pool, pool.photos, seed, rotate
        self.errors = {name: error(pool) for name, error in self.kinds.items()}

    def clean(self, number: int) -> PlantedSet:
        captions = [
            self._with_decoys(photo.caption(number), photo, None, self.errors.values())
            for photo in self.photos
        ]
        return PlantedSet(f"clean-{number}", number, captions)

    def thorough(self, number: int) -> PlantedSet:
        """True captions that name half of all labelled things, however small."""
        captions, rotation = [], number * self.rotate
        for photo in self.photos:
            rng = random.Random(digest("thorough", self.seed, number, *photo.captions))
            caption = photo.caption(rotation)
            for name in sorted(photo.classes):
                if rng.random() < 0.5:
                    caption = state(caption, name, rng.choice(ADDED))
            captions.append(_with_truths(caption, photo, self.errors.values(), rng))
        return PlantedSet(f"{THOROUGH}-{number}", rotation, captions)

    def planted(self, name: str, number: int) -> PlantedSet:
        """Where no class gives enough rows at a set's strength, the next one up is used."""
        error = self.errors[name]
        kind, tried = error.kind(number), set()
        for strength, attempt in product(STRENGTHS[error.level(number) :], range(ATTEMPTS)):
            rng = random.Random(digest(self.seed, self.pool.split, kind, number, attempt))
            if (plant := error.draw(number, strength, rng)) and plant not in tried:
                tried.add(plant)
                if made := self._make(error, number, plant, rng):
                    return made
        raise CapcheckError(
            f"No {self.pool.split} class is on enough images to plant {MIN_PLANTED} false "
            f"captions ({kind}). Give {error.needs}."
        )

    def _make(
        self, error: Error, number: int, plant: Plant, rng: random.Random
    ) -> PlantedSet | None:
        triggered = {i for i, photo in enumerate(self.photos) if plant.trigger in photo.classes}
        rotation = number * self.rotate

        def falsify(rows: Sequence[int]) -> dict[int, str]:
            own = ((i, self.photos[i]) for i in rows)
            edits = {i: error.falsify(one.caption(rotation), one, plant, rng) for i, one in own}
            return {i: caption for i, caption in edits.items() if caption}

        eligible = falsify(sorted(triggered))
        chosen = rng.sample(sorted(eligible), round(plant.strength * len(eligible)))
        if len(chosen) < MIN_PLANTED:
            return None
        edits = {i: eligible[i] for i in chosen}
        edits |= falsify(
            [i for i in range(len(self.photos)) if i not in triggered and rng.random() < NOISE]
        )
        final = [
            self._with_decoys(edits[i], photo, plant.trigger, [])
            if i in edits
            else self._with_decoys(photo.caption(rotation), photo, plant.trigger, [error])
            for i, photo in zip(count(), self.photos)
        ]
        strength = _cramers_v(triggered, set(edits), len(final))
        name = f"{plant.kind}-{number}"
        return PlantedSet(name, rotation, final, error, plant, frozenset(edits), strength)

    def _with_decoys(
        self, caption: str, photo: Photo, trigger: str | None, errors: Iterable[Error]
    ) -> str:
        """Half the photos get true statements in the false ones' wordings, alike in each set."""
        rng = random.Random(digest("decoy", DECOY_SEEDS[self.pool.split], *photo.captions))
        wanted, wording = rng.random() < 0.5, rng.choice(ADDED + WOVEN)
        names = [n for n in rng.sample(sorted(photo.classes), len(photo.classes)) if n != trigger]
        caption = state(caption, names[0], wording) if wanted and names else caption
        return _with_truths(caption, photo, errors, rng)


def _with_truths(caption: str, photo: Photo, errors: Iterable[Error], rng: random.Random) -> str:
    lot = rng.random()
    for error in errors:
        if (own := random.Random(digest(error.name, str(lot)))).random() < 0.5:
            caption = error.with_truth(caption, photo, own)
    return caption


def _cramers_v(first: set[int], second: set[int], total: int) -> float:
    spread = math.prod(len(rows) * (total - len(rows)) for rows in (first, second))
    return abs(total * len(first & second) - len(first) * len(second)) / math.sqrt(spread or 1)
