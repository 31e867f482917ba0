"""May this dataset enter training? Applies a policy to a run, with no model."""

import os
from collections.abc import Callable, Iterator

from capcheck.claims.defects.names import NAMES
from capcheck.claims.kinds import kind_of
from capcheck.core.errors import CapcheckError
from capcheck.core.findings import Pattern
from capcheck.decisions.changes import checked_images, pattern_changes
from capcheck.decisions.gate.groups import group_rules
from capcheck.decisions.gate.limits import Measure, apply_limit, within
from capcheck.decisions.gate.policy import Policy, read_policy
from capcheck.decisions.gate.result import Rule, RuleStatus, Status, Verdict
from capcheck.decisions.gate.standing import AUDIT_AGAIN, Standing, is_whole
from capcheck.runs.folder import Run
from capcheck.runs.parts import count_rows
from capcheck.runs.record import NEEDS_PROFILE
from capcheck.runs.review import RunLike, as_run, in_patterns, read_review

NAMED_AT_MOST = 5
CONTENT_RULES = (
    "unchecked_share",
    "confirmed_patterns",
    "false_claim_share",
    "false_share",
    "flagged_share",
    "suspected_share",
)
# A released run measured none of these. They apply to it only if the policy names them.
NEWER_RULES = (
    "unchecked_text_share",
    "unchecked_share",
    "false_claim_share",
    "defect_share",
    *(f"{n}_share" for n in NAMES),
)


def gate(
    run: RunLike,
    policy: Policy | str | os.PathLike[str] | None = None,
    *,
    baseline: RunLike | None = None,
    review: str | os.PathLike[str] | None = None,
) -> Verdict:
    """Judge a run by a policy (a TOML file, a `Policy`, or the default).

    A `baseline` run excuses what is shown to be no worse. `review` is a file of decisions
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
    now = Standing(run, policy, decisions)
    notes = [] if decisions is None else [f"{len(decisions.decisions):,} review decisions applied."]
    if before is not None and (flaw := _flaw(before, run)):
        notes.append(f"The baseline {flaw}.")
    rules = [_complete(run), _coverage(run), _alignment(run), _unscored(now)]
    rules += [*_Content(now, before).rules(), *group_rules(now)]
    return Verdict(
        run=str(run.path),
        status=_overall(rules),
        rules=rules,
        waived=now.waived,
        unused_waivers=[w for w in policy.waive if not any(map(w.covers, now.live))],
        notes=notes,
    )


def interrupted(run: Run) -> bool:
    """Whether the last audit into this folder died. Any results there are an earlier audit's."""
    return not run.finished or not (run.complete or run.record.dataset.problems)


def same_detector(a: Run, b: Run) -> bool:
    """Scores, and so flags, compare only within one detector and its thresholds."""

    def detector(run: Run) -> tuple[object, ...]:
        model = run.record.models.get("detector") or run.record.models.get("encoder")
        typed = map(run.record.settings.get, ("caption_threshold", "claim_threshold"))
        return model and model.spec, *typed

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


def _only_first_rows(run: Run) -> bool:
    return run.record.dataset.selection == "limit" and not is_whole(run)


def _flaw(baseline: Run, run: Run) -> str | None:
    if _only_first_rows(baseline):
        return "covers only its first rows (--limit), so it excuses nothing"
    if not same_detector(baseline, run):
        return "had another detector or other thresholds, so it excuses only patterns and defects"
    return None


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
    elif (check := run.record.judge_check) and check.status != "ok":
        reach = "The judge did not pass its controls, so no pattern could be confirmed."
        fix = "Use another --judge, or more --judge-budget."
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
            "images are misaligned, or the models cannot see this domain. Look at a few pairs; if "
            "they match, choose an --encoder and a --judge made for such images.",
        ),
    }
    status, detail = outcomes[alignment.status]
    if alignment.status == "failed" and alignment.needs_profile:
        detail = NEEDS_PROFILE
    if alignment.status != "failed" and (styles := alignment.failed_styles):
        detail += f" The rows of style {' and '.join(styles)} failed this test, and are unscored."
    return Rule(name="alignment", status=status, value=alignment.auroc, detail=detail)


def _unscored(now: Standing) -> Rule:
    rule = apply_limit("unscored_share", now.shares.unscored(), now.policy.max_unscored_share)
    if not now.shares.checked:  # whatever the policy
        rule.status = "inconclusive"
    return rule


