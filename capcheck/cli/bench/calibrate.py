"""`capcheck bench calibrate`."""

from pathlib import Path
from typing import Any

import click

from capcheck.cli.bench.labelled import show
from capcheck.cli.calibrate import labelling_options
from capcheck.cli.choosing import encoder_option
from capcheck.cli.options import results_option
from capcheck.cli.reading import column_options, selection_options


@click.command("calibrate")
@click.argument("data", nargs=-1, required=True)
@results_option("bench-calibrate")
@labelling_options
@column_options
@selection_options
@encoder_option
def command(data: tuple[str, ...], out: Path, **options: Any) -> None:
    """Time `capcheck calibrate` with no judge: once to fill the cache, and once from it."""
    from capcheck.benchmarks.calibration import NOTES, time_calibration

    show(time_calibration(list(data), options, out), NOTES, out)
