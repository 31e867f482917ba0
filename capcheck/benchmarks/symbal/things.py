"""Planting things that are not there."""

import random
from collections import Counter

from capcheck.benchmarks.symbal.sets import Error, Photo, Plant
from capcheck.benchmarks.symbal.wordings import ADDED, WOVEN, join, state
from capcheck.claims.lexicon import plural
from capcheck.core.findings import Pattern
from capcheck.core.wording import is_plural

WAYS = ("added", "woven", "replaced")
# A co-occurring claim is one of this many classes that are seen most often with the trigger.
COMPANIONS = 3
# Any class of a group may be taken for any other.
LOOK_ALIKES = (
    ("skis", "snowboard"),
    ("surfboard", "skateboard", "snowboard"),
    ("bus", "truck", "train"),
    ("car", "truck"),
    ("motorcycle", "bicycle"),
    ("horse", "cow", "sheep"),
    ("horse", "zebra"),
    ("cat", "dog"),
    ("couch", "bed"),
    ("couch", "chair", "bench"),
    ("laptop", "tv"),
    ("cell phone", "remote"),
    ("pizza", "cake", "sandwich"),
    ("donut", "cake"),
    ("tennis racket", "baseball bat"),
    ("kite", "umbrella"),
    ("airplane", "kite"),
    ("toilet", "sink"),
    ("oven", "microwave"),
    ("suitcase", "backpack", "handbag"),
)


class FalseObject(Error):
    """Any 18 sets in a row cover each way, strength and way of drawing the claim once."""

    name = "object"

    def kind(self, number: int) -> str:
        return WAYS[number % 3]

    def level(self, number: int) -> int:
        return number // 3 % 3

    def draw(self, number: int, strength: float, rng: random.Random) -> Plant | None:
        if not self.pool.triggers:
            return None
        trigger, co_occurring = rng.choice(self.pool.triggers), number % 2 == 1
        claims = [name for name in self.pool.classes if name != trigger]
        if co_occurring:
            scenes = (one.classes for one in self.pool.photos if trigger in one.classes)
            seen = Counter(name for scene in scenes for name in scene)
            claims = [n for n in sorted(claims, key=lambda n: -seen[n])[:COMPANIONS] if seen[n] > 1]
        if not claims:
            return None
        return Plant(self.kind(number), trigger, rng.choice(claims), strength, co_occurring)

    def falsify(self, caption: str, photo: Photo, plant: Plant, rng: random.Random) -> str | None:
        mentions = list(self.labels.mentions(caption))
        if plant.claim in photo.classes or any(name == plant.claim for name, _ in mentions):
            return None
        if plant.kind != "replaced":
            wording = rng.choice(ADDED if plant.kind == "added" else WOVEN)
            return state(caption, plant.claim, wording)
        if not (singular := [m for _, m in mentions if not m[2] and m[1].lower() != "people"]):
            return None
        match = rng.choice(singular)
        return join(caption[: match.start()], plant.claim + caption[match.end() :])


class Substitution(Error):
    """Wherever the caption names the trigger, it names a look-alike instead."""

    name = "substitution"
    needs = "about 2,000 images with labels such as bus and truck, or cat and dog"

    def draw(self, number: int, strength: float, rng: random.Random) -> Plant | None:
        pairs = [
            (trigger, claim)
            for group in LOOK_ALIKES
            for trigger in group
            for claim in group
            if trigger != claim and trigger in self.pool.classes and claim in self.labels.synonyms
        ]
        return Plant(self.name, *rng.choice(pairs), strength) if pairs else None

    def falsify(self, caption: str, photo: Photo, plant: Plant, rng: random.Random) -> str | None:
        own = [match for name, match in self.labels.mentions(caption) if name == plant.trigger]
        if not own or plant.claim in photo.classes:
            return None
        for match in reversed(own):
            word = plural(plant.claim) if match[2] or is_plural(match[1]) else plant.claim
            caption = join(caption[: match.start()], word + caption[match.end() :])
        return caption

    def has_trigger(self, pattern: Pattern, plant: Plant) -> bool:
        return self.labels.class_of(pattern.instead_of) == plant.trigger
