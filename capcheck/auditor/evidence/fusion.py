"""All that has been observed of each claim, and the probability that follows from it."""

import copy
import math
from collections.abc import Collection, Mapping

import polars as pl

from capcheck.auditor.scan.scores import Scores
from capcheck.claims.kinds import FIRST_KINDS, KINDS, columns
from capcheck.claims.lexicon import words
from capcheck.detectors.source import SHOWN
from capcheck.profiles.fusion import FIRST, LAST, LOG_ODDS, Step, logit, sigmoid, with_company
from capcheck.profiles.profile import Profile, Trust
from capcheck.runs.record import OBSERVATIONS, Calibration

SAME_CLAIM = ("sample_id", "concept", "kind")
SAME_QUESTION = ("image_key", "concept")
WORDING = ("lateness", "repeats", "plural", "backdrop", "animate")
"""The features that come from the caption's text."""
# What a later source observed, for every claim that asks the same of the same image.
SEEN = pl.Schema(dict.fromkeys((*SAME_QUESTION, "measure"), pl.String()) | {"value": pl.Float64()})
# About a clause. A captioner's later claims are more often invented.
_CHARACTERS = 50
# English takes about this many characters for what Chinese says in one.
_HAN_WIDTH = 3
# Labelled captions seldom go beyond these, and a fit must not be stretched past what it saw.
_LATEST, _MOST_REPEATS = 600, 4
_MARGIN = 1e-3


def against(source: str) -> str:
    """The feature for a source's answer: its log odds that the claim is false."""
    return f"{source} against"


