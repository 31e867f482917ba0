"""May this dataset enter training? Applies a policy to a run, with no model."""

import os
from dataclasses import dataclass

import polars as pl

from capcheck.claims.kinds import kind_of
from capcheck.core.errors import CapcheckError
from capcheck.core.findings import Interval, Pattern
from capcheck.decisions.changes import checked_images, exceeds, pattern_changes, share_of_checked
from capcheck.decisions.gate.policy import Policy, read_policy
from capcheck.decisions.gate.result import Rule, RuleStatus, Status, Verdict, Waived
from capcheck.runs.folder import Run
from capcheck.runs.review import (
    FLAGGED,
    Findings,
    RunLike,
    as_run,
    findings_of,
    in_patterns,
    read_review,
)
from capcheck.stats.intervals import wilson

NAMED_AT_MOST = 5
CONTENT_RULES = ("confirmed_patterns", "false_share", "flagged_share", "suspected_share")


def gate(
    run: RunLike,
    policy: Policy | str | os.PathLike[str] | None = None,
    *,
    baseline: RunLike | None = None,
    review: str | os.PathLike[str] | None = None,
) -> Verdict:
    """Judge a run by a policy (a TOML file, a `Policy`, or the default).

    With a `baseline` run, only what got worse can fail. `review` is a file of decisions
    downloaded from the run's report.
    """
    run = as_run(run)
    if not isinstance(policy, Policy):
        policy = Policy() if policy is None else read_policy(policy)
    before = None if baseline is None else _usable_baseline(as_run(baseline))
    if interrupted(run):
        detail = "The audit did not finish. Run it again: it carries on where it stopped."
        rules = [Rule(name="complete", status="inconclusive", detail=detail)]
        return Verdict(run=str(run.path), status="inconclusive", rules=rules)

    decisions = None if review is None else read_review(review, run)
    reviewed = findings_of(run, decisions)
    live = [pattern for pattern in reviewed.patterns if pattern.status != "dismissed"]
    waived = _waived(live, policy)
    rules = [_complete(run), _coverage(run), _alignment(run), _unscored(run, policy)]
    if run.record.alignment.status == "failed":
        detail = "Not measured: the models cannot check this data."
        rules += [Rule(name=name, status="skipped", detail=detail) for name in CONTENT_RULES]
    else:
        rules += _Content(run, policy, reviewed, _unwaived(reviewed, policy), before).rules()
    notes = [] if decisions is None else [f"{len(decisions.decisions):,} review decisions applied."]
    if before is not None and not same_detector(run, before):
        notes.append("The baseline had another detector, so its flagged share was not used.")
    return Verdict(
        run=str(run.path),
        status=_overall(rules),
        rules=rules,
        waived=waived,
        unused_waivers=[w for w in policy.waive if not any(map(w.covers, live))],
        notes=notes,
    )


def interrupted(run: Run) -> bool:
    """Whether the last audit into this folder died. Any results there are an earlier audit's."""
    return not run.finished or not (run.complete or run.record.dataset.problems)


def is_whole(run: Run) -> bool:
    """Whether every row that could be read was audited."""
    dataset = run.record.dataset
    return dataset.selection == "all" or dataset.total_rows == run.counts.rows


def same_detector(a: Run, b: Run) -> bool:
    """Scores, and so flags, compare only within one detector."""

    def detector(run: Run) -> str | None:
        model = run.record.models.get("detector") or run.record.models.get("encoder")
        return model.spec if model else None

    return detector(a) == detector(b)


def name_of(pattern: Pattern) -> str:
    claim = kind_of(pattern.kind).label(pattern.claim)
    return f'"{claim}"' + (f' with "{pattern.trigger}"' if pattern.trigger else "")


def _usable_baseline(baseline: Run) -> Run:
    if interrupted(baseline):
        raise CapcheckError(f"The audit of the baseline {baseline.path} did not finish. Rerun it.")
    if baseline.record.alignment.status == "failed":
        raise CapcheckError(
            f"The models could not check the data of {baseline.path}. Choose another baseline."
        )
    return baseline


def _overall(rules: list[Rule]) -> Status:
    """A fault that was found stands, however much else went unchecked."""
    statuses = {rule.status for rule in rules}
    return (
        "fail" if "fail" in statuses else "inconclusive" if "inconclusive" in statuses else "pass"
    )


def _waived(patterns: list[Pattern], policy: Policy) -> list[Waived]:
    return [
        Waived(
            pattern=pattern.id, claim=pattern.claim, trigger=pattern.trigger, reason=waiver.reason
        )
        for pattern in patterns
        if (waiver := next((w for w in policy.waive if w.covers(pattern)), None))
    ]


