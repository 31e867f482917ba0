"""The scale of an encoder that nothing was fitted to, measured on the images at hand."""

import numpy as np

from capcheck.detectors.salience import Salience
from capcheck.profiles.profile import Profile
from capcheck.profiles.unfitted import COPY_DISTANCE, triggers_at

FEWEST_IMAGES = 20
# Two words overlap if they are nearer than this share of words are to their nearest.
RELATED_SHARE = 0.9
# One may be mistaken for the other if they are nearer than this share of all pairs.
RIVAL_SHARE = 0.99


def with_scale(salience: Salience, views: np.ndarray) -> Profile:
    """`views` are a random sample's. Nearly every word is a mismatch for any one of its images."""
    profile = with_copies(salience.profile, views)
    words = salience.direction(salience.background)
    likeness = words @ words.T
    np.fill_diagonal(likeness, -1)
    related = float(np.quantile(likeness.max(axis=1), RELATED_SHARE))
    own = {"related": round(related, 3), "synonym": round((1 + related) / 2, 3)}
    triggers = profile.triggers
    if len(views) >= FEWEST_IMAGES:
        shown = salience.of(salience.standardize(views), salience.background)
        triggers = triggers_at(lambda share: float(np.quantile(shown, share)))
    rival = round(float(np.quantile(likeness, RIVAL_SHARE)), 3)
    encoder = profile.encoder.model_copy(update=own | {"even": triggers.lowest_cut})
    triggers = triggers.model_copy(update={"rival": rival})
    return profile.model_copy(update={"encoder": encoder, "triggers": triggers})


def with_copies(profile: Profile, views: np.ndarray) -> Profile:
    """With the cosine from which two images are copies."""
    if len(views) < FEWEST_IMAGES:
        return profile
    usual = float((views[:, 0].mean(axis=0) ** 2).sum())
    own = {"same_image": round(1 - COPY_DISTANCE * (1 - usual), 4)}
    return profile.model_copy(update={"encoder": profile.encoder.model_copy(update=own)})
