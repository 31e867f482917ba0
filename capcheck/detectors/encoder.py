"""The default detector: an image-text encoder scores each caption and each claim."""

from collections.abc import Iterator, Sequence

import numpy as np

from capcheck.claims.kinds import FIRST_KINDS, kind_of
from capcheck.core.types import Claim, ParsedCaption, Thresholds
from capcheck.detectors.details import DetailSource
from capcheck.detectors.passages import passages
from capcheck.detectors.protocols import Item
from capcheck.detectors.salience import Salience, prompt
from capcheck.detectors.source import SCORE, Cost, Observation, Source, Toolkit
from capcheck.profiles.profile import EncoderProfile, Profile


class EncoderSource(Source):
    name = "encoder"
    cost = Cost.LOOKUP
    features = ("whole", "best region", "mean region", "usual whole", "usual region", "sentence")
    batch_size = 64
    encodes_images = True

    def __init__(self, tools: Toolkit) -> None:
        self.encoder, self.profile = tools.encoder, tools.profile
        self.salience = Salience(tools.encoder, tools.profile)
        self.info = tools.encoder.info
        fusion = tools.profile.fusion if self.thresholds else None
        self._photos = np.array([fusion.photos.whole, fusion.photos.region]) if fusion else None
        measured = fusion.kinds if fusion else {}
        details = {name for name, kind in measured.items() if self.name in kind.steps}
        self._details, self.kinds = DetailSource(self.salience, details), FIRST_KINDS | details

    @property
    def thresholds(self) -> Thresholds | None:
        return self.profile.thresholds(self.name, self.encoder.info)

    def observe(self, items: Sequence[Item]) -> Iterator[Observation]:
        images = self.encoder.embed_images([item.picture for item in items])
        for index, why in images.errors.items():
            yield Observation(index, None, SCORE, None, why)
        if not (good := [index for index in range(len(items)) if index not in images.errors]):
            return
        views = self.salience.standardize(images.views)
        wanted = [texts_of(items[at].caption, items[at].parsed, self.profile) for at in good]
        vectors = self.encoder.embed_texts([text for texts in wanted for text in texts])
        ends = np.cumsum(list(map(len, wanted)))
        for index, texts in zip(good, np.split(vectors, ends[:-1]), strict=True):
            parsed = items[index].parsed
            concepts = _concepts(parsed.claims)
            count, cosines = len(texts) - len(concepts), texts @ images.whole[index]
            score = caption_score(cosines[:count])
            if parsed.style == "tags":
                score = _tags_score(score, texts[count:] @ images.views[index].T)
            yield Observation(index, None, SCORE, score)
            shown = self.salience.of(views[index], texts[count:]).tolist()
            saliences = dict(zip(concepts, shown, strict=True))
            for number, claim in enumerate(parsed.claims):
                if claim.kind in FIRST_KINDS:
                    score = _claim_score(claim, saliences, self.profile.encoder)
                    yield Observation(index, number, SCORE, score)
            yield from self._features(index, items[index], views[index], texts, cosines[:count])
            yield from self._details.of(index, parsed.claims, views[index])

    def _features(
        self, index: int, item: Item, views: np.ndarray, texts: np.ndarray, cosines: np.ndarray
    ) -> Iterator[Observation]:
        """What the fusion reads of each thing. `cosines` are those of the caption's passages."""
        if self._photos is None or len(views) == 1 or views.shape[1] != self._photos.shape[1]:
            return
        z = self.salience.by_view(np.concatenate([self._photos, views]), texts[len(cosines) :])
        usual, whole, regions = z[:2], z[2], z[3:]
        measures = np.stack([whole, regions.max(axis=0), regions.mean(axis=0), *usual], axis=1)
        by_concept = dict(zip(_concepts(item.parsed.claims), measures.tolist(), strict=True))
        by_passage = dict(zip(passages(item.caption, item.parsed), cosines.tolist(), strict=True))
        for number, claim in enumerate(item.parsed.claims):
            if claim.kind in self.kinds and kind_of(claim.kind).is_thing:
                sentence = item.caption[slice(*item.parsed.sentence_of(claim))]
                values = *by_concept[claim.concept], by_passage.get(sentence, float(cosines.mean()))
                for feature, value in zip(self.features, values, strict=True):
                    yield Observation(index, number, feature, round(value, 4))


def texts_of(caption: str, parsed: ParsedCaption, profile: Profile) -> list[str]:
    """All that is encoded for a caption: its passages, and then its concepts."""
    prompts = (prompt(concept, profile) for concept in _concepts(parsed.claims))
    return [*passages(caption, parsed), *prompts]


def caption_score(passage_scores: np.ndarray) -> float:
    """Midway between the best passage and the average one.

    The score asks whether the caption is about this image. A true sentence about a detail scores
    low on its own, so the worst passage would mislead; false details are left to the claims.
    """
    return round(float(passage_scores.max() + passage_scores.mean()) / 2, 5)


def whole_score(item: Item, views: np.ndarray, salience: Salience) -> float:
    """The score of one caption, against one image's (views, width) vectors."""
    score = caption_score(
        salience.encoder.embed_texts(passages(item.caption, item.parsed)) @ views[0]
    )
    if item.parsed.style == "tags" and (tags := _concepts(item.parsed.claims)):
        return _tags_score(score, salience.embed(tags) @ views.T)
    return score


def _tags_score(joined: float, tags: np.ndarray) -> float:
    """A true list of small things scores lower than prose, so its best tag in any view counts.

    Nothing hides behind that one, since each tag is also checked as a claim.
    """
    return round(float(tags.max(initial=joined)), 5)


def _concepts(claims: Sequence[Claim]) -> list[str]:
    scored = (claim for claim in claims if claim.kind in FIRST_KINDS)
    return sorted({name for claim in scored for name in (claim.concept, claim.subject) if name})


def _claim_score(claim: Claim, saliences: dict[str, float], scale: EncoderProfile) -> float:
    score = saliences[claim.concept]
    if kind_of(claim.kind).denies:
        score = 2 * scale.even - score
    elif claim.subject:
        score = scale.no_gain + scale.gain_weight * (score - saliences[claim.subject])
    return round(score, 3)
