"""A profile: every number that depends on a model or a domain, as versioned JSON."""

import os
import re
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, ValidationError, model_validator

from capcheck.claims.lexicon import everyday_words
from capcheck.core.errors import CapcheckError
from capcheck.core.files import read_text, write_atomic
from capcheck.core.findings import Cuts
from capcheck.core.types import ModelInfo, Thresholds
from capcheck.profiles.errors import ErrorRates
from capcheck.profiles.fusion import Fusion, Step
from capcheck.profiles.part import Part
from capcheck.profiles.sight import Sight


class EncoderProfile(Part):
    """Saliences are standard deviations above an image's likeness to the vocabulary."""

    spec: str
    thresholds: dict[str, Thresholds]
    """By detector. With none, nothing was fitted, and the other numbers are yet to be measured."""
    prompt: str
    region_weight: float
    """The best region's share of a salience. The whole image has the rest."""
    even: float
    """The salience at which true and false claims of an object are about equally common."""
    no_gain: float
    gain_weight: float
    """An attribute or action is scored by what it adds to its bare subject. These two put that
    gain on the scale of objects, so that one threshold serves every kind of claim."""
    synonym: float
    related: float
    """Likeness from which two words name one thing (couch, sofa), or overlap (cup, mug)."""
    same_image: float
    """Resized and recompressed copies of a photo lie closer than this; different photos do not."""
    same_image_centred: float
    """In a narrow dataset all images are close, so copies must also differ from the average
    image in the same way."""


Merit = Literal[
    "fit", "lift", "unaided", "salience", "hearsay", "peak", "spread", "familiarity", "named"
]


class TriggerProfile(Part):
    """How saliences are read when a pattern is sought."""

    shown: float
    """An image is as likely as not to show a thing at this salience."""
    likely_shown: float
    surely_shown: float
    """Between these two, labelled photos lack the thing in about two cases of five, unless their
    caption names it too."""
    surely_absent: float
    lowest_cut: float
    """However well a lower cut would fit, an image does not show a trigger below this."""
    named_bonus: float
    """A caption that names the trigger counts for this much salience."""
    merits: dict[Merit, float] = Field(default={"fit": 3, "peak": 3, "familiarity": 0.5})
    """What each of a term's measures adds to the log odds that it is the trigger. The default is
    for an encoder that nothing was fitted to."""
    spreads: tuple[float, float] | None = None
    """The range of the terms' spreads that the merits were fitted to. They are not stretched past
    it: where every fourth image is a zebra, the word varies more than any setting does."""
    rival: float = 0.4
    """Likeness from which one thing may be mistaken for another (skis, snowboard)."""

    retired = frozenset(
        {"rough_cut", "context_margin", "highest_even", "context_slope", "weak", "plainly_true"}
        | {"faint_share", "familiar_cut", "unmistakable", "peak_weight", "familiarity_weight"}
    )


class Reading(Part):
    offset: float = 0
    """Added to a judge's log odds of a yes, to give those of the runtime that was fitted."""

    retired = frozenset({"firm_below", "close_up_from"})


class Trust(Part):
    """An answer adds its log odds against the claim, times `weight`, within `limits`."""

    weight: float
    limits: tuple[float, float]
    surest: tuple[float, float]
    """A detector has blind spots, so its log odds shrink to these when an answer denies them."""
    offset: float = 0
    fitted: bool = False
    """Whether this is the judge that the fusion's step was fitted to."""


class Unfitted(Part):
    """For detectors, judges and kinds of claim that the fusion was not fitted to."""

    limits: tuple[float, float]
    """On the log odds that a score alone can give."""
    trust: Trust
    """Any other judge is taken at its word, enough to overrule the surest detector."""
    misfit: float = Field(gt=0)
    """How far such log odds may be out, as the scale of a prior."""
    mismatch: float = Field(ge=0, le=1)
    """The probability that a caption under the caption threshold holds a false claim."""


class JudgeProfile(Part):
    spec: str
    readings: dict[str, Reading]
    """By runtime, with `other` for the rest. They hold for `spec` alone."""
    errors: dict[str, ErrorRates] = Field(default_factory=dict)
    """By kind of claim, as measured for `spec` beside the profile's encoder."""
    trust: Trust
    """How its answers are read where no fitted step applies. It holds for `spec` alone."""
    as_detector: dict[Literal["structured", "yes or no"], Thresholds]
    """A model that can answer "unclear" is taken at its word. A small one says no to many small
    things that are there, so its no must be a firm one."""

    retired = frozenset(
        {"one_look", "two_looks", "overlooked", "close_up_share", "small_things_share"}
        | {"hidden_anywhere", "hidden_with_trigger", "hidden_if_faint"}
    )

    @model_validator(mode="after")
    def _check_modes(self) -> Self:
        if not {"structured", "yes or no"} <= self.as_detector.keys():
            raise ValueError("as_detector needs thresholds for `structured` and for `yes or no`")
        return self

    def reading(self, model: ModelInfo) -> Reading:
        if model.spec != self.spec:
            return Reading()
        return self.readings.get(model.runtime or "", self.readings.get("other", Reading()))


