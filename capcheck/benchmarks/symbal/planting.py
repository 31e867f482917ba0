"""Making datasets with one known pattern each from correctly captioned, labelled images."""

import math
import random
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, product
from typing import Literal

from capcheck.benchmarks.labels import Labels
from capcheck.core.errors import CapcheckError
from capcheck.core.text import digest
from capcheck.core.wording import is_plural, with_article

Kind = Literal["added", "woven", "replaced", "attribute"]

OBJECT_KINDS: tuple[Kind, ...] = ("added", "woven", "replaced")
STRENGTHS = (0.3, 0.6, 0.9)
THOROUGH = "thorough"
NOISE = 0.003
MIN_PLANTED = 20
TRIGGER_SHARE = (35 / 2000, 400 / 2000)
# A co-occurring claim is one of this many classes that are seen most often with the trigger.
COMPANIONS = 3
ATTEMPTS = 500
# Decoys ignore --seed, so that the cache serves them in every run. Each split has its own, so
# that no clean set is both tuned and reported on.
DECOY_SEEDS = {"test": 0, "tune": 1}

ADDED = (
    "There {is} also {thing} in the scene.",
    "{thing} can be seen nearby.",
    "The picture also shows {thing}.",
    "{thing} {is} visible as well.",
    "In the background there {is} {thing}.",
)
WOVEN = (
    ", with {thing} nearby",
    " next to {thing}",
    " and {thing} in the background",
    " near {thing}",
)
FALSE_COLOURS = ("blue", "green", "pink", "purple", "red", "yellow")
_COLOUR = f"(?:{'|'.join(FALSE_COLOURS)}|black|brown|gr[ae]y|orange|silver|white)"


@dataclass(frozen=True)
class Photo:
    image: str
    captions: tuple[str, ...]
    classes: frozenset[str]

    def caption(self, rotation: int) -> str:
        """The captions take turns. Each full turn deals them afresh, so no two sets are alike."""
        turn = rotation // len(self.captions)
        start = int(digest(turn, *self.captions), 16) if turn else 0
        return self.captions[(start + rotation) % len(self.captions)].strip()


@dataclass(frozen=True)
class Plant:
    kind: Kind
    trigger: str
    claim: str
    """A class, or for an attribute the false colour of the trigger."""
    strength: float
    co_occurring: bool


@dataclass(frozen=True)
class PlantedSet:
    name: str
    rotation: int
    captions: list[str]
    """One for each photo."""
    plant: Plant | None = None
    planted: frozenset[int] = frozenset()
    """The photos whose caption got the false claim, noise included."""
    cramers_v: float | None = None


def in_split(name: str, split: str) -> bool:
    """A third of the classes are for tuning, and the rest for reporting."""
    return (int(digest("split", name), 16) % 3 == 0) == (split == "tune")