class _Content:
    """The rules on what the captions say."""

    def __init__(self, now: Standing, baseline: Run | None) -> None:
        self.now, self.policy = now, now.policy
        usable = baseline is not None and not _only_first_rows(baseline)
        self.before = Standing(baseline, now.policy) if baseline and usable else None
        self._comparable = self.before is not None and same_detector(now.run, self.before.run)

    def rules(self) -> list[Rule]:
        rules: list[Rule | None]
        if self.now.run.record.alignment.status == "failed":
            detail = "Not measured: the models cannot check this data."
            rules = [Rule(name=name, status="skipped", detail=detail) for name in CONTENT_RULES]
        else:
            rules = [
                self._limited("unchecked_share", lambda run: run.shares.unchecked()),
                self._limited("unchecked_text_share", lambda run: run.shares.unchecked_text())
                if self.policy.max_unchecked_text_share is not None
                else None,
                self._confirmed(),
                self._limited("false_claim_share", Standing.false_claim_share, self._comparable),
                self._limited("false_share", Standing.false_share, self._comparable),
                self._limited("flagged_share", Standing.flagged_share, self._comparable),
                self._limited("suspected_share", lambda _: self._suspected()),
            ]
        return [rule for rule in (*rules, *self._defects()) if rule is not None]

    def _limited(
        self, name: str, measure: Callable[[Standing], Measure], excusable: bool = False
    ) -> Rule | None:
        def of(run: Standing) -> Measure:
            lacking = run.released and name in NEWER_RULES
            return (
                Measure(None, "This run is too old to say.", AUDIT_AGAIN)
                if lacking
                else measure(run)
            )

        if self.now.released and name in NEWER_RULES and not self.policy.names(name):
            return None
        before = of(self.before) if self.before and excusable else None
        limit, margin = self.policy.limit(name), self.policy.baseline_margin
        return apply_limit(name, of(self.now), limit, before, margin)

    def _defects(self) -> Iterator[Rule | None]:
        """One rule for each defect that was seen or has its own limit, and one for the rest."""
        seen = self.now.shares.defects()
        own = [name for name in NAMES if name in seen or self.policy.names(f"{name}_share")]
        for name in own:

            def measure(run: Standing, name: str = name) -> Measure:
                return run.shares.defect(name, run.shares.defects().get(name, 0))

            yield self._limited(f"{name}_share", measure, excusable=True)
        if len(own) < len(NAMES):
            yield self._limited("defect_share", lambda run: run.shares.defect(None, 0))

    def _counting(self, status: str) -> tuple[list[Pattern], list[Pattern]]:
        """The patterns of this status that are new or worse, and those that may be worse."""
        patterns, run = self.now.outline.having(status), self.now.run
        if self.before is None:
            return patterns, []
        earlier = [p for p in self.before.run.patterns if p.status in ("confirmed", status)]
        changes = pattern_changes(self.before.run, earlier, run, self.now.outline.patterns)
        alike = [c for c in changes if c.change in ("same", "better")]
        known = {c.b.id for c in alike if c.b}
        # Growth within noise is no failure. If it passed, a chain of baselines would creep.
        excused = {
            c.b.id
            for c in alike
            if c.b and c.share_a and c.share_b and c.share_b.estimate <= c.share_a.estimate
        }
        return (
            [pattern for pattern in patterns if pattern.id not in known],
            [pattern for pattern in patterns if pattern.id in known - excused],
        )

    def _confirmed(self) -> Rule:
        (found, grown), limit = self._counting("confirmed"), self.policy.max_confirmed_patterns
        waiting = [one for part in self._counting("suspected") for one in part if one.unanswered]
        status = within(len(found), len(found) + len(grown) + len(waiting), limit)
        which = "Confirmed" if self.before is None else "Confirmed, and new or worse"
        detail = f"{which}: {_with_rows(found) or 'none'}."
        if grown:
            detail += (
                f" A little larger than in the baseline: {_with_rows(grown)}. Repair or waive them."
            )
        if waiting:
            detail += (
                f" No judge has settled: {_with_rows(waiting)}. Use one that answers, more "
                "--judge-budget or a review."
            )
        return Rule(
            name="confirmed_patterns",
            status=status,
            value=len(found),
            limit=limit,
            baseline=None if self.before is None else len(self.before.run.confirmed),
            detail=detail,
        )

    def _suspected(self) -> Measure:
        patterns = [pattern for part in self._counting("suspected") for pattern in part]
        which = "suspected patterns" if self.before is None else "new or worse suspected patterns"
        named = f": {_some([name_of(pattern) for pattern in patterns])}" if patterns else ""
        members = in_patterns([pattern.id for pattern in patterns])
        rows = count_rows(self.now.run, "samples", members) if patterns else 0
        return self.now.shares.suspected(rows, f"{which}{named}.")


def _with_rows(patterns: list[Pattern]) -> str:
    def by(pattern: Pattern) -> str:
        unusual = pattern.status == "confirmed" and pattern.witness not in (None, "judge")
        return f", by the {pattern.witness}" * unusual

    return _some([f"{name_of(one)} ({one.rows:,} rows{by(one)})" for one in patterns])


def _some(names: list[str], separator: str = ", ") -> str:
    more = f" and {len(names) - NAMED_AT_MOST} more" if len(names) > NAMED_AT_MOST else ""
    return separator.join(names[:NAMED_AT_MOST]) + more
