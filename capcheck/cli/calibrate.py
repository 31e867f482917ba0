"""`capcheck calibrate`."""

from pathlib import Path
from typing import Any

import click

from capcheck.cli.choosing import encoder_option, judge_option, seed_option
from capcheck.cli.hosting import hosted_options
from capcheck.cli.options import COUNT, EXISTING_FILE, FILE, together
from capcheck.cli.reading import column_options, selection_options

labelling_options = together(
    click.option(
        "--hold-out-by",
        metavar="NAME",
        help="Keep rows with one value in this column, such as the patient, in the same fold.",
    ),
    click.option(
        "--label-column",
        multiple=True,
        metavar="NAME",
        help="Column that lists what each image shows. Repeatable.",
    ),
    click.option(
        "--labels", type=EXISTING_FILE, help="A table of labels, with a row for each image."
    ),
)


@click.command("calibrate")
@click.argument("data", nargs=-1, required=True)
@click.option("-o", "--out", type=FILE, required=True, metavar="PROFILE", help="The file to write.")
@labelling_options
@click.option(
    "--review",
    "reviews",
    type=(click.Path(path_type=Path), EXISTING_FILE),
    multiple=True,
    metavar="RUN FILE",
    help="Also learn from the decisions on an earlier run. Repeatable.",
)
@click.option(
    "--false-share",
    type=float,
    metavar="P",
    help="The share of claims that you expect to be false in what you will audit. [default: 0.2]",
)
@column_options
@selection_options
@click.option(
    "--ignore", multiple=True, metavar="TERM", help="Never treat this term as a claim. Repeatable."
)
@click.option(
    "--extractor", metavar="SPEC", help="The chat model that will split audited captions."
)
@encoder_option
@judge_option
@click.option(
    "--judge-budget", type=COUNT, metavar="N", help="Most questions for the judge. [default: 1000]"
)
@seed_option
@hosted_options
def command(data: tuple[str, ...], out: Path, **given: Any) -> None:
    """Measure what the models can see in a domain, and write a profile for `audit --profile`.

    DATA is a few hundred pairs whose captions you trust, in any layout that `audit` reads. A page
    with the figures is written beside PROFILE.
    """
    from capcheck.calibrating import calibrate

    chosen = {name: value for name, value in given.items() if value is not None}
    calibrate(list(data), out, **chosen).print()
