"""The encoder under a calibrated profile: it scores only the claims that it was measured to see."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from capcheck.claims.kinds import KINDS, kind_of
from capcheck.core.errors import CapcheckError
from capcheck.core.text import digest
from capcheck.core.types import Claim, Thresholds
from capcheck.detectors.encoder import EncoderSource, whole_score
from capcheck.detectors.passages import passages
from capcheck.detectors.protocols import Item
from capcheck.detectors.salience import Salience
from capcheck.detectors.source import SCORE, Cost, Observation, Source, Toolkit
from capcheck.profiles.sight import Concept, Linear, Probe, family

NAMED, PROBED = "by name", "probe"
"""Measures: the log likelihood ratio that the image shows the concept."""
UNFAMILIAR = "outside the profile's domain: calibrate one on data like this"
UNMEASURED = "the profile has too few examples to tell whether the models see this"
BLIND = "the models cannot see this"
_REASONS = {"blind": BLIND, "confounded": f"{BLIND}, but only what it goes with"}


class Names:
    """What the encoder makes of claims' words alone."""

    def __init__(self, salience: Salience, usual: np.ndarray) -> None:
        """`usual` holds the mean standardized vectors of the profile's images and regions."""
        self.salience, self._usual = salience, usual

    def measure(self, views: np.ndarray, claim: Claim) -> np.ndarray:
        """The `BY_NAME` features of a claim, for standardized (images, views, width) vectors."""
        texts = self.salience.embed(names_in(claim))
        z = self.salience.by_view(views, texts)
        regions = z[:, 1:] if z.shape[1] > 1 else z
        measures = np.stack([z[:, 0], regions.max(axis=1), regions.mean(axis=1)], axis=1)
        usual = np.tile(self.salience.by_view(self._usual, texts[:1]).T, (len(z), 1))
        other = measures[..., 1:].max(axis=-1) if len(texts) > 1 else np.zeros((len(z), 3))
        return np.hstack([measures[..., 0], usual, other])


def names_in(claim: Claim) -> list[str]:
    """Its concept, then what that is compared with."""
    if claim.subject:
        return [claim.concept, claim.subject]
    return [claim.concept, *(rival.concept for rival in kind_of(claim.kind).rivals(claim))]


def read(linear: Linear, values: np.ndarray) -> np.ndarray:
    return values @ np.array(linear.weights) + linear.bias


def read_probe(probe: Probe, vectors: np.ndarray, by_name: np.ndarray) -> np.ndarray:
    return read(probe, vectors) + probe.by_name * by_name


class ProbeSource(Source):
    """A claim's score is the log odds that it is true."""

    name = EncoderSource.name
    cost = Cost.LOOKUP
    kinds = KINDS
    features = (NAMED, PROBED)
    batch_size = EncoderSource.batch_size
    encodes_images = True

    def __init__(self, tools: Toolkit) -> None:
        self.encoder, self.profile, self.info = tools.encoder, tools.profile, tools.encoder.info
        assert self.profile.sight and self.profile.fusion
        self.sight, photos = self.profile.sight, self.profile.fusion.photos
        salience = Salience(tools.encoder, tools.profile)
        self.names = Names(salience, np.array([photos.whole, photos.region]))
        self._centres = np.array(self.sight.domain.centres)
        self._prior = math.log(1 / self.sight.false_share - 1)

    @property
    def thresholds(self) -> Thresholds | None:
        return self.profile.thresholds(self.name, self.encoder.info)

    @property
    def identity(self) -> str:
        return digest(type(self).__name__, self.profile.model_dump_json())

    def observe(self, items: Sequence[Item]) -> Iterator[Observation]:
        images = self.encoder.embed_images([item.picture for item in items])
        problems = dict(images.errors)
        for index, item in enumerate(items):
            if index not in problems and not self._is_familiar(item, images.whole[index]):
                problems[index] = UNFAMILIAR
        yield from (Observation(index, None, SCORE, None, why) for index, why in problems.items())
        good = {index: item for index, item in enumerate(items) if index not in problems}
        # Encoded together, the texts fill the model's batches.
        seen = [claim for item in good.values() for claim in self._seen(item).values()]
        self.names.salience.embed([name for claim in seen for name in names_in(claim)])
        wanted = {index: passages(item.caption, item.parsed) for index, item in good.items()}
        self.encoder.embed_texts([text for texts in wanted.values() for text in texts])
        for index, item in good.items():
            yield Observation(
                index, None, SCORE, whole_score(item, images.views[index], self.names.salience)
            )
            yield from self._claims(index, item, images.views[index : index + 1])

    def shows(
        self, views: np.ndarray, claim: Claim, standardized: np.ndarray | None = None
    ) -> dict[str, np.ndarray]:
        """This source's measures of a claim that it sees, for (images, views, width) vectors."""
        by_name = np.zeros(len(views))
        if rest := self.sight.kinds.get(family(claim.kind)):
            if standardized is None:
                standardized = self.names.salience.standardize(views)
            by_name = read(rest.by_name, self.names.measure(standardized, claim))
        own = self.sight.about(claim.concept, claim.kind)
        if isinstance(own, Concept) and own.probe:
            return {NAMED: by_name, PROBED: read_probe(own.probe, views[:, 0], by_name)}
        return {NAMED: by_name}

    def _is_familiar(self, item: Item, vector: np.ndarray) -> bool:
        if len(vector) != self._centres.shape[1]:
            raise CapcheckError(
                f"The profile was made for another model than {self.encoder.info.spec} is now: "
                "their vectors differ in length. Make it again with `capcheck calibrate`."
            )
        domain = self.sight.domain
        is_near = (self._centres @ vector).max() >= domain.least_cosine
        return is_near and (domain.reports or item.parsed.style != "report")

    def _seen(self, item: Item) -> dict[int, Claim]:
        claims = enumerate(item.parsed.claims)
        return {at: one for at, one in claims if self.sight.sees("encoder", one.concept, one.kind)}

    def _claims(self, index: int, item: Item, views: np.ndarray) -> Iterator[Observation]:
        seen = self._seen(item)
        for number, claim in enumerate(item.parsed.claims):
            if number not in seen:
                yield Observation(index, number, SCORE, None, self._why_not(claim))
                continue
            shown = {
                name: round(float(one[0]), 3) for name, one in self.shows(views, claim).items()
            }
            yield from (Observation(index, number, *measure) for measure in shown.items())
            evidence = shown.get(PROBED, shown[NAMED])
            evidence = -evidence if kind_of(claim.kind).denies else evidence
            yield Observation(index, number, SCORE, round(self._prior + evidence, 3))

    def _why_not(self, claim: Claim) -> str:
        own = self.sight.about(claim.concept, claim.kind)
        is_own = own is not None and (isinstance(own, Concept) or claim.subject)
        return _REASONS.get(own.encoder.verdict, UNMEASURED) if own and is_own else UNMEASURED