class Planter:
    def __init__(self, photos: Sequence[Photo], labels: Labels, split: str, seed: int) -> None:
        self.photos, self.labels, self.split, self.seed = photos, labels, split, seed
        counts = Counter(name for photo in photos for name in photo.classes)
        self.classes = sorted(name for name in counts if in_split(name, split))
        low, high = (share * len(photos) for share in TRIGGER_SHARE)
        self.triggers = [name for name in self.classes if low <= counts[name] <= high]

    def clean(self, number: int) -> PlantedSet:
        captions = [self._with_decoy(photo.caption(number), photo, None) for photo in self.photos]
        return PlantedSet(f"clean-{number}", number, captions)

    def thorough(self, number: int) -> PlantedSet:
        """True captions that name half of all labelled things, however small."""
        captions = []
        for photo in self.photos:
            rng = random.Random(digest("thorough", self.seed, number, *photo.captions))
            caption = photo.caption(number)
            for name in sorted(photo.classes):
                if rng.random() < 0.5:
                    caption = state(caption, name, rng.choice(ADDED))
            captions.append(caption)
        return PlantedSet(f"{THOROUGH}-{number}", number, captions)

    def planted(self, number: int, attribute: bool = False) -> PlantedSet:
        """Any 18 sets in a row cover each kind, strength and way of drawing the claim once.

        Where no class gives enough rows at a set's strength, the next one up is used.
        """
        kind: Kind = "attribute" if attribute else OBJECT_KINDS[number % 3]
        strengths = STRENGTHS[number % 3 if attribute else number // 3 % 3 :]
        co_occurring = not attribute and number % 2 == 1
        attempts = range(ATTEMPTS if self.triggers and len(self.classes) > 1 else 0)
        for strength, attempt in product(strengths, attempts):
            rng = random.Random(digest(self.seed, self.split, kind, number, attempt))
            trigger = rng.choice(self.triggers)
            claims = FALSE_COLOURS if attribute else self._claims(trigger, co_occurring)
            if claims:
                plant = Plant(kind, trigger, rng.choice(claims), strength, co_occurring)
                if made := self._make(f"{kind}-{number}", number, plant, rng):
                    return made
        raise CapcheckError(
            f"No {self.split} class is on enough images to plant {MIN_PLANTED} false captions "
            f"({kind}). Give about 2,000 labelled images."
        )

    def _claims(self, trigger: str, co_occurring: bool) -> list[str]:
        others = [name for name in self.classes if name != trigger]
        if not co_occurring:
            return others
        seen = Counter(
            name for one in self.photos if trigger in one.classes for name in one.classes
        )
        return [
            name for name in sorted(others, key=lambda n: -seen[n])[:COMPANIONS] if seen[name] > 1
        ]

    def _make(
        self, name: str, rotation: int, plant: Plant, rng: random.Random
    ) -> PlantedSet | None:
        captions = [photo.caption(rotation) for photo in self.photos]
        triggered = {i for i, photo in enumerate(self.photos) if plant.trigger in photo.classes}

        def falsify(rows: Sequence[int]) -> dict[int, str]:
            edits = {i: self._falsify(captions[i], self.photos[i], plant, rng) for i in rows}
            return {i: caption for i, caption in edits.items() if caption}

        eligible = falsify(sorted(triggered))
        chosen = rng.sample(sorted(eligible), round(plant.strength * len(eligible)))
        if len(chosen) < MIN_PLANTED:
            return None
        edits = {i: eligible[i] for i in chosen}
        edits |= falsify(
            [i for i in range(len(captions)) if i not in triggered and rng.random() < NOISE]
        )
        final = [
            self._with_decoy(edits.get(i, caption), photo, plant.trigger)
            for i, caption, photo in zip(count(), captions, self.photos)
        ]
        strength = _cramers_v(triggered, set(edits), len(final))
        return PlantedSet(name, rotation, final, plant, frozenset(edits), strength)

    def _falsify(self, caption: str, photo: Photo, plant: Plant, rng: random.Random) -> str | None:
        """The caption with the false claim in it, if it can take one that is false here."""
        mentions = list(self.labels.mentions(caption))
        if plant.kind == "attribute":
            own = [m for name, m in mentions if name == plant.trigger]
            if not own or any(plant.claim in text.lower() for text in photo.captions):
                return None
            before = re.sub(rf"(?i)\b({_COLOUR},? (and )?)+$", "", caption[: own[0].start()])
            return _join(before, f"{plant.claim} {caption[own[0].start() :]}")
        if plant.claim in photo.classes or any(name == plant.claim for name, _ in mentions):
            return None
        if plant.kind != "replaced":
            return state(
                caption, plant.claim, rng.choice(ADDED if plant.kind == "added" else WOVEN)
            )
        if not (singular := [m for _, m in mentions if not m[2] and m[1].lower() != "people"]):
            return None
        match = rng.choice(singular)
        return _join(caption[: match.start()], plant.claim + caption[match.end() :])

    def _with_decoy(self, caption: str, photo: Photo, trigger: str | None) -> str:
        """Half the photos get a true statement in the false ones' wordings, alike in each set."""
        rng = random.Random(digest("decoy", DECOY_SEEDS[self.split], *photo.captions))
        wanted, wording = rng.random() < 0.5, rng.choice(ADDED + WOVEN)
        names = [n for n in rng.sample(sorted(photo.classes), len(photo.classes)) if n != trigger]
        return state(caption, names[0], wording) if wanted and names else caption


def state(caption: str, name: str, wording: str) -> str:
    words = wording.format(thing=with_article(name), **{"is": "are" if is_plural(name) else "is"})
    if wording in WOVEN:
        return f"{caption.rstrip('. ')}{words}."
    stop = "" if caption.endswith((".", "!", "?")) or not caption else "."
    return f"{caption}{stop} {words[0].upper()}{words[1:]}".lstrip()


def _join(before: str, after: str) -> str:
    """Join two halves of a sentence, mending an "a" or "an" at the seam."""
    ending = "n " if after[0].lower() in "aeiou" else " "
    return re.sub(r"\b([Aa])n? $", rf"\1{ending}", before) + after


def _cramers_v(first: set[int], second: set[int], total: int) -> float:
    spread = math.prod(len(rows) * (total - len(rows)) for rows in (first, second))
    return abs(total * len(first & second) - len(first) * len(second)) / math.sqrt(spread or 1)
