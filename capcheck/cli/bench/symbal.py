"""`capcheck bench symbal`."""

from pathlib import Path
from typing import Any

import click

from capcheck.cli.bench.labelled import labelled_options, show
from capcheck.cli.options import COUNT


@click.command("symbal")
@click.argument("data")
@labelled_options
@click.option("--sets", type=COUNT, default=36, show_default=True, help="Sets with a false object.")
@click.option(
    "--attribute-sets", type=COUNT, default=6, show_default=True, help="Sets with a false colour."
)
@click.option(
    "--plant",
    type=(str, COUNT),
    multiple=True,
    metavar="ERROR SETS",
    help="Sets with another error, such as side, count or substitution. For scans: modality, "
    "plane or organ. Repeatable.",
)
@click.option(
    "--clean-sets", type=COUNT, default=20, show_default=True, help="Sets with no pattern."
)
@click.option(
    "--thorough-sets",
    type=COUNT,
    default=0,
    show_default=True,
    help="Sets of true captions that name half of all labelled things, however small.",
)
@click.option(
    "--split",
    type=click.Choice(["test", "tune"]),
    default="test",
    show_default=True,
    help="Which classes to plant. Tune on the one, and report on the other.",
)
@click.option(
    "--baselines/--no-baselines", default=True, help="Also score two simple methods on the objects."
)
@click.option(
    "--rotate/--no-rotate",
    default=True,
    help="Start each planted or thorough set from other captions. Without it, the cache pays more.",
)
def command(
    data: str, out: Path, labels: Path, synonyms: Path | None, images: str | None, **options: Any
) -> None:
    """Plant known errors in correct captions, and see whether the audit finds them.

    Run it again to carry on after an interruption.
    """
    from dataclasses import fields

    from capcheck.auditor.settings import Settings
    from capcheck.benchmarks.labels import read_labels
    from capcheck.benchmarks.symbal.run import NOTES, Plan, run_symbal
    from capcheck.datasets import ReadOptions, open_dataset

    sets = {"object": options["sets"], "colour": options.pop("attribute_sets")}
    options["sets"] = sets | dict(options.pop("plant"))
    plan = Plan(**{field.name: options.pop(field.name) for field in fields(Plan)})
    settings = Settings(summarizer="template", **options)
    with open_dataset(data, ReadOptions(images=images)) as dataset:
        show(run_symbal(dataset, read_labels(labels, synonyms), plan, settings, out), NOTES, out)
