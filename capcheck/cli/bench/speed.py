"""`capcheck bench speed`."""

from pathlib import Path
from typing import Any

import click

from capcheck.cli.bench.labelled import show
from capcheck.cli.options import EXISTING_FILE, POSITIVE
from capcheck.models.specs import DEFAULT_ENCODER


@click.command("speed")
@click.argument("data")
@click.option(
    "-o",
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="bench-speed",
    show_default=True,
    help="Folder for the results. Trials that are already there are not run again.",
)
@click.option("--images", metavar="DIR", help="Folder that image paths start from.")
@click.option("--encoder", default=DEFAULT_ENCODER, show_default=True, metavar="SPEC")
@click.option(
    "--limit", type=POSITIVE, default=1000, show_default=True, metavar="N", help="Most pairs."
)
@click.option(
    "--rounds", type=POSITIVE, default=2, show_default=True, metavar="N", help="Trials of each."
)
@click.option(
    "--fidelity/--no-fidelity",
    default=True,
    show_default=True,
    help="Also scan once in float on the CPU, and compare the vectors and scores.",
)
@click.option(
    "--audit/--no-audit",
    default=None,
    help="Also time the whole audit, with the default judge. On for the default encoder.",
)
@click.option(
    "--same-texts/--no-same-texts",
    default=True,
    show_default=True,
    help="Also time a loop on the texts that capcheck encodes.",
)
@click.option(
    "--checker/--no-checker",
    default=True,
    show_default=True,
    help="Also time a Checker, one pair at a time.",
)
@click.option(
    "--labels", type=EXISTING_FILE, help="JSONL with file_name and objects, for the claim AUROC."
)
@click.option(
    "--synonyms", type=EXISTING_FILE, help="A line for each class: its name, then other words."
)
def command(
    data: str,
    out: Path,
    images: str | None,
    labels: Path | None,
    synonyms: Path | None,
    **plan: Any,
) -> None:
    """Time the scan and the whole audit beside plain transformers loops."""
    from capcheck.benchmarks.labels import read_labels
    from capcheck.benchmarks.speed.run import Plan, run_speed
    from capcheck.datasets import ReadOptions

    if plan["audit"] is None:
        plan["audit"] = plan["encoder"] == DEFAULT_ENCODER
    truth = read_labels(labels, synonyms) if labels else None
    show(*run_speed(data, ReadOptions(images=images), Plan(**plan), truth, out), out)
