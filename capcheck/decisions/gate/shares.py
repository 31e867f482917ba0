"""The shares that a policy limits, each with all that is not known of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from capcheck.claims.defects.names import NAMES
from capcheck.core.findings import Interval
from capcheck.decisions.gate.limits import Measure
from capcheck.decisions.gate.totals import Totals
from capcheck.runs.parts import commonest_first
from capcheck.runs.unchecked import text_share
from capcheck.stats.intervals import wilson

LARGER_SAMPLE = "Draw a larger --sample, or audit every row."


@dataclass(frozen=True)
class Shares:
    """Of a run's rows, or of any part of them."""

    totals: Totals
    sampled: bool
    """Whether they stand for more rows than were audited."""
    images: Callable[[], int]
    """Counts the distinct images of the checked rows."""

    @property
    def rows(self) -> int:
        return self.totals.sums["rows"]

    @property
    def checked(self) -> int:
        return self.rows - self.totals.sums["unscored"]

    def unscored(self) -> Measure:
        rows = self.totals.sums["unscored"]
        detail = f"{rows:,} of {self.rows:,} rows could not be checked"
        if causes := commonest_first(self.totals.causes):
            detail += f" (most often: {next(iter(causes))})"
        remedy = "Mend those rows, or leave them out." if rows else ""
        return self._counted(rows, self.rows, f"{detail}.", remedy, of_faults=False)

    def unchecked(self) -> Measure:
        """Each scored row counts for the share of its sentences' text that has no checked claim."""
        rows, wholly = self.totals.sums["unchecked"], self.totals.sums["wholly unchecked"]
        detail = (
            f"{rows / max(self.checked, 1):.0%} of the scored captions' text is in sentences "
            f"with no checked claim, with all of {wholly:,} captions. With clauses and "
            f"single claims, nothing checked {self._unchecked_text():.0%}."
        )
        remedy = (
            "Read the `unchecked` spans of samples.parquet. If they state nothing about the "
            "image, raise max_unchecked_share."
        )
        return self._counted(rows, self.checked, detail, remedy, of_faults=False)

    def unchecked_text(self) -> Measure:
        """Of all the scored rows' text, what is in any unchecked span."""
        share, rows = self._unchecked_text(), self.checked
        detail = f"Nothing checked {share:.0%} of the scored captions' text."
        remedy = "Audit with an --extractor and a stronger --judge, or raise the limit."
        return self._counted(share * rows, rows, detail, remedy, of_faults=False)

    def _unchecked_text(self) -> float:
        sums = self.totals.sums
        return text_share(sums["unchecked characters"], sums["characters"]) or 0.0

    def defects(self) -> dict[str, int]:
        return commonest_first(self.totals.defects)

    def defect(self, name: str | None, rows: int) -> Measure:
        """None names each of the defects that were not seen."""
        detail = "No other defect was seen."
        if name:
            detail = f"{rows:,} of {self.rows:,} captions have this defect: {NAMES[name]}."
        return self._counted(rows, self.rows, detail)

    def flagged(self, before_review: int) -> Measure:
        rows, of = self.totals.sums["flagged"], self.checked
        detail = f"{rows:,} of {of:,} checked rows are flagged"
        if rows != before_review:
            detail += f" ({before_review:,} before review and waivers)"
        return self.with_unknown_rows(self._counted(rows, of, f"{detail}."))

    def suspected(self, count: int, detail: str) -> Measure:
        remedy = "Settle them with a judge, more judge budget or a review." if count else ""
        detail = f"{count:,} rows are in {detail}"
        return self._counted(count, self.checked, detail, remedy, of_faults=False)

    def estimated(self, share: Interval, detail: str, remedy: str) -> Measure:
        """An estimate for the audited rows, as one for the dataset."""
        if not self.sampled:
            return Measure(share, detail, remedy)
        images = self.images()
        chance, middle = wilson(share.estimate * images, images), share.estimate
        low = middle - math.hypot(middle - share.low, middle - chance.low)
        high = middle + math.hypot(share.high - middle, chance.high - middle)
        wider = Interval(low=max(low, 0), estimate=middle, high=min(high, 1))
        return Measure(wider, detail, f"{remedy} {LARGER_SAMPLE}", chance)

    def with_unknown_rows(self, measure: Measure) -> Measure:
        """If they counted as clean, hiding the wrong rows would earn a pass."""
        rows = self.totals.sums["unknown"]
        return measure.allowing_for(
            rows / max(self.rows, 1),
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
