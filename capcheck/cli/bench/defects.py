"""`capcheck bench defects`."""

from pathlib import Path

import click

from capcheck.cli.bench.labelled import show
from capcheck.cli.options import EXISTING_FILE, results_option


@click.command("defects")
@click.argument("data", nargs=-1)
@click.option(
    "--wordings", type=EXISTING_FILE, help="TOML with broken captions under each defect's name."
)
@click.option("--images", metavar="DIR", help="Folder that image paths start from.")
@click.option("--caption-column", metavar="NAME", help="Column of captions.")
@results_option("bench-defects")
def command(
    data: tuple[str, ...],
    wordings: Path | None,
    images: str | None,
    caption_column: str | None,
    out: Path,
) -> None:
    """Score the checks for broken captions, with no model. Each DATA is counted and timed apart."""
    from capcheck.benchmarks.defects import NOTES, run_defects
    from capcheck.datasets import ReadOptions

    if not data and not wordings:
        raise click.UsageError("Give DATA, --wordings or both.")
    reading = ReadOptions(images=images, caption_column=caption_column)
    show(run_defects(data, reading, wordings, out), NOTES, out)