class Evidence:
    """`claims` has a row for each claim of a scored caption, and a column for each feature.

    The profile's fitted steps serve the claims that have their features. Any other claim's log
    odds come from its score and the thresholds, and each answer is then added to them. A kind that
    the profile's models cannot judge has none until a stronger source answers.
    """

    def __init__(self, scores: Scores, profile: Profile, calibration: Calibration) -> None:
        self.profile, self.calibration = profile, calibration
        fusion = profile.fusion if calibration.fitted else None
        self._steps = fusion.steps if fusion else {}
        # What was fitted without the encoder holds beside any detector.
        self._kinds = {
            name: kind.steps
            for name, kind in (profile.fusion.kinds if profile.fusion else {}).items()
            if fusion or (kind.steps and FIRST not in kind.steps)
        }
        self._seen: dict[str, pl.DataFrame] = {}
        self._trust: dict[str, Trust] = {}
        self._take(scores)
        no_thing = not self._claims.select(columns.is_thing().any()).item()
        self.fitted = FIRST in self._steps and (
            no_thing or self._has(self._claims, self._steps[FIRST])
        )

    def _take(self, scores: Scores) -> None:
        self._scanned = scores.observations
        rows = scores.samples.filter(pl.col("score").is_not_null())
        claims = scores.claims.drop("reason", "sentence_start", "sentence_end", "end").join(
            rows.select("image_key", "offset", sample_id="id"),
            on="sample_id",
            maintain_order="left",
        )
        # A detector may score each mention of a thing on its own.
        claims = claims.with_columns(lowest=pl.col("score").min().over(SAME_CLAIM))
        self._claims = _with_wording(_widened(claims, scores.observations, ["claim_id"]))
        self.shifts = pl.DataFrame(schema={"claim_id": pl.String, "shift": pl.Float64})
        """What the confirmed patterns add to some claims' log odds."""

    def has_step(self, source: str) -> bool:
        return self.fitted and source in self._steps

    def is_read_by_step(self, source: str) -> bool:
        """Whether it has answered, and is the very model that the profile's step was fitted to."""
        return self.has_step(source) and source in self._trust and self._trust[source].fitted

    def stepped_kinds(self, source: str) -> set[str]:
        """The kinds for which a fitted step says what a source's measures mean."""
        things = {name for name, kind in KINDS.items() if kind.is_thing and self.has_step(source)}
        return things | {name for name, steps in self._kinds.items() if source in steps}

    def sources_by_kind(self) -> dict[str, list[str]]:
        """For each measured kind, those that can judge it, the cheapest first."""
        return {name: list(steps) for name, steps in self._kinds.items()}

    def heeded_kinds(self, source: str, trust: Trust) -> set[str]:
        """The kinds on which a source's answers count. A fitted judge is weak on the others."""
        sight = self.profile.sight  # a judge that it measured is asked only about what it sees
        if not trust.fitted or (sight and sight.judge):
            return set(KINDS)
        return self.stepped_kinds(source) | (FIRST_KINDS - self._kinds.keys())

    def add(self, source: str, seen: pl.DataFrame, trust: Trust | None = None) -> None:
        """More of what a source has observed. `trust` says how to read its answers."""
        seen = seen.select(SEEN.names()).cast(SEEN)
        earlier = self._seen.get(source, seen).join(
            seen, on=SAME_QUESTION, how="anti", maintain_order="left"
        )
        self._seen[source] = pl.concat([seen, earlier])
        self._trust[source] = trust or self.profile.unfitted.trust

    def copy(self) -> "Evidence":
        """What is added to the copy leaves this one as it is."""
        twin = copy.copy(self)
        twin._seen, twin._trust = dict(self._seen), dict(self._trust)
        return twin

    def about(self, scores: Scores) -> "Evidence":
        """A copy for other rows of the same dataset."""
        twin = self.copy()
        twin._take(scores)
        return twin

    def features(self, without: Collection[str] = ()) -> pl.DataFrame:
        claims = self._claims
        for source, seen in self._seen.items():
            if source not in without:
                named = seen.with_columns(pl.col("measure").replace(SHOWN, source))
                claims = _widened(claims, named, list(SAME_QUESTION))
                if source in claims:
                    shown = sigmoid(logit(pl.col(source)) + self._trust[source].offset)
                    claims = claims.with_columns(
                        (-logit(columns.truth(shown))).alias(against(source))
                    )
        return claims

    def claims(self, without: Collection[str] = ()) -> pl.DataFrame:
        """With `log odds` and `p_false`, which are null where nothing has checked the claim."""
        claims, so_far = self.features(without), pl.col(LOG_ODDS)
        first = self._step(FIRST, claims)
        blind = [name for name, steps in self._kinds.items() if not steps]
        scored = pl.when(~pl.col("kind").is_in(blind)).then(self._from_score())
        claims = claims.with_columns(
            pl.coalesce(first, self._kind_step(FIRST, claims), scored).alias(LOG_ODDS),
            fitted=first.is_not_null(),
        )
        claims = claims.join(self.shifts, on="claim_id", how="left", maintain_order="left")
        claims = claims.with_columns(pending=pl.col("shift").max().over(SAME_CLAIM).fill_null(0))
        for source, trust in self._trust.items():
            if against(source) in claims and not trust.fitted:
                claims = _shifted(claims, pl.col(against(source)).is_not_null())
            steps = []
            if trust.fitted or against(source) not in claims:
                things = pl.when("fitted").then(self._step(source, claims))
                steps = [things, self._kind_step(source, claims)]
            claims = claims.with_columns(
                pl.coalesce(*steps, self._answered(source, claims), so_far).alias(LOG_ODDS)
            )
        if self.has_step(LAST):
            claims = self._in_company(claims)
        # A thing that is named twice is one claim, and its first mention speaks for it.
        shared = (so_far + pl.col("pending")).first().over(SAME_CLAIM)
        return claims.with_columns(shared.alias(LOG_ODDS), p_false=sigmoid(shared).round(4))

    def observations(self) -> pl.DataFrame:
        claims = self._claims.select("claim_id", *SAME_QUESTION)
        later = (
            claims.join(seen, on=SAME_QUESTION, maintain_order="left_right")
            .with_columns(source=pl.lit(source))
            .select(OBSERVATIONS.names())
            .cast(OBSERVATIONS)
            for source, seen in self._seen.items()
        )
        return pl.concat([self._scanned, *later])

    def _has(self, claims: pl.DataFrame, step: Step) -> bool:
        return step.columns <= {*claims.columns, LOG_ODDS}

    def _step(self, source: str, claims: pl.DataFrame) -> pl.Expr:
        if self.has_step(source) and self._has(claims, self._steps[source]):
            return self._steps[source].log_odds
        return pl.lit(None, pl.Float64)

    def _kind_step(self, source: str, claims: pl.DataFrame) -> pl.Expr:
        return pl.coalesce(
            pl.lit(None, pl.Float64),
            *(
                pl.when(pl.col("kind") == name).then(steps[source].log_odds)
                for name, steps in self._kinds.items()
                if source in steps and self._has(claims, steps[source])
            ),
        )

    def _from_score(self) -> pl.Expr:
        """A line on which the two thresholds of a score are those of the verdicts."""
        claim, cuts, score = self.calibration.claim, self.profile.cuts, pl.col("lowest")
        doubt = max(self.calibration.doubt, claim)
        high, low = _logit(cuts.unsupported), _logit(cuts.supported)
        line = low + (high - low) * (doubt - score) / max(doubt - claim, 1e-6)
        # A score that lies on a threshold belongs to its better side, even once it is rounded.
        line += pl.when(score < claim).then(_MARGIN).otherwise(-_MARGIN)
        return line.clip(*self.profile.unfitted.limits)

    def _answered(self, source: str, claims: pl.DataFrame) -> pl.Expr:
        if against(source) not in claims:
            return pl.lit(None, pl.Float64)
        trust = self._trust[source]
        before = pl.col(LOG_ODDS).fill_null(_logit(self.profile.cuts.supported))
        answer = (trust.weight * pl.col(against(source))).clip(*trust.limits)
        # The detector's certainty yields only to an answer that contradicts it.
        yielding = pl.when(before * answer < 0).then(before.clip(*trust.surest))
        heeded = pl.col("kind").is_in(list(self.heeded_kinds(source, trust)))
        return pl.when(heeded).then(yielding.otherwise(before) + answer)

    def _in_company(self, claims: pl.DataFrame) -> pl.DataFrame:
        """A strong judge's answer needs no help from the caption's other claims."""
        things = with_company(claims.filter("fitted"))
        if not self._has(things, self._steps[LAST]):
            return claims
        strong = [
            pl.col(against(source)).is_not_null()
            for source, trust in self._trust.items()
            if against(source) in claims and not trust.fitted
        ]
        open_ = things.filter(~pl.any_horizontal(strong)) if strong else things
        stepped = open_.select("claim_id", self._steps[LAST].log_odds.alias(LOG_ODDS))
        return claims.update(stepped, on="claim_id")


