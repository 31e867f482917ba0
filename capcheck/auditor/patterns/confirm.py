"""Step 5: a witness looks at a random sample of each candidate's rows."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from capcheck.auditor.evidence.questioning import Query
from capcheck.auditor.patterns.groups import Group
from capcheck.auditor.patterns.trial import FEWEST_ANSWERS, Side, Trial
from capcheck.auditor.patterns.witnesses import Witness
from capcheck.core.findings import PatternStatus
from capcheck.stats.false_rates import FALSE_DISCOVERY_RATE

DRAWS_PER_ROUND = 4
# Surer findings make up for one that is only this sure, and for none that is less so.
LEAST_SURE = 1 - 2 * FALSE_DISCOVERY_RATE
# From here, the witness is put to its controls.
NEARLY = 0.85
# Drawing stops outside these confidences. Stopping can lose a pattern, but never makes a false one.
HOPELESS, SETTLED = 0.1, 1 - FALSE_DISCOVERY_RATE / 2
# A settled pattern is still sampled up to this size, to narrow its interval.
DRAWS_FOR_RATE = 16
# Beyond that size, answers add little, since a thing may be hard for the witness in all of them.
WORTH_MORE = 0.4
# So many candidates are drawn for at a time, so that a short budget settles the strongest.
AT_ONCE = 8
NO_WITNESS = "No judge could be used, so this rests on the detector alone."
_OUT_OF_BUDGET = "The judge's budget ran out first. Raise --judge-budget."


def confirm(trials: Sequence[Trial]) -> None:
    """Decide each trial. The candidates and their draws were fixed beforehand."""
    # Answers on one claim tell of the others too, so those that were set aside get another look.
    while _sit(trials):
        for trial in trials:
            trial.weigh()
    # A witness that leans to yes could have dismissed anything.
    _ask_controls([one for one in trials if one.drawn and not _wants_draws(one)], ["absent"])
    bar = _bar(trials)
    for trial in trials:
        trial.status, trial.reason = _decide(trial, bar)


def _sit(trials: Sequence[Trial]) -> bool:
    """Ask until no trial wants more. Says whether anything was asked."""
    sat = False
    while True:
        # Controls come first, so that a finding never waits on them for lack of budget.
        likely = [one for one in trials if one.borne_out and one.confidence >= NEARLY]
        asked = _ask_controls(likely, ("present", "absent"))
        wanting = sorted(filter(_wants_draws, trials), key=_urgency)[:AT_ONCE]
        drew = _draw(wanting, trials)
        heard = _hear_third_opinion(trials)
        if not (drew or asked or heard):
            return sat
        for trial in (one for one in trials if one in wanting or one.group in heard):
            trial.weigh()
        sat = True


def is_unanswered(trial: Trial) -> bool:
    """Whether it is large enough to be confirmed, and is suspected only for want of answers."""
    if trial.status != "suspected" or not trial.testable:
        return False
    tally = trial.tally
    starved = _wants_draws(trial) and 2 * tally.no > tally.answers
    unchecked = trial.questions and trial.questions.present and "present" not in trial.controls
    lacking = tally.answers < max(FEWEST_ANSWERS, tally.unanswered) or starved
    lacking |= trial.unaided >= NEARLY and trial.lacks_third_opinion
    return trial.yields or lacking or bool(unchecked and trial.confidence >= SETTLED)


def _bar(trials: Sequence[Trial]) -> float:
    """The lowest confidence from which the expected share of false findings is within the limit.

    Any of a claim's trials that pass may be the one that is reported, so its least sure one counts.
    """
    bar, least = 1 - FALSE_DISCOVERY_RATE, {}
    for trial in sorted(trials, key=lambda one: -one.confidence):
        if _passes(trial, LEAST_SURE):
            least[trial.group] = trial.confidence
            if fmean(least.values()) >= 1 - FALSE_DISCOVERY_RATE:
                bar = min(bar, trial.confidence)
    return bar


def _passes(trial: Trial, bar: float) -> bool:
    return trial.confidence >= bar and trial.borne_out and trial.sees_it and not trial.yields


def _wants_draws(trial: Trial) -> bool:
    if not (trial.witness and trial.draws_left):
        return False
    tally = trial.tally
    if trial.questions and not trial.questions.present and tally.answers >= FEWEST_ANSWERS:
        return False  # it could not be confirmed
    if trial.confidence >= SETTLED and trial.borne_out:
        return trial.drawn < DRAWS_FOR_RATE and trial.sees_it
    if trial.drawn >= DRAWS_FOR_RATE or 0 < tally.yes == trial.drawn:
        return trial.confidence >= (WORTH_MORE if trial.borne_out else 0.5)
    # While few answers are a yes, the evidence is still coming in.
    return trial.confidence >= HOPELESS or 4 * tally.yes <= trial.drawn


def _hear_third_opinion(trials: Sequence[Trial]) -> set[Group]:
    """The claims whose answers it has reweighed. It is called in once one pattern looks likely."""
    if not any(one.confidence >= WORTH_MORE and one.borne_out for one in trials):
        trials = [one for one in trials if one.docket.reweighed[one.group]]
    asked = (one for one in trials if len(one.docket.answers[one.group]) >= FEWEST_ANSWERS)
    return {one.group for one in asked if one.hear_third_opinion()}


def _urgency(trial: Trial) -> tuple[bool, bool, float]:
    """The first answers on each claim tell most, of it and of the others."""
    waits = trial.drawn >= DRAWS_FOR_RATE
    errors = 1 if waits else trial.doubted_share * len(trial.firsts)
    return not trial.testable, waits, -trial.confidence * errors


def _draw(trials: Sequence[Trial], everyone: Sequence[Trial]) -> bool:
    """One more round. When the budget runs short, the first trials are served first."""
    drew = False
    for witness in dict.fromkeys(trial.witness for trial in trials if trial.witness):
        owners: list[Trial] = []
        draws: list[dict[str, Any]] = []
        # What the others' answers show may yet lift any of these, which then needs its controls.
        hopeful = {one for one in everyone if one.confidence >= 0.5 and one.borne_out}
        hopeful.add(next(one for one in trials if one.witness is witness))
        unchecked = {one.group: one for one in hopeful if "present" not in one.controls}
        left = witness.left - sum(
            len(one.questions.present) * (witness.cost(one.group) or 1)
            for one in unchecked.values()
            if one.witness is witness and one.questions
        )
        for trial in (one for one in trials if one.witness is witness):
            cost = witness.cost(trial.group) or 1
            count = max(min(DRAWS_PER_ROUND, trial.draws_left, left // cost), 0)
            if trial.drawn < FEWEST_ANSWERS:
                count = min(count, FEWEST_ANSWERS - trial.drawn)
            draws += trial.draws.slice(trial.drawn, count).iter_rows(named=True)
            owners += [trial] * count
            trial.drawn += count
            left -= cost * count
        ids = [trial.group.id for trial in owners]
        truths = witness.testify([Query.about(draw) for draw in draws], "pattern", ids)
        for trial, draw, truth in zip(owners, draws, truths, strict=True):
            trial.docket.answers[trial.group][draw["unit"]] = truth
        drew |= bool(draws)
    return drew


def _ask_controls(trials: Sequence[Trial], sides: Sequence[Side]) -> bool:
    """Can the witness affirm the thing where it is, and deny it where it is not?"""
    asked = False
    for side in sides:
        for trial in trials:
            witness, queries = trial.witness, getattr(trial.questions, side, [])
            if witness and side not in trial.controls and _affords(witness, trial, len(queries)):
                ids = [trial.group.id] * len(queries)
                trial.controls[side], asked = witness.testify(queries, "control", ids), True
    return asked


def _affords(witness: Witness, trial: Trial, questions: int) -> bool:
    return 0 < questions * (witness.cost(trial.group) or 1) <= witness.left


def _decide(trial: Trial, bar: float) -> tuple[PatternStatus, str]:
    if trial.witness is None:
        return "suspected", NO_WITNESS
    tally, name, floor = trial.tally, trial.witness.name, trial.docket.floor
    rejected = (
        f"The {name} rejected the claim in {tally.no} of {trial.drawn} images drawn at random"
    )
    if tally.unanswered:
        rejected += f", and gave no answer for {tally.unanswered}"
    if _passes(trial, bar):
        return "confirmed", f"{rejected}."
    if trial.yields:
        return "suspected", f"The {name} says yes to this even in images that do not show it."
    if trial.drawn and not tally.answers:
        return "suspected", f"The {name} gave no usable answer."
    if trial.borne_out and trial.confidence >= NEARLY and trial.questions and not trial.sees_it:
        if not trial.questions.present:
            return (
                "suspected",
                f"{rejected}, but no image could test whether it can see this at all.",
            )
        if "present" in trial.controls:
            return (
                "suspected",
                f"{rejected}, but it also missed this in images that seem to show it.",
            )
        return "suspected", _OUT_OF_BUDGET
    if _wants_draws(trial):
        return "suspected", _OUT_OF_BUDGET
    if 2 * tally.unsure > tally.answers:
        return "suspected", f"{rejected}, and was unsure of most."
    if trial.unaided >= NEARLY > trial.confidence:
        if trial.lacks_third_opinion:
            return "suspected", f"{rejected}, but an object detector could not look at them all."
        status: PatternStatus = "suspected" if trial.confidence >= 0.5 else "dismissed"
        return status, f"{rejected}, but an object detector found signs of it in too many."
    if 2 * tally.unanswered > trial.drawn or trial.confidence >= 0.5:
        return "suspected", f"{rejected}, which is too few to be sure either way."
    if 2 * tally.no > trial.drawn:
        cause = "things too small for it to see" if trial.questions else "its own errors"
        return "dismissed", f"{rejected}, but {cause} would explain that."
    return "dismissed", f"{rejected}, too few to show that over {floor:.0%} are false."