def _unwaived(found: Findings, policy: Policy) -> Findings:
    live = [pattern for pattern in found.patterns if pattern.status != "dismissed"]
    ids = [entry.pattern for entry in _waived(live, policy)]
    return found.without(ids) if ids else found


def _complete(run: Run) -> Rule:
    problems = run.record.dataset.problems
    if not problems:
        return Rule(name="complete", status="pass", detail="The audit read its data to the end.")
    listed = _some([problem.rstrip(".") for problem in problems], "; ")
    detail = f"Some of the data could not be read: {listed}. Fetch it again and rerun the audit."
    return Rule(name="complete", status="inconclusive", detail=detail)


def _coverage(run: Run) -> Rule:
    rows, dataset, smallest = run.counts.rows, run.record.dataset, run.record.smallest_pattern
    reach, fix = "That is too few to find any pattern.", "Draw a larger --sample."
    if "judge" not in run.record.models:
        reach, fix = "With no judge it can confirm no pattern.", "Use one, or audit every row."
    if run.record.alignment.status == "failed":
        reach, fix = "These models can find no pattern in them.", "See the rule on alignment."
    elif smallest is not None:
        rarest = min(smallest / max(checked_images(run), 1), 1)
        reach = f"The rarest pattern it could find has {smallest:,} images ({rarest:.2%} of them)."
    status: RuleStatus = "pass"
    if is_whole(run):
        detail = f"The audit covers all {rows:,} rows. {reach}"
    elif dataset.selection == "sample":
        total = f" of {dataset.total_rows:,}" if dataset.total_rows else ""
        detail = f"The audit covers a random sample of {rows:,}{total} rows. {reach}"
        if smallest is None:
            status, detail = "inconclusive", f"{detail} {fix}"
    else:
        status = "inconclusive"
        detail = (
            f"The audit covers only the first {rows:,} rows (--limit), which say nothing of the "
            "rest. Audit them all, or a random --sample."
        )
    return Rule(name="coverage", status=status, value=rows, detail=detail)


def _alignment(run: Run) -> Rule:
    alignment = run.record.alignment
    outcomes: dict[str, tuple[RuleStatus, str]] = {
        "ok": ("pass", "The detector tells this data's pairs from shuffled ones (AUROC)."),
        "untested": ("skipped", "Not measured: the set is too small or too narrow to shuffle."),
        "failed": (
            "inconclusive",
            "The detector cannot tell this data's pairs from shuffled ones. Either captions and "
            "images are misaligned, or the models cannot see this domain.",
        ),
    }
    status, detail = outcomes[alignment.status]
    return Rule(name="alignment", status=status, value=alignment.auroc, detail=detail)


def _unscored(run: Run, policy: Policy) -> Rule:
    counts = run.counts
    share = _counted(counts.unscored, counts.rows, run)
    over = share.estimate > policy.max_unscored_share or counts.unscored == counts.rows
    detail = f"{counts.unscored:,} of {counts.rows:,} rows could not be checked"
    reasons = run.samples.filter(pl.col("status") == "unscored")["reason"].drop_nulls()
    if len(reasons):
        detail += f" (most often: {reasons.str.split(':').list.first().mode().sort()[0]})"
    return Rule(
        name="unscored_share",
        status="inconclusive" if over else "pass",
        value=share.estimate,
        interval=share,
        limit=policy.max_unscored_share,
        detail=f"{detail}.",
    )


