"""`capcheck demo`."""

from pathlib import Path

import click


@click.command("demo")
@click.option(
    "-o",
    "--out",
    type=click.Path(path_type=Path),
    default="capcheck-demo",
    show_default=True,
    metavar="RUN",
    help="Folder for the results. The pictures go into its dataset folder.",
)
def command(out: Path) -> None:
    """Draw a small dataset with one planted error, and audit it with the default models."""
    from capcheck.benchmarks.demo import run_demo
    from capcheck.reports.terminal import print_summary

    demo = run_demo(out)
    print_summary(demo.run)
    click.echo("\n" + demo.comparison())
