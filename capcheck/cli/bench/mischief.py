"""`capcheck bench mischief`."""

from pathlib import Path
from typing import Any

import click

from capcheck.cli.bench.judging import finish, judging_options, load_models
from capcheck.cli.options import EXISTING_FILE, POSITIVE


@click.command("mischief")
@click.argument("data", type=EXISTING_FILE, required=False)
@click.option(
    "--count",
    type=POSITIVE,
    default=10,
    show_default=True,
    metavar="N",
    help="With no DATA, the pairs to draw in each of the seven categories.",
)
@judging_options("mischief", limit="Use a sample of N pairs, spread over the categories.")
def command(
    data: Path | None,
    out: Path,
    encoders: tuple[str, ...],
    judges: tuple[str, ...],
    hosted: Any,
    **options: Any,
) -> None:
    """Test models on minimal pairs of images and captions.

    DATA has Winoground's columns or SugarCrepe's. Without it, synthetic pairs are drawn. With no
    model named, the default encoder and judge are measured.
    """
    from capcheck.benchmarks.mischief.run import run_mischief
    from capcheck.models.cache import Cache

    with Cache() as cache:
        models = load_models(encoders, judges, cache, hosted, default_encoder=True)
        finish(run_mischief(data, models, out, **options), out)
