"""Which of several sources of captions is the most accurate, and how much each of them says."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import polars as pl

from capcheck.core.findings import Interval
from capcheck.core.groups import Difference, Ranked, Ranking
from capcheck.stats.paired import ratings, ratio_difference

# Two sources that share fewer images are each measured on all of their own.
FEWEST_SHARED = 20
_QUESTION = ("image_key", "concept", "kind")


def distinct_claims(claims: pl.DataFrame | pl.LazyFrame, *more: str) -> pl.DataFrame:
    """Those that were checked, with `more` columns. A thing that a caption names twice is one."""
    checked = (
        claims.lazy().select("sample_id", "concept", "kind", "p_false", *more).drop_nulls("p_false")
    )
    return checked.unique(
        ["sample_id", "concept", "kind"], keep="first", maintain_order=True
    ).collect()


@dataclass(frozen=True)
class Entrant:
    """The checked captions of one column or one run, and their claims."""

    captions: pl.DataFrame
    claims: pl.DataFrame

    @classmethod
    def of(cls, samples: pl.DataFrame, claims: pl.DataFrame) -> "Entrant":
        """`claims` are distinct, and may be of other samples too."""
        rows = samples.filter(pl.col("status") != "unscored").select("image_key", sample_id="id")
        return cls(rows, claims.join(rows, on="sample_id", maintain_order="left"))

    @property
    def images(self) -> pl.DataFrame:
        return self.captions.select("image_key").unique()

    def on(self, images: pl.DataFrame) -> "Entrant":
        tables = (self.captions, self.claims)
        return Entrant(*(table.join(images, on="image_key", how="semi") for table in tables))

    def by_image(self, images: pl.DataFrame) -> pl.DataFrame:
        p = pl.col("p_false")
        said = self.claims.group_by("image_key").agg(
            false=p.sum(), true=(1 - p).sum(), claims=pl.len()
        )
        captions = self.captions.group_by("image_key").len("captions")
        for table in (said, captions):
            images = images.join(table, on="image_key", how="left")
        return images.fill_null(0).sort("image_key")


def rank(entrants: Mapping[str, Entrant]) -> Ranking:
    names = list(entrants)
    found = {(a, b): _difference(a, b, entrants) for a, b in combinations(names, 2)}
    known = [
        (names.index(a), names.index(b), difference.false_claim_share)
        for (a, b), difference in found.items()
        if difference.false_claim_share
    ]
    placed = {names[end] for a, b, _ in known for end in (a, b)}
    rating = dict(zip(names, ratings(len(names), known).round(6), strict=True))
    names.sort(
        key=lambda name: (name not in placed, entrants[name].claims.is_empty(), rating[name])
    )
    differences = [found.get((a, b)) or _reversed(found[b, a]) for a, b in combinations(names, 2)]
    wins = all(_is_beaten(one) for one in differences if one.a == names[0])
    return Ranking(
        standings=[_standing(name, entrants[name]) for name in names],
        differences=differences,
        winner=names[0] if wins else None,
    )


def _standing(name: str, entrant: Entrant) -> Ranked:
    false, claims = float(entrant.claims["p_false"].sum()), len(entrant.claims)
    return Ranked(
        name=name,
        images=len(entrant.images),
        false_claim_share=round(false / claims, 4) if claims else None,
        true_claims=round((claims - false) / max(len(entrant.captions), 1), 4),
    )


def _difference(name_a: str, name_b: str, entrants: Mapping[str, Entrant]) -> Difference:
    a, b = entrants[name_a], entrants[name_b]
    shared = a.images.join(b.images, on="image_key")
    paired = len(shared) >= max(min(FEWEST_SHARED, len(a.images), len(b.images)), 1)
    if paired:
        a, b = a.on(shared), b.on(shared)
    images = pl.concat([a.images, b.images]).unique()
    tables = a.by_image(images), b.by_image(images)

    def of(part: str, whole: str) -> Interval | None:
        chance = _chance(a, b, *(max(float(table[whole].sum()), 1) for table in tables))
        first, second = (table.select(part, whole).to_numpy() for table in tables)
        return ratio_difference(first, second, chance)

    return Difference(
        a=name_a,
        b=name_b,
        shared_images=len(shared),
        paired=paired,
        false_claim_share=of("false", "claims"),
        true_claims=of("true", "captions"),
    )


def _chance(a: Entrant, b: Entrant, whole_a: float, whole_b: float) -> float:
    """The variance from which claims come out false. One that both make counts for both alike."""
    p = pl.col("p_false")
    both = pl.concat(
        [a.claims.with_columns(weight=-1 / whole_a), b.claims.with_columns(weight=1 / whole_b)]
    )
    each = both.group_by(_QUESTION).agg(variance=(p * (1 - p)).mean() * pl.col("weight").sum() ** 2)
    return float(each["variance"].sum())


def _reversed(difference: Difference) -> Difference:
    def negated(one: Interval | None) -> Interval | None:
        return one and Interval(low=0 - one.high, estimate=0 - one.estimate, high=0 - one.low)

    changes = {
        "a": difference.b,
        "b": difference.a,
        "false_claim_share": negated(difference.false_claim_share),
        "true_claims": negated(difference.true_claims),
    }
    return difference.model_copy(update=changes)


def _is_beaten(one: Difference) -> bool:
    """A source that says too little to have a false share loses on true detail alone."""
    false, true = one.false_claim_share, one.true_claims
    if true is None or true.low > 0:
        return False
    return false.low > 0 if false else true.high < 0
