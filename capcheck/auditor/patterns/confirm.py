"""Step 5: the judge looks at a random sample of each candidate's rows."""

from collections.abc import Sequence

from capcheck.auditor.evidence.questioning import CLOSE_UP, Panel, Query
from capcheck.auditor.patterns.judge_error import RateTest
from capcheck.auditor.patterns.trial import DRAWS_PER_ROUND, FEWEST_ANSWERS, MOST_DRAWS, Side, Trial
from capcheck.core.findings import PatternStatus
from capcheck.profiles.profile import JudgeProfile
from capcheck.stats.sequential import discoveries

MOST_TESTED, MOST_UNTESTED = 20, 5
# A confirmed pattern is sampled up to this size, to narrow its interval.
DRAWS_FOR_RATE = 20


def confirm(trials: Sequence[Trial], panel: Panel) -> None:
    """Decide each trial. The candidates, their order and their draws were fixed beforehand."""

    def passing() -> list[bool]:
        # A candidate that is too small to pass does not raise the bar for the others.
        found = iter(discoveries([trial.p_value for trial in trials if trial.testable]).tolist())
        return [trial.testable and next(found) for trial in trials]

    while True:
        states = list(zip(trials, passing(), strict=True))
        # Controls come first, so that a finding never waits on them for lack of budget.
        asked = _ask_controls([trial for trial, passed in states if passed], panel)
        undecided = [trial for trial, passed in states if not passed and not trial.hopeless]
        if _draw([trial for trial in undecided if trial.testable], panel) or asked:
            continue
        # Further draws narrow a finding's interval. They count, whichever way they go.
        found = [trial for trial, passed in states if passed and trial.sees_it]
        if not _draw([trial for trial in found if len(trial.truths) < DRAWS_FOR_RATE], panel):
            break
    # What is left of the budget can only dismiss, or show that the judge cannot.
    while _draw([trial for trial in trials if not (trial.testable or trial.hopeless)], panel):
        pass
    _ask_controls([trial for trial in trials if trial.hopeless], panel, ["absent"])
    for trial, passed in zip(trials, passing(), strict=True):
        trial.status, trial.reason = _decide(trial, passed)


def shortlist(trials: Sequence[Trial]) -> list[Trial]:
    """The strongest few. Those too small to be confirmed do not take the others' places."""
    large = [trial for trial in trials if trial.testable][:MOST_TESTED]
    return large + [trial for trial in trials if not trial.testable][:MOST_UNTESTED]


def smallest_pattern(images: int, floor: float, errors: JudgeProfile) -> int | None:
    """The fewest images on which a lone candidate could be confirmed, if there are that many."""
    sizes = range(FEWEST_ANSWERS, min(images, MOST_DRAWS) + 1)
    tests = ((n, RateTest(floor, n, n, errors.one_look, errors.overlooked)) for n in sizes)
    passing = (n for n, test in tests if discoveries([test.p_value(n, n, True)])[0])
    return next(passing, None)


def _draw(trials: Sequence[Trial], panel: Panel) -> bool:
    """One more round. When the budget runs short, the strongest candidates are served first."""
    owners: list[Trial] = []
    queries: list[Query] = []
    reserve = spent = 0
    for trial in trials:
        if "present" not in trial.controls and not reserve:
            reserve = len(trial.extent.present)
        cost = 2 if trial.close_up_from else 1
        count = min(DRAWS_PER_ROUND, trial.draws_left, (panel.left - spent - reserve) // cost)
        draws = trial.extent.draws.slice(len(trial.truths), max(count, 0))
        spent += cost * len(draws)
        queries += [Query.about(mention) for mention in draws.iter_rows(named=True)]
        owners += [trial] * len(draws)
    for trial, truth in zip(owners, _examine(owners, queries, panel), strict=True):
        trial.truths.append(truth)
    return bool(queries)


def _examine(owners: Sequence[Trial], queries: Sequence[Query], panel: Panel) -> list[float | None]:
    """Where a no gets a close-up, it stands only if the judge says it again."""
    ids = [trial.extent.candidate.id for trial in owners]
    truths = panel.ask(queries, "pattern", ids)
    noes = {
        index: truth
        for index, (trial, truth) in enumerate(zip(owners, truths, strict=True))
        if trial.close_up_from and truth and trial.close_up_from <= truth < trial.firm_below
    }
    again = panel.ask([queries[index] for index in noes], CLOSE_UP, [ids[index] for index in noes])
    for (index, first), second in zip(noes.items(), again, strict=True):
        truths[index] = None if second is None else max(first, second)
    return truths


def _ask_controls(
    trials: Sequence[Trial], panel: Panel, sides: Sequence[Side] = ("present", "absent")
) -> bool:
    """Can the judge affirm the thing where it is, and deny it where it is not?"""
    asked: list[tuple[Trial, Side, int]] = []
    queries: list[Query] = []
    ids: list[str] = []
    for side in sides:
        for trial in trials:
            controls = getattr(trial.extent, side)
            if side not in trial.controls and 0 < len(controls) <= panel.left - len(queries):
                asked.append((trial, side, len(controls)))
                queries += controls
                ids += [trial.extent.candidate.id] * len(controls)
    truths = iter(panel.ask(queries, "control", ids))
    for trial, side, count in asked:
        trial.controls[side] = [next(truths) for _ in range(count)]
    return bool(queries)


def _decide(trial: Trial, passed: bool) -> tuple[PatternStatus, str]:
    tally = trial.tally
    rejected = (
        f"The judge rejected the claim in {tally.no} of {tally.answers} images drawn at random"
    )
    if trial.test.doubtful < trial.test.images:
        rejected += f" from the {trial.test.doubtful:,} in doubt"
    if trial.yields:
        return "suspected", "The judge says yes to this even in images that do not show it."
    if passed and trial.sees_it:
        return "confirmed", f"{rejected}."
    if passed and not trial.extent.present:
        return "suspected", f"{rejected}, but no image could test whether it can see this at all."
    if passed and "present" in trial.controls:
        return "suspected", f"{rejected}, but it also missed this in images that seem to show it."
    if trial.truths and not tally.answers:
        return "suspected", "The judge gave no usable answer."
    if passed or (trial.draws_left and not trial.hopeless):
        return "suspected", "The judge's budget ran out first. Raise --judge-budget."
    if not tally.answers:
        return "dismissed", "The detector plainly sees this wherever it is claimed."
    if 2 * tally.unsure > tally.answers:
        return "suspected", f"{rejected}, and was unsure of most."
    if trial.false_rate.estimate <= trial.floor:
        return "dismissed", f"{rejected}, too few to show that over {trial.floor:.0%} are false."
    return "suspected", f"{rejected}, which is too few to be sure either way."
