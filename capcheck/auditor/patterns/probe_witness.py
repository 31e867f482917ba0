"""A calibrated profile's probes as a witness, for what the judge cannot see."""

import sys
from collections.abc import Sequence

import numpy as np
import polars as pl

from capcheck.auditor.evidence.questioning import Query
from capcheck.auditor.images import Images
from capcheck.auditor.model_roles import Models
from capcheck.auditor.patterns.extent import Extent
from capcheck.auditor.patterns.groups import Group
from capcheck.claims.kinds import columns, kind_of
from capcheck.detectors.judge import EVEN_ODDS
from capcheck.detectors.probes import NAMED, PROBED, ProbeSource
from capcheck.detectors.source import Toolkit
from capcheck.profiles import fusion
from capcheck.profiles.errors import ASSUMED, Behaviour, ErrorRates
from capcheck.profiles.sight import Concept, Crossed, family
from capcheck.stats.association import sigmoid

# A probe was measured on the very thing, but other data and any one trigger's images may be harder:
# by this deviation in log odds, and for the name and the probe with this correlation.
DRIFT, TIE = 0.5, 0.5


class ProbeWitness:
    name = "probe"
    firm_below = EVEN_ODDS
    left = sys.maxsize
    stratified = False

    def __init__(self, models: Models, images: Images, heeded: bool) -> None:
        """A judge that is `heeded` keeps the claims that it sees."""
        self._source, self._images = ProbeSource(Toolkit(models.profile, models.encoder)), images
        self._detects, sight = isinstance(models.detector, ProbeSource), self._source.sight
        self._crossed = {
            name: one.probe.crossed
            for name, one in sight.concepts.items()
            if one.probe and one.probe.crossed and one.is_seen_by("encoder")
            if not (heeded and sight.sees("judge", name, one.kind))
        }

    @property
    def sees_all(self) -> bool:
        """Whether every thing that the encoder checks has a probe."""
        return bool(self._crossed) and not self._source.sight.is_broad

    def withhold(self, mentions: pl.DataFrame, claims: pl.DataFrame) -> pl.DataFrame:
        """Where it will testify, the search gets only what the claim's words alone suggest."""
        if not self._detects or NAMED not in claims:
            return mentions
        evidence = pl.when(columns.denies()).then(-pl.col(NAMED)).otherwise(NAMED)
        doubt = fusion.sigmoid(fusion.logit(pl.lit(self._images.profile.cuts.supported)) - evidence)
        own = mentions.filter(pl.col("name").is_in(list(self._crossed)))
        named = claims.join(own, on="claim_id", how="semi").select("claim_id", p_false=doubt)
        return mentions.update(named, on="claim_id")

    def cost(self, group: Group) -> int | None:
        return 1 if self._has_probe(group.claim, group.kind.name) else None

    def errors(self, group: Group) -> ErrorRates:
        shown, lacking = self._crossed[group.claim]
        true, false = (lacking[::-1], shown[::-1]) if group.kind.denies else (shown, lacking)
        missed = (true[-1] + 0.5) / (sum(true[:2]) + 1)
        rates = ASSUMED.model_copy(
            update={
                "doubts": (self._images.profile.cuts.supported,),
                "true": _behaviour(true),
                "false": _behaviour(false),
                "hidden": ASSUMED.hidden.model_copy(update={"per_believed": missed}),
            }
        )
        return rates if self._detects else rates.with_any_detector()

    def controls(self, extent: Extent) -> None:
        """It was tested on trusted images that it had not seen."""

    def testify(
        self, queries: Sequence[Query], purpose: str, patterns: Sequence[str]
    ) -> list[float | None]:
        if not queries:
            return []
        pictures = self._images.pictures([query.position for query in queries])
        views = self._source.encoder.embed_images(pictures).views
        return [self._truth(query, own) for query, own in zip(queries, views, strict=True)]

    def _has_probe(self, concept: str, kind: str) -> bool:
        own = self._source.sight.about(concept, family(kind))
        return concept in self._crossed and isinstance(own, Concept)

    def _truth(self, query: Query, views: np.ndarray) -> float | None:
        if not self._has_probe(query.concept, query.kind):
            return None
        evidence = self._source.shows(views[None], query.claim)[PROBED]
        return float(sigmoid(-evidence if kind_of(query.kind).denies else evidence)[0])


def _behaviour(crossed: Crossed) -> Behaviour:
    """Half an imagined case of each outcome keeps a rate that was never seen above zero."""
    table = np.reshape(crossed, (2, 2)) + 0.5
    sampling = (1 / table.sum(axis=1)).sum(), (1 / table[1]).sum()
    return Behaviour(
        doubted=table[1].sum() / table.sum(),
        answers=(table / table.sum(axis=1, keepdims=True)).tolist(),
        spreads=np.sqrt(np.add(sampling, DRIFT**2)).tolist(),
        correlation=TIE,
    )
