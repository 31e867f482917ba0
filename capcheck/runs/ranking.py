"""Which of several sources of captions is the most accurate, and how much each of them says."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import polars as pl

from capcheck.core.findings import Interval
from capcheck.core.groups import CAPTION_COLUMN, Difference, Ranked, Ranking
from capcheck.runs.groups import memberships
from capcheck.runs.spill import by_key
from capcheck.stats.paired import Moments, ratings, ratio_difference

# Two sources that share fewer images are each measured on all of their own.
FEWEST_SHARED = 20
_QUESTION = ("image_key", "concept", "kind")
# Each figure is a part over a whole.
_RATIOS = {"false_claim_share": ("false", "claims"), "true_claims": ("true", "captions")}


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
    """The checked captions of one column or one run, or some of them, and their claims."""

    captions: pl.DataFrame
    claims: pl.DataFrame

    @classmethod
    def of(cls, samples: pl.DataFrame, claims: pl.DataFrame) -> "Entrant":
        """`claims` are distinct, and may be of other samples too."""
        rows = samples.filter(pl.col("status") != "unscored").select("image_key", sample_id="id")
        return cls(rows, claims.join(rows, on="sample_id", maintain_order="left"))

    def stacked(self, number: int) -> pl.DataFrame:
        """A line for each claim, and one without a probability for each caption."""
        tables = [self.captions.select("image_key"), self.claims.select(*_QUESTION, "p_false")]
        return pl.concat(tables, how="diagonal").with_columns(entrant=number)


def rank_columns(
    parts: Iterable[tuple[pl.DataFrame, pl.DataFrame]], names: Sequence[str]
) -> Ranking:
    """Rank the caption columns of a run that comes in parts, in memory that does not grow with it.

    A part is (samples, claims), with all the claims of its rows. The samples need `id`, `status`,
    `image_key` and `groups`. The claims are as `distinct_claims` gives them, with the `p_false` to
    rank by. `parts` is read once, and an image's rows may be in any of them.
    """

    def entrants(samples: pl.DataFrame, claims: pl.DataFrame) -> dict[str, Entrant]:
        rows = memberships(samples.select("id", "status", "image_key", "groups"))
        own = rows.filter(column=CAPTION_COLUMN)
        return {name: Entrant.of(own.filter(value=name), claims) for name in names}

    return rank(names, (entrants(*part) for part in parts))


def rank(names: Sequence[str], parts: Iterable[Mapping[str, Entrant]]) -> Ranking:
    """Each part holds some of the captions of some of the entrants."""
    sums: dict[str, Counter[str]] = defaultdict(Counter)
    duels = {pair: _Duel() for pair in combinations(names, 2)}
    for sides in _by_images(names, parts):
        for name, side in sides.items():
            totals = side.images.drop("image_key").sum().row(0, named=True)
            sums[name].update(totals, images=len(side.images))
        for (a, b), duel in duels.items():
            duel.add(sides[a], sides[b])
    found = {
        (a, b): duel.difference(a, b, min(sums[a]["images"], sums[b]["images"]))
        for (a, b), duel in duels.items()
    }
    known = [
        (names.index(a), names.index(b), difference.false_claim_share)
        for (a, b), difference in found.items()
        if difference.false_claim_share
    ]
    placed = {names[end] for a, b, _ in known for end in (a, b)}
    rating = dict(zip(names, ratings(len(names), known).round(6), strict=True))
    names = sorted(names, key=lambda one: (one not in placed, not sums[one]["claims"], rating[one]))
    differences = [found.get((a, b)) or _reversed(found[b, a]) for a, b in combinations(names, 2)]
    wins = all(_is_beaten(one) for one in differences if one.a == names[0])
    return Ranking(
        standings=[_standing(name, sums[name]) for name in names],
        differences=differences,
        winner=names[0] if wins else None,
    )


@dataclass(frozen=True)
class _Side:
    """All that one entrant says of some images, by image and by question."""

    images: pl.DataFrame
    questions: pl.DataFrame

    @classmethod
    def of(cls, lines: pl.DataFrame) -> "_Side":
        p = pl.col("p_false")
        images = lines.group_by("image_key").agg(
            false=p.sum(), true=(1 - p).sum(), claims=p.count(), captions=p.null_count()
        )
        claims = lines.drop_nulls("p_false")
        return cls(
            images, claims.group_by(_QUESTION).agg(made=pl.len(), spread=(p * (1 - p)).sum())
        )


def _by_images(
    names: Sequence[str], parts: Iterable[Mapping[str, Entrant]]
) -> Iterator[dict[str, _Side]]:
    stacked = (one.stacked(names.index(name)) for part in parts for name, one in part.items())
    for lines in by_key(stacked, "image_key"):
        yield {name: _Side.of(lines.filter(entrant=number)) for number, name in enumerate(names)}


@dataclass
class _Sums:
    """Of two entrants, over some images."""

    moments: dict[str, Moments] = field(
        default_factory=lambda: dict.fromkeys(_RATIOS, Moments.of(*np.zeros((2, 0, 2))))
    )
    chance: np.ndarray = field(default_factory=lambda: np.zeros((2, 2)))
    """The covariance of their false claims. One that both make comes out alike for both."""

    def add(self, images: pl.DataFrame, questions: pl.DataFrame) -> None:
        for name, pair in _RATIOS.items():
            a, b = (images.select(one + end for one in pair).to_numpy() for end in ("", "_b"))
            self.moments[name] += Moments.of(a, b)
        made = questions.select("made", "made_b").to_numpy().astype(float)
        spread = (questions["spread"] + questions["spread_b"]).to_numpy() / made.sum(axis=1)
        self.chance += made.T @ (made * spread[:, None])

    def difference(self, name: str) -> Interval | None:
        weights = np.array([-1, 1]) / np.maximum(self.moments[name].sums[1::2], 1)
        return ratio_difference(self.moments[name], max(weights @ self.chance @ weights, 0))


@dataclass
class _Duel:
    """Whether two are compared on the images that they share is known only in the end."""

    shared: _Sums = field(default_factory=_Sums)
    every: _Sums = field(default_factory=_Sums)

    def add(self, a: _Side, b: _Side) -> None:
        images, questions = (
            own.join(other, on=on, how="full", coalesce=True, suffix="_b").fill_null(0)
            for own, other, on in (
                (a.images, b.images, ["image_key"]),
                (a.questions, b.questions, _QUESTION),
            )
        )
        self.every.add(images, questions)
        both = images.filter(pl.col("captions") > 0, pl.col("captions_b") > 0)
        self.shared.add(both, questions.join(both, on="image_key", how="semi"))

    def difference(self, a: str, b: str, fewer_images: int) -> Difference:
        shared = self.shared.moments["true_claims"].units
        paired = shared >= max(min(FEWEST_SHARED, fewer_images), 1)
        figures = {one: (self.shared if paired else self.every).difference(one) for one in _RATIOS}
        return Difference(a=a, b=b, shared_images=shared, paired=paired, **figures)


def _standing(name: str, sums: Counter[str]) -> Ranked:
    false, claims = sums["false"], sums["claims"]
    return Ranked(
        name=name,
        images=sums["images"],
        false_claim_share=round(false / claims, 4) if claims else None,
        true_claims=round((claims - false) / max(sums["captions"], 1), 4),
    )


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
