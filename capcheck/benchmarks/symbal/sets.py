"""What a planted set is made of, and what each way of planting an error must say of itself."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from capcheck.benchmarks.labels import Box, Labels
from capcheck.core.findings import Pattern
from capcheck.core.text import digest

TRIGGER_SHARE = (35 / 2000, 400 / 2000)


@dataclass(frozen=True)
class Photo:
    image: str
    captions: tuple[str, ...]
    classes: frozenset[str]
    boxes: Mapping[str, Sequence[Box]] = field(default_factory=dict)
    """For the classes whose things are not known to lack one."""

    def caption(self, rotation: int) -> str:
        """The captions take turns. Each full turn deals them afresh, so no two sets are alike."""
        turn = rotation // len(self.captions)
        start = int(digest(turn, *self.captions), 16) if turn else 0
        return self.captions[(start + rotation) % len(self.captions)].strip()


@dataclass(frozen=True)
class Plant:
    kind: str
    trigger: str
    """The class whose photos get the error."""
    claim: str
    """A class, or else the trigger's false colour, side or number."""
    strength: float
    co_occurring: bool = False


@dataclass(frozen=True)
class PlantedSet:
    name: str
    rotation: int
    captions: list[str]
    """One for each photo."""
    error: "Error | None" = None
    plant: Plant | None = None
    planted: frozenset[int] = frozenset()
    """The photos whose caption got the false claim, noise included."""
    cramers_v: float | None = None


def in_split(name: str, split: str) -> bool:
    """A third of the classes are for tuning, and the rest for reporting."""
    return (int(digest("split", name), 16) % 3 == 0) == (split == "tune")


class Pool:
    """The photos that all sets share, and the classes that may be planted on them."""

    def __init__(self, photos: Sequence[Photo], labels: Labels, split: str) -> None:
        self.photos, self.labels, self.split = photos, labels, split
        counts = Counter(name for photo in photos for name in photo.classes)
        self.classes = sorted(name for name in counts if in_split(name, split))
        low, high = (share * len(photos) for share in TRIGGER_SHARE)
        self.triggers = [name for name in self.classes if low <= counts[name] <= high]


class Error:
    """One way to falsify captions. A subclass is listed in `planting.ERRORS`."""

    name = ""
    """For `--plant`."""
    needs = "about 2,000 labelled images"
    """What to give if it cannot be planted."""

    def __init__(self, pool: Pool) -> None:
        self.pool, self.labels = pool, pool.labels

    def kind(self, number: int) -> str:
        """How the set of this number is planted, where there are several ways."""
        return self.name

    def level(self, number: int) -> int:
        """Which of the three strengths the set of this number has."""
        return number % 3

    def draw(self, number: int, strength: float, rng: random.Random) -> Plant | None:
        """Something to plant. It is drawn again until enough captions can take it."""
        raise NotImplementedError

    def falsify(self, caption: str, photo: Photo, plant: Plant, rng: random.Random) -> str | None:
        """The caption with the false claim in it, if it can take one that is false here."""
        raise NotImplementedError

    def with_truth(self, caption: str, photo: Photo, rng: random.Random) -> str:
        """With a true statement in the false ones' words. Those of objects are always added."""
        return caption

    def is_claim(self, pattern: Pattern, plant: Plant) -> bool:
        return self.labels.class_of(pattern.claim) == plant.claim

    def has_trigger(self, pattern: Pattern, plant: Plant) -> bool:
        return self.labels.class_of(pattern.trigger) == plant.trigger
