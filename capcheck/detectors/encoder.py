"""The default detector: an image-text encoder scores each caption and each claim."""

from collections.abc import Sequence

import numpy as np

from capcheck.core.types import Claim
from capcheck.detectors.passages import passages
from capcheck.detectors.protocols import Assessment, Item, Thresholds
from capcheck.detectors.salience import EVEN, Salience, prompt
from capcheck.models.encoder import Encoder
from capcheck.models.specs import DEFAULT_ENCODER

# Set on human captions of photos; docs/accuracy.md gives the error rates.
SHIPPED = {DEFAULT_ENCODER: Thresholds(caption=0.07, claim=0.5, doubt=EVEN)}
# An attribute or action is scored by what it adds to its bare subject. These two put that gain
# on the scale of objects, so that one threshold serves every kind of claim.
NO_GAIN = 3.0
GAIN_WEIGHT = 1.5


class EncoderDetector:
    batch_size = 64

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self.salience = Salience(encoder)
        self.info = encoder.info
        self.thresholds = SHIPPED.get(encoder.info.spec)

    def assess(self, items: Sequence[Item]) -> list[Assessment]:
        images = self.encoder.embed_images([item.picture for item in items])
        good = [index for index in range(len(items)) if index not in images.errors]
        results = {index: Assessment(None, reason=why) for index, why in images.errors.items()}
        if good:
            views = self.salience.standardize(images.views)
            parts = {index: passages(items[index].caption, items[index].parsed) for index in good}
            concepts = {index: _concepts(items[index].parsed.claims) for index in good}
            wanted = {index: [*parts[index], *map(prompt, concepts[index])] for index in good}
            vectors = self.encoder.embed_texts([text for index in good for text in wanted[index]])
            ends = np.cumsum([len(wanted[index]) for index in good])
            for index, texts in zip(good, np.split(vectors, ends[:-1]), strict=True):
                count = len(parts[index])
                shown = self.salience.of(views[index], texts[count:]).tolist()
                saliences = dict(zip(concepts[index], shown, strict=True))
                cosines = texts @ images.whole[index]
                score = caption_score(cosines[:count])
                if items[index].parsed.style == "tags":
                    score = _tags_score(score, cosines[count:])
                results[index] = Assessment(
                    score,
                    [_claim_score(claim, saliences) for claim in items[index].parsed.claims],
                )
        return [results[index] for index in range(len(items))]


def caption_score(passage_scores: np.ndarray) -> float:
    """Midway between the best passage and the average one.

    The score asks whether the caption is about this image. A true sentence about a detail scores
    low on its own, so the worst passage would mislead; false details are left to the claims.
    """
    return round(float(passage_scores.max() + passage_scores.mean()) / 2, 5)


def _tags_score(joined: float, tags: np.ndarray) -> float:
    """A true list of small things scores lower than prose, so its best tag counts for half."""
    return round((joined + float(tags.max(initial=joined))) / 2, 5)


def _concepts(claims: Sequence[Claim]) -> list[str]:
    return sorted({name for claim in claims for name in (claim.concept, claim.subject) if name})


def _claim_score(claim: Claim, saliences: dict[str, float]) -> float:
    score = saliences[claim.concept]
    if claim.kind == "absence":
        score = 2 * EVEN - score
    elif claim.subject:
        score = NO_GAIN + GAIN_WEIGHT * (score - saliences[claim.subject])
    return round(score, 3)