def caption_probabilities(claims: pl.DataFrame, shift: float = 0) -> pl.DataFrame:
    """For each caption with a checked claim, the probability that any of them is false."""
    distinct = claims.filter("first", pl.col(LOG_ODDS).is_not_null())
    all_true = sigmoid(-pl.col(LOG_ODDS) - shift).log().sum().exp()
    return distinct.group_by(id="sample_id", maintain_order=True).agg(p_false=1 - all_true)


def _shifted(claims: pl.DataFrame, now: pl.Expr) -> pl.DataFrame:
    """Add a pattern's shift before a strong judge answers, so that the answer can overrule both."""
    added = pl.when(now).then("pending").otherwise(0.0)
    return claims.with_columns(pl.col(LOG_ODDS) + added, pl.col("pending") - added)


def _logit(probability: float) -> float:
    return math.log(probability / (1 - probability))


def _widened(claims: pl.DataFrame, long: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    parts: Mapping[tuple[object, ...], pl.DataFrame] = long.partition_by("measure", as_dict=True)
    for (measure,), part in parts.items():
        values = part.select(*keys, pl.col("value").cast(pl.Float64).alias(str(measure)))
        claims = claims.join(values, on=keys, how="left", maintain_order="left")
    return claims


def _with_wording(claims: pl.DataFrame) -> pl.DataFrame:
    head = pl.col("concept").str.extract(r"(\S+)$")
    start = (pl.col("start") - pl.col("offset")).min().over(SAME_CLAIM)
    start *= pl.when(pl.col("text").str.contains(r"\p{Han}")).then(_HAN_WIDTH).otherwise(1)
    ends_in_s = [pl.col(name).str.ends_with("s") for name in ("text", "concept")]
    return claims.with_columns(
        first=pl.struct(SAME_CLAIM).is_first_distinct(),
        lateness=(start.clip(0, _LATEST) / _CHARACTERS).log1p(),
        repeats=pl.len().over(SAME_CLAIM).clip(1, _MOST_REPEATS).log(),
        plural=(ends_in_s[0] & ~ends_in_s[1]).cast(pl.Float64),
        animate=head.is_in(list(words("people", "animals"))).cast(pl.Float64),
        backdrop=head.is_in(list(words("backdrop"))).cast(pl.Float64),
    ).drop("text", "offset")
