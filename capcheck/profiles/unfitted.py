"""The profile of an encoder that nothing was fitted to. It holds definitions, and no fit."""

from collections.abc import Callable
from statistics import NormalDist

from capcheck.profiles.profile import EncoderProfile, Profile, TriggerProfile, default_profile

COPY_DISTANCE = 0.1
"""Copies of an image lie within this share of the distance between two different ones."""


def unfitted_profile(encoder: str) -> Profile:
    """Its numbers stand in until `with_scale` has measured them.

    The default judge keeps its own reading, which holds for no other.
    """
    own = EncoderProfile(
        spec=encoder,
        thresholds={},
        prompt="a photo of {}.",
        region_weight=0.5,
        even=0,
        no_gain=0,
        gain_weight=1,
        synonym=1,
        related=1,
        same_image=1 - COPY_DISTANCE**2,
        same_image_centred=1 - COPY_DISTANCE,
    )
    shipped = default_profile()
    return Profile(
        domain="unknown",
        encoder=own,
        triggers=triggers_at(NormalDist().inv_cdf),
        judge=shipped.judge.model_copy(update={"errors": {}}),
        cuts=shipped.cuts,
        length=shipped.length,
        unfitted=shipped.unfitted,
    )


def triggers_at(quantile: Callable[[float], float]) -> TriggerProfile:
    """Each cut is the salience that some share of mismatched words stay below."""
    shares = {
        "surely_absent": 0.5,
        "lowest_cut": 0.85,
        "shown": 0.96,
        "likely_shown": 0.99,
        "surely_shown": 0.998,
    }
    cuts = {name: round(quantile(share), 3) for name, share in shares.items()}
    bonus = round(cuts["shown"] - cuts["surely_absent"], 3)
    return TriggerProfile.model_validate(cuts | {"named_bonus": bonus})