@dataclass(frozen=True)
class _Content:
    """The rules on what the captions say."""

    run: Run
    policy: Policy
    reviewed: Findings
    standing: Findings
    """What is left after the review and the waivers."""
    baseline: Run | None

    def rules(self) -> list[Rule]:
        return [self._confirmed(), self._false_share(), self._flagged(), self._suspected()]

    @property
    def _checked(self) -> int:
        return self.run.counts.passed + self.run.counts.flagged

    def _counting(self, status: str) -> list[Pattern]:
        """The patterns of this status, less those that the baseline had as badly."""
        patterns = self.standing.having(status)
        if self.baseline is None:
            return patterns
        changes = pattern_changes(
            self.baseline, self.baseline.patterns, self.run, self.standing.patterns
        )
        known = {c.b.id for c in changes if c.b and c.change in ("same", "better")}
        return [pattern for pattern in patterns if pattern.id not in known]

    def _confirmed(self) -> Rule:
        patterns, limit = self._counting("confirmed"), self.policy.max_confirmed_patterns
        which = "Confirmed" if self.baseline is None else "Confirmed, and new or worse"
        named = _some([f"{name_of(pattern)} ({pattern.rows:,} rows)" for pattern in patterns])
        detail = f"{which}: {named or 'none'}."
        if not patterns and "judge" not in self.run.record.models:
            detail += " The run had no judge, so see the suspected ones."
        return Rule(
            name="confirmed_patterns",
            status="fail" if len(patterns) > limit else "pass",
            value=len(patterns),
            limit=limit,
            baseline=None if self.baseline is None else len(self.baseline.confirmed),
            detail=detail,
        )

    def _false_share(self) -> Rule:
        limit = self.policy.max_false_share
        share = _false_share_after_waivers(self.run, self.reviewed, self.standing)
        if share is None:
            required = "max_false_share" in self.policy.model_fields_set and limit < 1
            return Rule(
                name="false_share",
                status="inconclusive" if required else "skipped",
                limit=limit,
                detail="The share of captions with a false claim was not measured: the run had "
                "no judge, or none that could support an estimate.",
            )
        before = None
        if self.baseline is not None:
            found = findings_of(self.baseline)
            before = _false_share_after_waivers(self.baseline, found, _unwaived(found, self.policy))
        detail = f"An estimated {share.estimate:.0%} of captions hold a false claim"
        detail += "." if share == self.run.false_share else " that is not waived."
        return _limited("false_share", share, limit, detail, share, before)

    def _flagged(self) -> Rule:
        flagged, before = _flagged_rows(self.standing), None
        if self.baseline is not None and same_detector(self.run, self.baseline):
            found = _unwaived(findings_of(self.baseline), self.policy)
            before = share_of_checked(_flagged_rows(found), self.baseline)
        detail = f"{flagged:,} of {self._checked:,} checked rows are flagged"
        if flagged != self.run.counts.flagged:
            detail += f" ({self.run.counts.flagged:,} before review and waivers)"
        share = _counted(flagged, self._checked, self.run)
        limit, noisy = self.policy.max_flagged_share, share_of_checked(flagged, self.run)
        return _limited("flagged_share", share, limit, f"{detail}.", noisy or share, before)

    def _suspected(self) -> Rule:
        patterns, limit = self._counting("suspected"), self.policy.max_suspected_share
        rows = self.standing.samples.filter(in_patterns([p.id for p in patterns])).height
        share = _counted(rows, self._checked, self.run)
        which = "suspected" if self.baseline is None else "new or worse suspected"
        detail = f"{rows:,} rows are in {which} patterns"
        detail += f": {_some([name_of(pattern) for pattern in patterns])}." if patterns else "."
        if share.estimate > limit:
            detail += " Settle them with a judge, more judge budget or a review."
        return Rule(
            name="suspected_share",
            status="inconclusive" if share.estimate > limit else "pass",
            value=share.estimate,
            interval=share,
            limit=limit,
            detail=detail,
        )


def _limited(
    name: str, share: Interval, limit: float, detail: str, noisy: Interval, before: Interval | None
) -> Rule:
    """Fail only when the whole interval is over the limit, and worse than any baseline."""
    status: RuleStatus
    if share.estimate <= limit:
        status = "pass"
    elif before is not None and not exceeds(noisy, before):
        status, detail = "pass", f"{detail} That is over the limit, but no worse than the baseline."
    elif share.low > limit:
        status = "fail"
    else:
        status, detail = "inconclusive", f"{detail} The limit lies inside the interval."
    return Rule(
        name=name,
        status=status,
        value=share.estimate,
        interval=share,
        limit=limit,
        baseline=before.estimate if before else None,
        detail=detail,
    )


def _counted(rows: int, of: int, run: Run) -> Interval:
    """A share of the dataset: exact if all of it was audited."""
    share = rows / of if of else 0.0
    if is_whole(run) or not of:
        return Interval(low=share, estimate=share, high=share)
    return wilson(rows, of).model_copy(update={"estimate": share})


def _flagged_rows(found: Findings) -> int:
    return found.samples.filter(FLAGGED).height


def _false_share_after_waivers(run: Run, found: Findings, standing: Findings) -> Interval | None:
    """The estimate, less the rows that are flagged for nothing but waived claims."""
    if run.false_share is None:
        return None
    excused = _flagged_rows(found) - _flagged_rows(standing)
    share = excused / max(run.counts.passed + run.counts.flagged, 1)
    return Interval(**{end: max(value - share, 0) for end, value in run.false_share})


def _some(names: list[str], separator: str = ", ") -> str:
    more = f" and {len(names) - NAMED_AT_MOST} more" if len(names) > NAMED_AT_MOST else ""
    return separator.join(names[:NAMED_AT_MOST]) + more
