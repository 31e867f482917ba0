"""`capcheck bench scale`."""

from pathlib import Path

import click

from capcheck.cli.bench.labelled import show
from capcheck.cli.options import COUNT


@click.command("scale")
@click.option(
    "--rows",
    type=click.IntRange(min=100),
    multiple=True,
    default=[100_000],
    show_default=True,
    metavar="N",
    help="Pairs to audit. Repeat it to compare sizes.",
)
@click.option(
    "-o",
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="bench-scale",
    show_default=True,
    help="Folder for the results, and for the data and cache meanwhile.",
)
@click.option(
    "--regions",
    is_flag=True,
    help="Give each image 17 vectors, as the default encoder does.",
)
@click.option(
    "--quick",
    is_flag=True,
    help="Stand in for the parser and the detector too, which take most of the time.",
)
@click.option("--seed", type=COUNT, default=0, help="Seed of the data and the audit.")
def command(rows: tuple[int, ...], out: Path, regions: bool, quick: bool, seed: int) -> None:
    """Time an audit, a gate and an export of made-up pairs, with stand-in models.

    A pattern is planted in 0.1% of the rows.
    """
    from capcheck.benchmarks.scale.run import Plan, run_scale

    show(*run_scale(rows, Plan(regions, quick, seed), out), out)
