"""`capcheck bench claims`."""

from pathlib import Path
from typing import Any

import click

from capcheck.cli.bench.labelled import fit_photos_option, labelled_options, show
from capcheck.cli.choosing import row_budget_option
from capcheck.cli.options import COUNT, EXISTING_FILE


@click.command("claims")
@click.argument("data", nargs=-1, required=True)
@labelled_options
@click.option("--reference-column", metavar="NAME", help="Column of trusted captions.")
@click.option(
    "--judged", type=COUNT, default=300, show_default=True, help="Mentions to put to the judge."
)
@click.option("--shuffled", is_flag=True, help="Also shuffle 10% and 60% of the captions.")
@row_budget_option
@click.option(
    "--held-out", is_flag=True, help="Score each row by a fit without its captioner or photo."
)
@click.option(
    "--fit-with", multiple=True, metavar="DATA", help="More captions for the fits of --held-out."
)
@fit_photos_option
@click.option(
    "--add-mentions", is_flag=True, help="Add true and false mentions of things of every size."
)
@click.option(
    "--marked",
    type=EXISTING_FILE,
    multiple=True,
    help="Also score a JSONL file of captions with false_spans. Repeatable.",
)
def command(
    data: tuple[str, ...],
    out: Path,
    labels: Path,
    synonyms: Path | None,
    images: str | None,
    reference_column: str | None,
    **options: Any,
) -> None:
    """Score the audit of real captions against object labels. Each DATA is one captioner's."""
    from dataclasses import fields

    from capcheck.auditor.settings import Settings
    from capcheck.benchmarks.claims.run import NOTES, Plan, run_claims
    from capcheck.benchmarks.labels import read_labels
    from capcheck.datasets import ReadOptions

    plan = Plan(**{field.name: options.pop(field.name) for field in fields(Plan)})
    settings = Settings(summarizer="template", **options)
    reading = ReadOptions(images=images, reference_column=reference_column)
    show(run_claims(data, reading, read_labels(labels, synonyms), plan, settings, out), NOTES, out)