class FinderProfile(Part):
    """It holds beside the profile's own encoder and judge."""

    spec: str
    found_from: float
    """The log odds from which a box counts as found, in an image that should show the thing."""
    step: Step
    """The log odds that a claim is false, from the finder's look and the judge's answer."""
    errors: ErrorRates
    """Of those two together."""


class Length(Part):
    """Among many true claims, one looks false by chance. So a long caption needs a surer one.

    A row is flagged once a claim's odds reach (its claims / `claims`) ** `power`, but the
    probability that is needed stays between `least` and `most`.
    """

    claims: int
    power: float
    least: float
    most: float


class Profile(Part):
    format: Literal[1] = 1
    domain: str
    vocabulary: tuple[str, ...] = Field(default_factory=everyday_words)
    """What saliences are measured against. It is fixed, so no score depends on other rows."""
    encoder: EncoderProfile
    triggers: TriggerProfile
    judge: JudgeProfile
    cuts: Cuts
    length: Length
    unfitted: Unfitted
    fusion: Fusion | None = None
    """It holds for the encoder's `spec` alone."""
    finder: FinderProfile | None = None
    sight: Sight | None = None
    """Only in a profile that `capcheck calibrate` made."""

    @model_validator(mode="after")
    def _check_cuts(self) -> Self:
        if not 0 < self.cuts.supported < self.cuts.unsupported < 1:
            raise ValueError("the cuts must rise from 0 through supported and unsupported to 1")
        return self

    @model_validator(mode="after")
    def _check_sight(self) -> Self:
        if self.sight is None:
            return self
        if self.fusion is None or "encoder" not in self.encoder.thresholds or not self.vocabulary:
            raise ValueError("a sight needs a fusion, a vocabulary and the encoder's thresholds")
        probes = (one.probe.weights for one in self.sight.concepts.values() if one.probe)
        vectors = (self.fusion.photos.whole, *self.sight.domain.centres, *probes)
        if len(set(map(len, vectors))) > 1:
            raise ValueError("its vectors must be equally long")
        return self

    @property
    def trigger_words(self) -> list[str]:
        """A calibrated profile names a trigger only by what the encoder can find."""
        return [word for word in self.vocabulary if not self.sight or self.sight.finds(word)]

    def trust(self, judge: ModelInfo) -> Trust:
        if judge.spec != self.judge.spec:
            return self.unfitted.trust
        offset = self.judge.reading(judge).offset
        return self.judge.trust.model_copy(update={"offset": offset, "fitted": True})

    def errors(self, judge: ModelInfo) -> dict[str, ErrorRates]:
        """Rates that were measured beside another encoder say only how often the judge errs."""
        if judge.spec == self.judge.spec and self.judge.errors:
            return self.judge.errors
        shipped = default_profile().judge
        known = shipped.errors if judge.spec == shipped.spec else {}
        return {kind: rates.with_any_detector() for kind, rates in known.items()}

    def thresholds(self, detector: str, encoder: ModelInfo) -> Thresholds | None:
        return self.encoder.thresholds.get(detector) if encoder.spec == self.encoder.spec else None


@cache
def default_profile() -> Profile:
    return Profile.model_validate_json(files(__package__).joinpath("default.json").read_bytes())


def write_profile(path: Path, profile: Profile) -> None:
    """Each list of numbers goes on one line. The everyday vocabulary is left implied."""
    implied = {"vocabulary"} if profile.vocabulary == everyday_words() else set()
    implied |= {name for name in ("finder", "sight") if getattr(profile, name) is None}
    text = profile.model_dump_json(indent=1, exclude=implied)
    write_atomic(path, re.sub(r"\[[-+.,\de\s]+\]", lambda m: "".join(m[0].split()), text) + "\n")


def read_profile(path: str | os.PathLike[str], encoder: str) -> Profile:
    try:
        profile = Profile.model_validate_json(read_text(path, "profile"))
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "the file"
        raise CapcheckError(
            f"{path} is not a profile that this capcheck reads ({place}: {fault['msg']}). "
            "Make it again with `capcheck calibrate` or `capcheck bench fit`, or upgrade capcheck."
        ) from error
    if profile.encoder.spec != encoder:
        raise CapcheckError(
            f"{path} was fitted to {profile.encoder.spec}, and not to {encoder}. Give that as "
            "--encoder, or make a profile for this one with `capcheck calibrate --encoder`."
        )
    return profile
