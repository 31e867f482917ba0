"""What a set of models was measured to see in one domain, and how to read it there."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from capcheck.claims.kinds import kind_of
from capcheck.claims.kinds.objects import Object
from capcheck.core.findings import Interval
from capcheck.profiles.part import Part

Role = Literal["encoder", "judge"]
Verdict = Literal["seen", "blind", "confounded", "too few"]

BY_NAME = (
    *("whole", "best region", "mean region", "usual whole", "usual region"),
    *("other whole", "other best region", "other mean region"),
)
"""A claim's saliences, then those of its subject or else its likeliest rival."""

Count = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Crossed = tuple[Count, Count, Count, Count]
"""Images by what a concept's name and then its probe said: yes yes, yes no, no yes, no no."""


class Measure(Part):
    """How well a model tells the images that show something from those that do not."""

    shown: int
    lacking: int
    """Counted in the units that were held out together."""
    auroc: Interval
    among_alike: Interval
    """Against images where the surroundings suggest the thing, as a chest suggests an effusion."""
    verdict: Verdict


class Linear(Part):
    """Gives the log likelihood ratio that an image shows a concept."""

    bias: float
    weights: tuple[float, ...]


class Probe(Linear):
    """Its `weights` are on the whole image's vector."""

    by_name: float
    """The weight of what the concept's name alone gives."""
    no_if_shown: Interval
    no_if_lacking: Interval
    """How often it made a claim of the concept unsupported, on images that it had not seen."""
    crossed: tuple[Crossed, Crossed] | None = None
    """For those that show it, and those that lack it. None if the name alone was not fitted."""


class Measured(Part):
    encoder: Measure
    judge: Measure | None = None

    def is_seen_by(self, role: Role) -> bool:
        measure = self.encoder if role == "encoder" else self.judge
        return measure is not None and measure.verdict == "seen"


class Concept(Measured):
    kind: str
    probe: Probe | None = None
    """One that is promising but not proved is kept only to find triggers, which have a test."""

    @model_validator(mode="after")
    def _check_probe(self) -> Self:
        if self.is_seen_by("encoder") and self.probe is None:
            raise ValueError("a concept that the encoder sees needs its probe")
        return self


class Rest(Measured):
    """All claims of one kind together. It speaks for the concepts with too few examples."""

    by_name: Linear

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        if len(self.by_name.weights) != len(BY_NAME):
            raise ValueError(f"by_name needs {len(BY_NAME)} weights")
        return self


class Domain(Part):
    """Where the profile's images lie. Its figures say nothing of an image far from them all."""

    centres: tuple[tuple[float, ...], ...] = Field(min_length=1)
    least_cosine: float
    reports: bool
    """Whether its captions and labels are radiology's."""


class Sight(Part):
    images: int
    units: int
    held_out_by: str | None
    """The column whose rows were held out together, as near-duplicates always are."""
    false_share: float = Field(gt=0, lt=1)
    """The probability that a claim is false before any model has looked."""
    domain: Domain
    captions: Measure | None
    """Whole captions, against those of other images."""
    concepts: dict[str, Concept]
    kinds: dict[str, Rest]
    judge: str | None
    """The SPEC of the judge that was measured."""

    @property
    def is_broad(self) -> bool:
        """Whether the encoder sees things here as a rule, and not just a measured few."""
        return Object.name in self.kinds and self.kinds[Object.name].is_seen_by("encoder")

    @property
    def knows_captions(self) -> bool:
        return self.captions is not None and self.captions.verdict == "seen"

    def about(self, concept: str, kind: str) -> Concept | Rest | None:
        """The figures that speak for a claim."""
        own = self.concepts.get(concept)
        return own if own and own.kind == family(kind) else self.kinds.get(family(kind))

    def sees(self, role: Role, concept: str, kind: str) -> bool:
        """A judge that was not measured is believed only where the encoder sees too."""
        found = self.about(concept, kind)
        return found is not None and found.is_seen_by(role if self.judge else "encoder")

    def has_probe(self, thing: str) -> bool:
        own = self.about(thing, Object.name)
        return isinstance(own, Concept) and own.probe is not None

    def finds(self, thing: str) -> bool:
        return self.has_probe(thing) or self.sees("encoder", thing, Object.name)

    def has_use_for_judge(self) -> bool:
        measured = (*self.concepts.values(), *self.kinds.values())
        return any(one.is_seen_by("judge") for one in measured) if self.judge else self.is_broad


def family(kind: str) -> str:
    """An object, a tag and a denial all ask whether a thing is there."""
    return Object.name if kind_of(kind).is_thing or kind_of(kind).denies else kind
