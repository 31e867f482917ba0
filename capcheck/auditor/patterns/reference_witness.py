"""Each row's trusted caption or report as a witness, where it speaks to the claim."""

import sys
from collections.abc import Sequence
from functools import cache

import polars as pl

from capcheck.auditor.evidence.questioning import Query
from capcheck.auditor.patterns.extent import Extent
from capcheck.auditor.patterns.groups import Group
from capcheck.claims.parsing import parse_caption
from capcheck.detectors.judge import EVEN_ODDS
from capcheck.detectors.reference import said_of
from capcheck.profiles.errors import ASSUMED, ErrorRates

# It takes a claim if it speaks to this share of so many of the rows that are in doubt.
SPEAKS, TRIED = 0.75, 40


class ReferenceWitness:
    """Silence is no answer, since a reference leaves much unsaid."""

    name = "reference"
    firm_below = EVEN_ODDS
    left = sys.maxsize
    stratified = True

    def __init__(self, samples: pl.DataFrame) -> None:
        self._references = samples.select("id", "reference").drop_nulls()
        self._speaks_to = cache(self._try)

    def cost(self, group: Group) -> int | None:
        return 1 if self._speaks_to(group) else None

    def _try(self, group: Group) -> bool:
        doubted = group.firsts.filter(pl.col("p_false") >= ASSUMED.doubts[0]).head(TRIED)
        said = self.testify([Query.about(one) for one in doubted.iter_rows(named=True)], "", ())
        return bool(said) and said.count(None) <= (1 - SPEAKS) * len(said)

    def errors(self, group: Group) -> ErrorRates:
        return ASSUMED

    def controls(self, extent: Extent) -> None:
        """The user vouches for it."""

    def testify(
        self, queries: Sequence[Query], purpose: str, patterns: Sequence[str]
    ) -> list[float | None]:
        ids = pl.Series([query.sample_id for query in queries], dtype=pl.String)
        texts = dict(self._references.filter(pl.col("id").is_in(ids.implode())).rows())
        said = (
            said_of(query.claim, parse_caption(texts.get(query.sample_id, "")).claims)
            for query in queries
        )
        return [None if one is None else float(one) for one in said]
