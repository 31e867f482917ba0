"""Step 6: turn each claim's trials into one pattern."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from capcheck.auditor.patterns.confirm import is_unanswered
from capcheck.auditor.patterns.trial import Trial
from capcheck.auditor.patterns.triggers import SIGNIFICANCE, Contrast, Test, TriggerSearch
from capcheck.auditor.patterns.triggers import Trigger as Found
from capcheck.core.findings import Pattern, Trigger
from capcheck.detectors.judge import EVEN_ODDS

EXAMPLES, COUNTER_EXAMPLES, TRIGGER_EXAMPLES = 12, 6, 6
_ORDER = {"confirmed": 0, "suspected": 1, "dismissed": 2}


@dataclass(frozen=True)
class Finding:
    trial: Trial
    pattern: Pattern
    search: TriggerSearch


def one_for_each_claim(trials: Sequence[Trial]) -> list[Trial]:
    """By status, then by the number of images that are surely affected."""

    def preference(trial: Trial) -> tuple[int, bool, float]:
        """All of a claim's rows are its pattern only if those without a trigger look false too."""
        rest = trial.firsts.filter(~pl.col("triggered"))
        spread = len(rest) > 0 and trial.posterior(rest).above(trial.docket.floor) >= EVEN_ODDS
        narrow = not trial.extent.candidate.everywhere
        return _ORDER[trial.status], not (spread or narrow), -harm(trial)

    def harm(trial: Trial) -> float:
        surely = trial.false_rate.low if trial.status == "confirmed" else 0
        return (surely + trial.confidence / 100) * len(trial.firsts)

    best = {trial.group: trial for trial in sorted(trials, key=preference, reverse=True)}
    return sorted(best.values(), key=lambda one: (_ORDER[one.status], -harm(one), one.group.id))


def describe(trial: Trial, found: Sequence[Found], search: TriggerSearch) -> Finding:
    extent, group, candidate = trial.extent, trial.group, trial.extent.candidate
    contrast, triggers = candidate.contrast, []
    for one in found:
        triggers.append(named_trigger(one, contrast, candidate.contrast))
        contrast = contrast.among(~one.first.has)
    false_rows, true_rows = telling_mentions(trial)
    tally = trial.tally
    unproven = trial.questions and (trial.present.no or not trial.questions.present)
    blind = trial.yields or (unproven and not trial.sees_it and 2 * tally.no > trial.drawn)
    measured = tally.answers and not blind
    pattern = Pattern(
        id=group.id,
        claim=group.claim,
        kind=group.kind.name,
        subject=group.subject,
        value=group.value,
        instead_of=_instead_of(trial, found, search),
        trigger=triggers[0].name if triggers else None,
        trigger_terms=triggers[0].terms if triggers else [],
        triggers=triggers,
        everywhere=candidate.everywhere,
        status=trial.status,
        reason=trial.reason,
        witness=trial.witness.name if trial.witness and trial.drawn else None,
        confidence=round(trial.confidence, 4) if measured else None,
        unanswered=is_unanswered(trial),
        rows=extent.mentions["sample_id"].n_unique(),
        false_rate=trial.false_rate if measured else None,
        with_trigger=extent.with_trigger,
        without_trigger=extent.without_trigger,
        tally=tally,
        controls_present=trial.present,
        controls_absent=trial.absent,
        examples=false_rows["sample_id"].to_list(),
        counter_examples=true_rows["sample_id"].to_list(),
        unaffected=extent.unaffected,
    )
    return Finding(trial, pattern, search)


def named_trigger(found: Found, left: Contrast, whole: Contrast | None = None) -> Trigger:
    """`left` is what earlier triggers have left of the `whole`."""
    trigger = nameless_trigger(found.first.has, found.first.test, left, whole or left)
    trigger.name, trigger.terms = found.first.term, [name.term for name in found.names]
    trigger.tied = [name.term for name in found.tied]
    return trigger


def nameless_trigger(has: np.ndarray, test: Test, left: Contrast, whole: Contrast) -> Trigger:
    share = left.weights[left.claimed & has].sum() / whole.weights[whole.claimed].sum()
    own = left.group.firsts.filter(np.isin(left.group.units, left.units[left.cases & has]))
    examples = own.sort("p_false", descending=True, maintain_order=True).head(TRIGGER_EXAMPLES)
    return Trigger(
        name=None,
        with_error=test.with_error,
        without_error=test.without_error,
        p_value=float(f"{test.p_value:.2g}"),
        share=round(share, 4),
        examples=examples["sample_id"].to_list(),
    )


def _instead_of(trial: Trial, found: Sequence[Found], search: TriggerSearch) -> str | None:
    """A trigger that the captions leave out where they make the claim.

    It must be like the claim, or be named far more often where they do not make it.
    """
    candidate, contrast = trial.extent.candidate, trial.extent.candidate.contrast
    if not trial.group.kind.is_thing:
        return None
    names = [name for one in found[:1] for name in (one.first, *one.tied)]
    for name in names if trial.firsts["triggered"].to_numpy().mean() > 0.5 else ():
        named = search.named(contrast.units, [name.term])[:, 0]
        alike = search.images.salience.likeness([trial.group.claim], [name.term]).item()
        omitted = contrast.among(name.has).test(~named).p_value <= SIGNIFICANCE
        if named[contrast.cases].mean() < 0.5 and (alike >= search.scale.rival or omitted):
            return name.term
    return candidate.rival


def telling_mentions(trial: Trial) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Mentions that are false and mentions that are true, those that the witness saw first."""
    answers = trial.docket.answers[trial.group]
    judged = pl.DataFrame(
        {"unit": list(answers), "truth": list(answers.values())},
        {"unit": pl.Int64, "truth": pl.Float64},
    )
    group = trial.group.firsts.join(judged, on="unit", how="left", maintain_order="left")
    truth, doubted = pl.col("truth"), pl.col("p_false") >= trial.errors.doubts[0]
    inside = pl.col("unit").is_in(trial.firsts["unit"].implode())
    firm = trial.witness.firm_below if trial.witness else EVEN_ODDS
    false = group.filter(inside, (truth < firm) | (truth.is_null() & doubted & ~pl.col("unseen")))
    believed = ~doubted & ~(inside & (trial.extent.candidate.rival is not None))
    true = group.filter(believed, truth.is_null() | (truth > EVEN_ODDS))
    return (
        false.sort(truth.is_null(), -pl.col("p_false"), maintain_order=True).head(EXAMPLES),
        true.sort("p_false", maintain_order=True).head(COUNTER_EXAMPLES),
    )
