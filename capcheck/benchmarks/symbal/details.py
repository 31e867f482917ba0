"""Planting a wrong colour, side or number on a thing that is there."""

import random
import re
from collections.abc import Sequence
from dataclasses import replace

from capcheck.benchmarks.labels import Box
from capcheck.benchmarks.symbal.sets import Error, Photo, Plant
from capcheck.benchmarks.symbal.wordings import join, with_sentence
from capcheck.claims.kinds.counts import NUMBERS
from capcheck.claims.lexicon import plural
from capcheck.core.findings import Pattern
from capcheck.core.wording import is_plural, with_article

FALSE_COLOURS = ("blue", "green", "pink", "purple", "red", "yellow")
_COLOUR = f"(?:{'|'.join(FALSE_COLOURS)}|black|brown|gr[ae]y|orange|silver|white)"
# As shares of the frame: a smaller thing is not placed or counted, and a thing is on a side once
# its middle is this far from the frame's.
LEAST_AREA, OFF_CENTRE = 0.01, 0.1


class _Detail(Error):
    """The plant's trigger is the subject, and its claim is the value."""

    claim_kind = ""
    values: Sequence[str] = ()

    def draw(self, number: int, strength: float, rng: random.Random) -> Plant | None:
        if not (subjects := self.subjects()):
            return None
        return Plant(self.name, rng.choice(subjects), rng.choice(self.values), strength)

    def subjects(self) -> Sequence[str]:
        return self.pool.classes

    def is_claim(self, pattern: Pattern, plant: Plant) -> bool:
        said = pattern.kind, pattern.value, self.labels.class_of(pattern.subject)
        return said == (self.claim_kind, plant.claim, plant.trigger)

    def has_trigger(self, pattern: Pattern, plant: Plant) -> bool:
        return True  # the claim names it


class Colour(_Detail):
    """A colour is taken to be false if none of the photo's captions has it."""

    name, claim_kind, values = "colour", "attribute", FALSE_COLOURS

    def subjects(self) -> Sequence[str]:
        return self.pool.triggers

    def falsify(self, caption: str, photo: Photo, plant: Plant, rng: random.Random) -> str | None:
        own = [match for name, match in self.labels.mentions(caption) if name == plant.trigger]
        if not own or any(plant.claim in text.lower() for text in photo.captions):
            return None
        before = re.sub(rf"(?i)\b({_COLOUR},? (and )?)+$", "", caption[: own[0].start()])
        return join(before, f"{plant.claim} {caption[own[0].start() :]}")


class _Boxed(_Detail):
    """The boxes say which value is true."""

    needs = "about 2,000 images with boxes as --labels"
    wordings: Sequence[str] = ()

    def value(self, boxes: Sequence[Box]) -> str | None:
        raise NotImplementedError

    def facts(self, photo: Photo) -> dict[str, str]:
        """The true value, for each class that has one and no small thing."""
        return {
            name: value
            for name, boxes in sorted(photo.boxes.items())
            if min(box.area for box in boxes) >= LEAST_AREA and (value := self.value(boxes))
        }

    def say(self, caption: str, name: str, value: str, rng: random.Random) -> str:
        words = {"thing": with_article(name), "name": name, "things": plural(name), "value": value}
        words["is"] = "are" if is_plural(name) else "is"
        return with_sentence(caption, rng.choice(self.wordings).format(**words))

    def falsify(self, caption: str, photo: Photo, plant: Plant, rng: random.Random) -> str | None:
        if self.facts(photo).get(plant.trigger, plant.claim) == plant.claim:
            return None
        return self.say(caption, plant.trigger, plant.claim, rng)

    def with_truth(self, caption: str, photo: Photo, rng: random.Random) -> str:
        facts = [fact for fact in self.facts(photo).items() if fact[1] in self.values]
        return self.say(caption, *rng.choice(facts), rng) if facts else caption


class Side(_Boxed):
    """A side is wrong only if all the things of that name are on the other."""

    name, claim_kind, values = "side", "position", ("left", "right")
    wordings = (
        "There {is} {thing} on the {value}.",
        "On the {value} side of the picture there {is} {thing}.",
        "The {name} {is} on the {value} side of the image.",
        "{thing} can be seen on the {value} of the frame.",
    )

    def value(self, boxes: Sequence[Box]) -> str | None:
        offsets = [(box.left + box.right - 1) / 2 for box in boxes]
        if max(offsets) < -OFF_CENTRE:
            return "left"
        return "right" if min(offsets) > OFF_CENTRE else None


class Number(_Boxed):
    name, claim_kind, values = "count", "count", ("two", "three", "four")
    wordings = (
        "There are {value} {things} in the picture.",
        "{value} {things} can be seen.",
        "The photo shows {value} {things}.",
    )

    def value(self, boxes: Sequence[Box]) -> str | None:
        return NUMBERS[len(boxes)] if len(boxes) < len(NUMBERS) else None

    def is_claim(self, pattern: Pattern, plant: Plant) -> bool:
        """After "a pizza on a plate", "three pizzas can be seen" reads as at least three."""
        readings = plant, replace(plant, claim=f"at least {plant.claim}")
        return any(_Boxed.is_claim(self, pattern, one) for one in readings)
