"""The shares that a policy limits, each with all that is not known of it."""

import math
from dataclasses import dataclass

import polars as pl

from capcheck.claims.defects.names import NAMES
from capcheck.core.findings import Interval
from capcheck.decisions.gate.limits import Measure
from capcheck.runs.folder import count_defects
from capcheck.runs.review import FLAGGED
from capcheck.runs.unchecked import unchecked_text_share
from capcheck.stats.intervals import wilson

UNSCORED = pl.col("status") == "unscored"
CLAIMLESS = (pl.col("status") == "passed") & pl.col("p_false").is_null()
LARGER_SAMPLE = "Draw a larger --sample, or audit every row."


@dataclass(frozen=True)
class Shares:
    """Of a run's rows, or of any part of them."""

    samples: pl.DataFrame
    claims: pl.LazyFrame
    sampled: bool
    """Whether they stand for more rows than were audited."""
    unknown: pl.Expr
    """The rows that may be wrong, for all that anyone has seen."""

    @property
    def checked(self) -> pl.DataFrame:
        return self.samples.filter(~UNSCORED)

    def unscored(self) -> Measure:
        rows, of = self.samples.filter(UNSCORED), len(self.samples)
        detail = f"{len(rows):,} of {of:,} rows could not be checked"
        if len(reasons := rows["reason"].drop_nulls()):
            detail += f" (most often: {reasons.str.split(':').list.first().mode().sort()[0]})"
        remedy = "Mend those rows, or leave them out." if len(rows) else ""
        return self._counted(len(rows), of, f"{detail}.", remedy, of_faults=False)

    def unchecked(self) -> Measure:
        """Each scored row counts for the share of its sentences' text that has no checked claim."""
        start, end = pl.col("sentence_start"), pl.col("sentence_end")
        claims = self.claims.drop_nulls("p_false").select(start, end, id="sample_id")
        sentences = claims.unique(["id", "sentence_start"]).collect()
        partly = self.checked.select("id", "unchecked").filter(pl.col("unchecked").list.len() > 0)
        spans = partly.explode("unchecked").unnest("unchecked")
        inside = spans.join(sentences, on="id").filter(
            pl.col("start").is_between(start, end, "left")
        )
        whole = spans.join(inside, on=spans.columns, how="anti")
        seen = sentences.group_by("id").agg(seen=(end - start).sum())
        unseen = whole.group_by("id").agg(unseen=(pl.col("end") - pl.col("start")).sum())
        share = (pl.col("unseen") / (pl.col("unseen") + pl.col("seen"))).fill_null(0)
        rows = (
            self.checked.join(seen, on="id", how="left")
            .join(unseen, on="id", how="left")
            .select(share=pl.when(pl.col("seen").is_null()).then(1.0).otherwise(share))
        )["share"]
        detail = (
            f"{rows.sum() / max(len(rows), 1):.0%} of the scored captions' text is in sentences "
            f"with no checked claim, with all of {(rows == 1).sum():,} captions. With clauses and "
            f"single claims, nothing checked {unchecked_text_share(self.samples) or 0:.0%}."
        )
        remedy = (
            "Read the `unchecked` spans of samples.parquet. If they state nothing about the "
            "image, raise max_unchecked_share."
        )
        return self._counted(float(rows.sum()), len(rows), detail, remedy, of_faults=False)

    def unchecked_text(self) -> Measure:
        """Of all the scored rows' text, what is in any unchecked span."""
        share, rows = unchecked_text_share(self.samples) or 0.0, len(self.checked)
        detail = f"Nothing checked {share:.0%} of the scored captions' text."
        remedy = "Audit with an --extractor and a stronger --judge, or raise the limit."
        return self._counted(share * rows, rows, detail, remedy, of_faults=False)

    def defects(self) -> dict[str, int]:
        """A row that a review passed has none."""
        return count_defects(self.samples.filter(pl.col("status") != "passed"))

    def defect(self, name: str | None, rows: int) -> Measure:
        """None names each of the defects that were not seen."""
        detail = "No other defect was seen."
        if name:
            detail = f"{rows:,} of {len(self.samples):,} captions have this defect: {NAMES[name]}."
        return self._counted(rows, len(self.samples), detail)

    def flagged(self, before_review: int) -> Measure:
        rows, of = len(self.samples.filter(FLAGGED)), len(self.checked)
        detail = f"{rows:,} of {of:,} checked rows are flagged"
        if rows != before_review:
            detail += f" ({before_review:,} before review and waivers)"
        return self.with_unknown_rows(self._counted(rows, of, f"{detail}."))

    def suspected(self, rows: pl.Expr, detail: str) -> Measure:
        count = len(self.samples.filter(rows))
        remedy = "Settle them with a judge, more judge budget or a review." if count else ""
        detail = f"{count:,} rows are in {detail}"
        return self._counted(count, len(self.checked), detail, remedy, of_faults=False)

    def estimated(self, share: Interval, detail: str, remedy: str) -> Measure:
        """An estimate for the audited rows, as one for the dataset."""
        if not self.sampled:
            return Measure(share, detail, remedy)
        images = self.checked["image_key"].n_unique()
        chance, middle = wilson(share.estimate * images, images), share.estimate
        low = middle - math.hypot(middle - share.low, middle - chance.low)
        high = middle + math.hypot(share.high - middle, chance.high - middle)
        wider = Interval(low=max(low, 0), estimate=middle, high=min(high, 1))
        return Measure(wider, detail, f"{remedy} {LARGER_SAMPLE}", chance)

    def with_unknown_rows(self, measure: Measure) -> Measure:
        """If they counted as clean, hiding the wrong rows would earn a pass."""
        rows = len(self.samples.filter(self.unknown))
        return measure.allowing_for(
            rows / max(len(self.samples), 1),
            f"Rows of which nothing was checked ({rows:,}) may be wrong too: mend them, or leave "
            "them out.",
        )

    def _counted(
        self, rows: float, of: int, detail: str, remedy: str = "", of_faults: bool = True
    ) -> Measure:
        if not of:
            return Measure(None, detail, "No row was checked.")
        if self.sampled:
            chance = wilson(rows, of)
            return Measure(chance, detail, f"{remedy} {LARGER_SAMPLE}".strip(), chance, of_faults)
        exact = Interval(low=rows / of, estimate=rows / of, high=rows / of)
        return Measure(exact, detail, remedy, None, of_faults)
