"""The few lines that close an audit."""

from collections import Counter
from collections.abc import Iterator

from capcheck.core.findings import Pattern
from capcheck.core.text import printable
from capcheck.reports.groups import groupings, ranking_table
from capcheck.reports.selection import PARTLY_CHECKED, ranked_causes
from capcheck.reports.tables import Table, print_tables
from capcheck.reports.words import count, pattern_name, pattern_sentence, percent, percent_range
from capcheck.runs.folder import Run
from capcheck.runs.parts import count_defects, count_rows, parts, tally
from capcheck.runs.ranking import distinct_claims

MOST_PATTERNS = 5
MOST_CAUSES = 3
MOST_GROUPS = 8


def print_summary(run: Run) -> None:
    for line in _summary(run):
        if isinstance(line, Table):
            print_tables([line])
            continue
        # A line break in a caption or a model's reply must not pass for a line of the summary.
        print(printable(line).replace("\n", " "))


def _summary(run: Run) -> Iterator[str | Table]:
    if not run.finished:
        yield "The audit did not finish. Run it again to carry on."
        return
    yield from _counts(run)
    yield from _defects(run)
    yield from _shares(run)
    yield ""
    yield from (grouping.table() for grouping in groupings(run.record, MOST_GROUPS))
    if run.ranking:
        yield ranking_table(run.ranking)
    yield from _patterns(run)
    remarks = [f"Not read: {problem}" for problem in run.record.dataset.problems]
    remarks += [f"Note: {note.text}" for note in run.record.notes]
    if remarks:
        yield from ["", *remarks]
    yield ""
    yield f"Report: {run.report}" if run.report.exists() else f"Results: {run.path}"


def _counts(run: Run) -> Iterator[str]:
    counts = run.counts
    yield (
        f"{count(counts.rows, 'row')}: {counts.passed:,} passed, {counts.flagged:,} flagged, "
        f"{counts.unscored:,} unscored."
    )
    if counts.unscored:
        causes = ranked_causes(run)
        listed = ", ".join(f"{cause} ({rows:,})" for cause, rows in causes[:MOST_CAUSES])
        yield f"Unscored: {listed}{' and other causes' if len(causes) > MOST_CAUSES else ''}."
    if share := run.record.unchecked_text_share:
        rows = count(count_rows(run, "samples", PARTLY_CHECKED), "caption")
        yield f"Nothing checked {percent(share)} of the scored captions' text, in {rows}."


def _defects(run: Run) -> Iterator[str]:
    if defects := count_defects(run):
        yield f"Broken captions: {', '.join(f'{name} ({n:,})' for name, n in defects.items())}."


def _shares(run: Run) -> Iterator[str]:
    if share := run.false_claim_share:
        own = parts(run, ["id"], ["concept", "kind", "p_false", "verdict"])
        verdicts = Counter(tally(distinct_claims(one.claims, "verdict")["verdict"] for one in own))
        yield (
            f"{count(verdicts.total(), 'claim')}: {verdicts['supported']:,} supported, "
            f"{verdicts['unsupported']:,} unsupported, {verdicts['unchecked']:,} uncertain."
        )
        left = run.record.false_claim_share_after_repair
        yield (
            f"About {percent(share.estimate)} of the claims are false (plausibly "
            f"{percent_range(share)})"
            + (f"; {percent(left.estimate)} after repair." if left else ".")
        )
    if share := run.false_share:
        yield (
            f"About {percent(share.estimate)} of the captions hold a false claim "
            f"(plausibly {percent_range(share)})."
        )


def _patterns(run: Run) -> Iterator[str]:
    if run.confirmed:
        yield f"{count(len(run.confirmed), 'confirmed pattern')}:"
        for rank, pattern in enumerate(run.confirmed[:MOST_PATTERNS], 1):
            yield f"  {rank}. {pattern_sentence(pattern)}"
            yield from (f"     {line}" for line in (_evidence(pattern), *_commentary(pattern)))
        if len(run.confirmed) > MOST_PATTERNS:
            yield f"  and {len(run.confirmed) - MOST_PATTERNS} more in the report."
    elif run.record.alignment.status == "failed":
        yield "These models cannot check this data, so no pattern could be confirmed."
    else:
        yield "No systematic error was confirmed."
    if suspected := [pattern for pattern in run.patterns if pattern.status == "suspected"]:
        names = "; ".join(map(pattern_name, suspected[:MOST_PATTERNS]))
        more = len(suspected) - MOST_PATTERNS
        yield f"Suspected, not confirmed: {names}{f'; and {more} more' if more > 0 else ''}."


def _evidence(pattern: Pattern) -> str:
    facts = [count(pattern.rows, "row")]
    if rate := pattern.false_rate:
        facts.append(f"false in about {percent(rate.estimate)} ({percent_range(rate)})")
    if pattern.witness:
        facts.append(f"confirmed by the {pattern.witness}")
    return ", ".join([*facts, f"id {pattern.id}"])


def _commentary(pattern: Pattern) -> Iterator[str]:
    if (said := pattern.commentary) and said.explanation:
        yield f"The summarizer's words, unchecked: “{said.explanation}”"
    if said and said.prompt_line:
        yield f"The summarizer's line for your captioning prompt: “{said.prompt_line}”"
