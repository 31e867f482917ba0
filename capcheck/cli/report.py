"""`capcheck report`: rebuild a run's page."""

from pathlib import Path

import click


@click.command("report")
@click.argument("run", type=click.Path(path_type=Path))
@click.option(
    "--policy",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Show the gate's verdict under this TOML policy, in place of the default.",
)
@click.option(
    "--review",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Base the verdict and the false shares on decisions downloaded from the report.",
)
@click.option("--no-images", is_flag=True, help="Leave every picture out of the page.")
def command(run: Path, policy: Path | None, review: Path | None, no_images: bool) -> None:
    """Rebuild RUN/report.html. It needs no model, and not the dataset."""
    from capcheck.core.text import printable_line
    from capcheck.reports.html import write_report
    from capcheck.runs.folder import Run

    page = write_report(Run(run), images=not no_images, policy=policy, review=review)
    click.echo(printable_line(f"Report: {page}"))
