"""Step 6: turn each trial into a pattern, and put it into words."""

from collections.abc import Sequence

import polars as pl

from capcheck.auditor.images import Images
from capcheck.auditor.patterns.trial import Trial
from capcheck.auditor.patterns.triggers import TriggerSearch
from capcheck.auditor.scan.scores import Scores
from capcheck.core.errors import CapcheckError
from capcheck.core.findings import Pattern
from capcheck.core.progress import track
from capcheck.summarizers.protocols import Evidence, Example, Summarizer, Summary
from capcheck.summarizers.template import template_summary

EXAMPLES, COUNTER_EXAMPLES = 12, 6
SUMMARIZED = 10
MOSTLY = 0.5
_ORDER = {"confirmed": 0, "suspected": 1, "dismissed": 2}


def rank(trials: Sequence[Trial]) -> list[Trial]:
    """By status, then by the number of images that are surely affected.

    A claim with no trigger says less than the same claim with a confirmed one. So it gives its
    place to that pattern, and is left out if the triggers explain most of it.
    """

    def harm(trial: Trial) -> float:
        surely = trial.false_rate.low if trial.status == "confirmed" else 0
        return surely * trial.extent.units * trial.extent.candidate.own_share

    ranked = sorted(trials, key=lambda trial: (_ORDER[trial.status], -harm(trial)))
    for general in [trial for trial in ranked if trial.extent.candidate.trigger is None]:
        candidate = general.extent.candidate
        same = [trial for trial in ranked if trial.extent.candidate.group is candidate.group]
        particular = next((one for one in same if one is not general), None)
        if particular is None or particular.status != "confirmed":
            continue
        if same[0] is general:
            ranked.remove(particular)
            ranked.insert(ranked.index(general), particular)
        if candidate.own_share < MOSTLY:
            ranked.remove(general)
    return ranked


def describe(trial: Trial) -> Pattern:
    extent, candidate = trial.extent, trial.extent.candidate
    names = candidate.trigger.names if candidate.trigger else []
    false_rows, true_rows = _examples(trial)
    blind = trial.yields or (trial.present.no > 0 and not trial.sees_it)
    pattern = Pattern(
        id=candidate.id,
        claim=candidate.group.claim,
        kind=candidate.group.kind.name,
        trigger=names[0] if names else None,
        trigger_terms=names,
        status=trial.status,
        reason=trial.reason,
        unanswered=trial.unanswered,
        rows=extent.mentions["sample_id"].n_unique(),
        false_rate=trial.false_rate if trial.tally.answers and not blind else None,
        with_trigger=extent.with_trigger,
        without_trigger=extent.without_trigger,
        tally=trial.tally,
        controls_present=trial.present,
        controls_absent=trial.absent,
        examples=false_rows["sample_id"].to_list(),
        counter_examples=true_rows["sample_id"].to_list(),
        unaffected=extent.unaffected if names else [],
    )
    pattern.summary = template_summary(pattern)
    return pattern


def summarize(
    pairs: Sequence[tuple[Trial, Pattern]],
    summarizer: Summarizer,
    search: TriggerSearch,
    scores: Scores,
    images: Images,
) -> None:
    """Let a language model word the confirmed patterns. It cannot change their rows or ids."""
    chosen = [pair for pair in pairs if pair[1].status == "confirmed"][:SUMMARIZED]
    with track("Summarizing", len(chosen)) as advance:
        for trial, pattern in chosen:
            shown = [_quote(rows, scores, images) for rows in _examples(trial)]
            summary = summarizer.summarize(Evidence(pattern.model_copy(deep=True), *shown))
            if not isinstance(summary, Summary):
                raise CapcheckError("A summarizer's summarize() must return a Summary.")
            if summary.sentence and not any(map(str.isdigit, summary.sentence)):
                pattern.summary, pattern.summary_source = summary.sentence, "model"
            candidate = trial.extent.candidate
            if candidate.trigger:
                names = [name.strip().lower() for name in summary.trigger_names if name.strip()]
                pattern.trigger_terms = search.with_names(
                    candidate.trigger, candidate.contrast, names
                )
            advance(1)


def _examples(trial: Trial) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Mentions that are false and mentions that are true, those that the judge saw first."""
    draws = trial.extent.draws
    judged = draws.head(len(trial.truths)).with_columns(
        truth=pl.Series(trial.truths, dtype=pl.Float64)
    )
    group = trial.extent.candidate.group.mentions.unique("unit", keep="first", maintain_order=True)
    group = group.join(judged.select("unit", "truth"), on="unit", how="left", maintain_order="left")
    truth, evidence = pl.col("truth"), pl.col("evidence")
    inside = pl.col("unit").is_in(draws["unit"].implode())
    false = group.filter(inside, (truth < trial.firm_below) | (truth.is_null() & (evidence > 0)))
    true = group.filter(evidence < 0, truth.is_null() | (truth > 0.5))
    return (
        false.sort(truth.is_null(), "score", maintain_order=True).head(EXAMPLES),
        true.sort("score", descending=True, maintain_order=True).head(COUNTER_EXAMPLES),
    )


def _quote(mentions: pl.DataFrame, scores: Scores, images: Images) -> list[Example]:
    rows = mentions.join(scores.claims, on="claim_id", maintain_order="left").join(
        scores.samples, left_on="sample_id", right_on="id", maintain_order="left", suffix="_row"
    )
    pictures = images.pictures(rows["position"].to_numpy())
    spans = rows.select("caption", "sentence_start", "sentence_end").iter_rows()
    return [
        Example(picture, caption[start:end])
        for picture, (caption, start, end) in zip(pictures, spans, strict=True)
    ]
