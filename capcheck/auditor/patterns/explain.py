"""Step 7: put the patterns into words, and test what a summarizer proposes."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from capcheck.auditor.evidence.verdicts import MISMATCH
from capcheck.auditor.images import Images
from capcheck.auditor.patterns.describe import Finding, telling_mentions
from capcheck.auditor.patterns.proposals import try_proposals
from capcheck.auditor.scan.scores import Scores
from capcheck.core.errors import CapcheckError
from capcheck.core.findings import Commentary, Pattern
from capcheck.core.progress import track
from capcheck.detectors.adapters import info_of
from capcheck.runs.record import Note
from capcheck.summarizers.protocols import Evidence, Example, Summarizer, Summary
from capcheck.summarizers.template import template_summary

SUMMARIZED = 10
SPARED = 2
LONGEST_WORDS = 600
_FIGURE = re.compile(r"\d+")
_REJECTED = Note(
    code="template",
    text="Where the summarizer's sentence held a figure, a template was used.",
)


def explain(
    findings: Sequence[Finding], summarizer: Summarizer | None, scores: Scores
) -> list[Note]:
    """A summarizer can add triggers and words. It cannot change a pattern's rows, status or id."""
    for finding in findings:
        finding.pattern.summary = template_summary(finding.pattern)
    chosen = [one for one in findings if one.pattern.status == "confirmed"][:SUMMARIZED]
    if summarizer is None or not chosen:
        return []
    rejected = False
    with track("Summarizing", len(chosen)) as advance:
        for finding in chosen:
            pattern, sentence = finding.pattern, _consult(summarizer, finding, scores).sentence
            pattern.summary = template_summary(pattern)
            if sentence and any(map(str.isdigit, sentence)):
                rejected = True
            elif sentence:
                pattern.summary, pattern.summary_source = sentence, "model"
            advance(1)
    return [_REJECTED] * rejected


def match_examples_to_verdicts(patterns: Sequence[Pattern], results: Scores) -> None:
    """Later answers move claims. An example must agree with what an export does to its row."""
    mismatched = set(results.samples.filter(pl.col("reason").str.contains(MISMATCH))["id"])
    members = results.claims.filter(pl.col("patterns").list.len() > 0).explode("patterns")
    for pattern in patterns:
        own = members.filter(patterns=pattern.id)
        doubted = set(own.filter(pl.col("verdict") != "supported")["sample_id"])
        lost = doubted | mismatched.intersection(pattern.counter_examples)
        pattern.counter_examples = [key for key in pattern.counter_examples if key not in lost]
        if pattern.status == "confirmed":
            pattern.examples = [key for key in pattern.examples if key in doubted]


def _consult(summarizer: Summarizer, finding: Finding, scores: Scores) -> Summary:
    pattern, images = finding.pattern, finding.search.images
    contrast = finding.trial.extent.candidate.contrast
    false, true = telling_mentions(finding.trial)
    false = false.head(getattr(summarizer, "most_examples", len(false)))
    spared = contrast.units[contrast.counted & ~contrast.claimed][:SPARED]
    wrong, right = (_quote(rows, scores, images) for rows in (false, true))
    evidence = Evidence(pattern.model_copy(deep=True), wrong, right, images.pictures(spared))
    summary = summarizer.summarize(evidence)
    if not isinstance(summary, Summary):
        raise CapcheckError("A summarizer's summarize() must return a Summary.")
    names = list(
        dict.fromkeys(filter(None, (one.strip().lower() for one in summary.trigger_names)))
    )
    tested = try_proposals(finding, names, np.concatenate([false["unit"], true["unit"], spared]))
    explanation = _as_written(summary.explanation)
    if not set(_FIGURE.findall(explanation or "")) <= set(_FIGURE.findall(pattern.claim)):
        explanation = None  # it would pass for a measurement
    line = _as_written(summary.prompt_line)
    if tested or explanation or line:
        model = info_of(summarizer).spec
        pattern.commentary = Commentary(
            model=model, explanation=explanation, prompt_line=line, proposals=tested
        )
    return summary


def _as_written(words: str | None) -> str | None:
    """On one line. What is too long is left out, since a part of it could say something else."""
    line = " ".join((words or "").split())
    return line if 0 < len(line) <= LONGEST_WORDS else None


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
