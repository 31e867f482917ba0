"""Step 5: the judge looks at a random sample of each candidate's rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

from capcheck.auditor.extent import MIN_CONTROLS, Extent
from capcheck.auditor.judge_error import PLAIN, JudgeError
from capcheck.auditor.panel import Panel, Query
from capcheck.auditor.sequential import discoveries
from capcheck.auditor.stats import wilson
from capcheck.core.findings import Interval, PatternStatus, Tally

DRAWS_PER_ROUND = 4
MOST_DRAWS = 48
# A few true claims about small things can draw nothing but "no".
FEWEST_ANSWERS = 10
# A confirmed pattern is sampled up to this size, to narrow its interval.
DRAWS_FOR_RATE = 20
# A candidate is given up once the judge's share of "no" is, with 90% confidence, below the null
# share plus this. One round is enough only if it has no "no" at all. Giving up early can lose a
# pattern, but never makes a false one.
HOPELESS_MARGIN, HOPELESS_Z = 0.1, 1.28
# The share of controls that the judge must get right.
CONTROLS_RIGHT = 0.7


@dataclass
class Trial:
    """One candidate before the judge."""

    extent: Extent
    truths: list[float | None] = field(default_factory=list)
    """For each draw so far, the judge's probability that the claim is true."""
    present: Tally = field(default_factory=Tally)
    absent: Tally = field(default_factory=Tally)
    status: PatternStatus = "suspected"
    reason: str = "No judge was used, so this rests on the detector alone."

    @property
    def error(self) -> JudgeError:
        """It depends on no answer, so it is fixed before the test begins."""
        candidate, images = self.extent.candidate, self.extent.with_trigger.images
        if candidate.group.kind == "absence":
            return PLAIN  # overlooking a thing cannot make its denial look false
        return JudgeError.for_claim(len(self.extent.draws), images, candidate.trigger is not None)

    @property
    def tally(self) -> Tally:
        return _tally(self.truths, self.error)

    @property
    def false_rate(self) -> Interval:
        return self.error.false_rate(*self.counts)

    @property
    def counts(self) -> tuple[int, int]:
        tally = self.tally
        return tally.no, tally.no + tally.yes

    @property
    def draws_left(self) -> int:
        return min(len(self.extent.draws), MOST_DRAWS) - len(self.truths)

    @property
    def sees_it(self) -> bool:
        answered = self.present.yes + self.present.no
        return answered >= MIN_CONTROLS and self.present.yes >= CONTROLS_RIGHT * answered

    def p_value(self, floor: float) -> float:
        noes, answers = self.counts
        if answers < FEWEST_ANSWERS:
            return 1.0
        return self.error.p_value(noes, answers, len(self.extent.draws), floor, not self.draws_left)


def confirm(trials: Sequence[Trial], panel: Panel, floor: float) -> None:
    """Decide each trial. The candidates, their order and their draws were fixed beforehand."""

    def passing() -> list[bool]:
        # A candidate that is too small to pass does not raise the bar for the others.
        tested = [len(trial.extent.draws) >= FEWEST_ANSWERS for trial in trials]
        found = iter(discoveries([one.p_value(floor) for one in compress(trials, tested)]).tolist())
        return [counts and next(found) for counts in tested]

    def hopeless(trial: Trial) -> bool:
        noes, answers = trial.counts
        needed = min(trial.error.most_noes_at(floor) + HOPELESS_MARGIN, 1)
        if not answers or (noes and len(trial.truths) <= DRAWS_PER_ROUND and trial.draws_left):
            return False
        return wilson(noes, answers, HOPELESS_Z).high < needed

    while True:
        states = list(zip(trials, passing(), strict=True))
        # Controls come first, so that a finding never waits on them for lack of budget.
        asked = _ask_controls([trial for trial, passed in states if passed], panel)
        undecided = [trial for trial, passed in states if not passed and not hopeless(trial)]
        if not (_draw(undecided, panel) or asked):
            break
    found = passing()
    _ask_controls([trial for trial in trials if hopeless(trial)], panel, present=False)
    confirmed = [
        trial for trial, passed in zip(trials, found, strict=True) if passed and trial.sees_it
    ]
    while _draw([trial for trial in confirmed if len(trial.truths) < DRAWS_FOR_RATE], panel):
        pass
    # The further draws count, whichever way they go.
    for trial, passed in zip(trials, passing(), strict=True):
        trial.status, trial.reason = _decide(trial, passed, hopeless(trial), floor)


