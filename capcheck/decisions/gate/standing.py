"""A run as the gate sees it: after a review, and under a policy's waivers."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import polars as pl

from capcheck.core.findings import Interval, Pattern
from capcheck.decisions.changes import checked_images
from capcheck.decisions.gate.limits import Measure
from capcheck.decisions.gate.policy import Policy
from capcheck.decisions.gate.result import Waived
from capcheck.decisions.gate.shares import Shares
from capcheck.decisions.gate.totals import (
    CLAIMLESS,
    UNSCORED,
    GroupKey,
    Totals,
    add_rows,
    probabilities,
    unchecked_sums,
)
from capcheck.runs import reviewed_shares
from capcheck.runs.folder import Run
from capcheck.runs.parts import Part, has_defect_lists, parts, random_answers
from capcheck.runs.review import FLAGGED, Findings, Review, Reviewed

# With so many answers and none a no, it is 95% sure that under a tenth of the claims are false.
FEWEST_ANSWERS = 30
REVIEW = "review the report's random sample and gate again with --review"
AUDIT_AGAIN = "Audit the data again with this version of capcheck."


def is_whole(run: Run) -> bool:
    """Whether every row that could be read was audited."""
    dataset = run.record.dataset
    return dataset.selection == "all" or dataset.total_rows == run.counts.rows


@dataclass(frozen=True)
class Standing:
    run: Run
    policy: Policy
    review: Review | None = None

    @cached_property
    def released(self) -> bool:
        """Whether the run is from before probabilities, defects and unchecked text were stored."""
        return self.run.record.cuts is None and not has_defect_lists(self.run)

    @cached_property
    def reviewed(self) -> Reviewed:
        return Reviewed(self.run, self.review)

    @cached_property
    def live(self) -> list[Pattern]:
        return [one for one in self.reviewed.outline.patterns if one.status != "dismissed"]

    @cached_property
    def waived(self) -> list[Waived]:
        return [
            Waived(
                pattern=one.id,
                claim=one.claim,
                kind=one.kind,
                trigger=one.trigger,
                reason=waiver.reason,
            )
            for one in self.live
            if (waiver := self.policy.waiver_of(one))
        ]

    @cached_property
    def outline(self) -> Findings:
        """The patterns that stand, and no row."""
        return self._with_waivers(self.reviewed.outline)

    def parts(self) -> Iterator[tuple[Part, Findings, Findings]]:
        """Each as it was audited, after the review, and after the waivers too."""
        for part in parts(self.run):
            reviewed = self.reviewed.of(part)
            yield part, reviewed, self._with_waivers(reviewed)

    def _with_waivers(self, found: Findings) -> Findings:
        return found.without([entry.pattern for entry in self.waived]) if self.waived else found

    @cached_property
    def unknown(self) -> pl.Expr:
        """The rows that may be wrong, for all that anyone has seen.

        A policy that allows more unchecked rows than the default has accepted their risk.
        """
        own, usual = self.policy, Policy()
        unscored = UNSCORED & (own.max_unscored_share <= usual.max_unscored_share)
        claimless = CLAIMLESS & (own.max_unchecked_share <= usual.max_unchecked_share)
        return (unscored | claimless) & (not self.released)

    @cached_property
    def shares(self) -> Shares:
        totals: defaultdict[GroupKey, Totals] = defaultdict(Totals)
        whole = totals[None, None]
        for _, reviewed, found in self.parts():
            rows = found.samples.with_columns(column=None, value=None)
            add_rows(totals, rows, unknown=self.unknown)
            before = probabilities(reviewed)
            after = probabilities(found) if self.waived else before
            sums = unchecked_sums(found) | {
                "flagged before waivers": len(reviewed.samples.filter(FLAGGED)),
                "claims": len(before),
                "waived claims": float(before.sum()) - float(after.sum()),
            }
            whole.sums.update(sums)
        return Shares(whole, not is_whole(self.run), partial(checked_images, self.run))

    def flagged_share(self) -> Measure:
        return self.shares.flagged(self.run.counts.flagged)

    def false_share(self) -> Measure:
        sums, rows = self.shares.totals.sums, max(self.shares.checked, 1)
        measure = self._estimate(
            reviewed_shares.false_share(self.run, self.review),
            "captions hold a false claim",
            waived=(sums["flagged before waivers"] - sums["flagged"]) / rows,
            claims_each=sums["claims"] / rows,
        )
        return self.shares.with_unknown_rows(measure)

    def false_claim_share(self) -> Measure:
        sums = self.shares.totals.sums
        return self._estimate(
            reviewed_shares.false_claim_share(self.run, self.review),
            "claims are false",
            waived=sums["waived claims"] / max(sums["claims"], 1),
        )

    def _estimate(
        self, share: reviewed_shares.Share, what: str, waived: float, claims_each: float = 1
    ) -> Measure:
        if share.interval is None:
            remedy = AUDIT_AGAIN if self.released else "Use a detector that scores claims."
            return Measure(None, f"It was not measured how many {what}.", remedy)
        interval = Interval(**{end: max(value - waived, 0) for end, value in share.interval})
        detail = f"An estimated {interval.estimate:.0%} of {what}"
        detail += ", besides what is waived" if waived > 0 else ""
        if share.decisions:
            detail += f", by {share.decisions:,} decisions on a random sample"
            remedy = "Repair the data, or decide more of the report's random sample."
            return self.shares.estimated(interval, f"{detail}.", remedy)
        remedy = f"The limit lies inside the interval. Repair the data, or {REVIEW}."
        return self.shares.estimated(interval, f"{detail}.", remedy).allowing_for(
            1 - (1 - self._unanswered()) ** claims_each,
            "Too few random claims were answered by a judge that passed its controls, so what the "
            "detector misses is unknown: another --judge or more --judge-budget may settle it.",
        )

    def _unanswered(self) -> float:
        """The share of the judge's random sample that is missing, where the estimate rests on it.

        A profile that was fitted to labels knows what its detector misses. Otherwise only a second
        opinion can tell.
        """
        record = self.run.record
        if self.released or (record.calibration and record.calibration.fitted):
            return 0
        if record.judge_check is None or record.judge_check.status != "ok":
            return 1
        answers = random_answers(self.run)["probability"]
        # The sample takes a few claims of each image, so a small set gives at least one each.
        needed = min(FEWEST_ANSWERS, self.shares.images())
        return 1 - answers.count() / max(len(answers), needed, 1)
