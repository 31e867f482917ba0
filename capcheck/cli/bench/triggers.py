"""`capcheck bench triggers`."""

from pathlib import Path
from typing import Any

import click

from capcheck.cli.bench.labelled import labelled_options, show


@click.command("triggers")
@click.argument("data")
@labelled_options
@click.option(
    "--sets",
    type=click.IntRange(min=1),
    default=300,
    show_default=True,
    help="Of each kind of trigger, for the fit and again for the figures.",
)
def command(
    data: str,
    out: Path,
    labels: Path,
    synonyms: Path | None,
    images: str | None,
    size: int,
    sets: int,
    **options: Any,
) -> None:
    """Fit how a trigger's name is chosen, measure that, and write OUT/profile.json.

    DATA has correct captions, best several for each image. No judge is used.
    """
    from capcheck.auditor.settings import Settings
    from capcheck.benchmarks.labels import read_labels
    from capcheck.benchmarks.symbal.naming import run_naming
    from capcheck.benchmarks.symbal.run import NOTES
    from capcheck.datasets import ReadOptions, open_dataset

    options["judge"] = None
    settings = Settings(summarizer="template", **options)
    with open_dataset(data, ReadOptions(images=images)) as dataset:
        tables = run_naming(dataset, read_labels(labels, synonyms), size, sets, settings, out)
    show(tables, NOTES, out)