def smallest_pattern(images: int, floor: float) -> int | None:
    """The fewest images on which a lone candidate could be confirmed, if there are that many."""
    sizes = range(FEWEST_ANSWERS, min(images, MOST_DRAWS) + 1)
    return next((n for n in sizes if discoveries([PLAIN.p_value(n, n, n, floor, True)])[0]), None)


def _draw(trials: Sequence[Trial], panel: Panel) -> bool:
    """One more round. When the budget runs short, the strongest candidates are served first."""
    owners: list[Trial] = []
    queries: list[Query] = []
    reserve = 0
    for trial in trials:
        if trial.present == Tally() and not reserve:
            reserve = len(trial.extent.present)
        count = min(DRAWS_PER_ROUND, trial.draws_left, panel.left - len(queries) - reserve)
        draws = trial.extent.draws.slice(len(trial.truths), max(count, 0))
        queries += [Query.about(mention) for mention in draws.iter_rows(named=True)]
        owners += [trial] * len(draws)
    ids = [trial.extent.candidate.id for trial in owners]
    for trial, truth in zip(owners, panel.ask(queries, "pattern", ids), strict=True):
        trial.truths.append(truth)
    return bool(queries)


def _ask_controls(trials: Sequence[Trial], panel: Panel, present: bool = True) -> bool:
    """Can the judge affirm the thing where it is, and deny it where it is not?"""
    asked: list[tuple[Trial, str, int]] = []
    queries: list[Query] = []
    ids: list[str] = []
    for side in ("present", "absent") if present else ("absent",):
        for trial in trials:
            controls = getattr(trial.extent, side)
            if getattr(trial, side) == Tally() and 0 < len(controls) <= panel.left - len(queries):
                asked.append((trial, side, len(controls)))
                queries += controls
                ids += [trial.extent.candidate.id] * len(controls)
    truths = iter(panel.ask(queries, "control", ids))
    for trial, side, count in asked:
        setattr(trial, side, _tally([next(truths) for _ in range(count)]))
    return bool(queries)


def _decide(trial: Trial, passed: bool, hopeless: bool, floor: float) -> tuple[PatternStatus, str]:
    noes, answers = trial.counts
    null = trial.error.most_noes_at(floor)
    rejected = f"The judge rejected the claim in {noes} of {answers} images drawn at random"
    if trial.absent.yes > trial.absent.no:
        return "suspected", "The judge says yes to this even in images that do not show it."
    if passed and trial.sees_it:
        return "confirmed", f"{rejected}."
    if passed and not trial.extent.present:
        return "suspected", f"{rejected}, but no image could test whether it can see this at all."
    if passed and trial.present != Tally():
        return "suspected", f"{rejected}, but it also missed this in images that do show it."
    if hopeless or (answers and not trial.draws_left and noes <= null * answers):
        return "dismissed", f"{rejected}, too few to show that over {floor:.0%} are false."
    if trial.truths and not answers:
        return "suspected", "The judge gave no usable answer."
    if trial.draws_left or passed:
        return "suspected", "The judge's budget ran out first. Raise --judge-budget."
    return "suspected", f"{rejected}, which is too few to be sure either way."


def _tally(truths: Sequence[float | None], error: JudgeError = PLAIN) -> Tally:
    noes = [error.says_no(truth) for truth in truths if truth is not None]
    return Tally(yes=len(noes) - sum(noes), no=sum(noes), unanswered=len(truths) - len(noes))
