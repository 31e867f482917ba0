"""What the commands share that measure the audit against object labels."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from capcheck.cli.choosing import model_options
from capcheck.cli.hosting import hosted_options
from capcheck.cli.options import COUNT, EXISTING_FILE, together

if TYPE_CHECKING:
    from capcheck.reports.tables import Table

labelled_options = together(
    click.option(
        "-o",
        "--out",
        required=True,
        type=click.Path(file_okay=False, path_type=Path),
        help="Folder for the results.",
    ),
    click.option(
        "--labels",
        required=True,
        type=EXISTING_FILE,
        help="JSONL with file_name, and objects or boxes.",
    ),
    click.option(
        "--synonyms",
        type=EXISTING_FILE,
        help="A line for each class: its name, then other words for it.",
    ),
    click.option("--images", metavar="DIR", help="Folder that image paths start from."),
    click.option(
        "--size",
        type=click.IntRange(min=1),
        default=2000,
        show_default=True,
        help="Most images to use.",
    ),
    model_options,
    click.option(
        "--judge-budget", type=COUNT, default=600, show_default=True, help="For each audit."
    ),
    hosted_options,
)

fit_photos_option = click.option(
    "--fit-photos",
    type=COUNT,
    default=150,
    show_default=True,
    help="In a fit, the photos of each captioner that the judge sees.",
)


def show(tables: Sequence["Table"], notes: Sequence[str], out: Path) -> None:
    from capcheck.core.text import printable
    from capcheck.reports.tables import print_tables

    print_tables(tables)
    for line in [*notes, f"Results: {out / 'results.html'}"]:
        click.echo(printable(line))
