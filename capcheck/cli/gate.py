"""`capcheck gate`, and the same step for `capcheck audit --gate`."""

from collections.abc import Mapping
from pathlib import Path

import click

from capcheck.cli.options import FILE


@click.command("gate")
@click.argument("run", type=click.Path(path_type=Path))
@click.option("--policy", type=FILE, help="A TOML file of limits and waivers.")
@click.option(
    "--baseline",
    type=click.Path(path_type=Path),
    metavar="RUN",
    help="Excuse what is shown to be no worse than in this run.",
)
@click.option("--review", type=FILE, help="Decisions downloaded from the run's report.")
@click.option(
    "--format",
    "printed",
    type=click.Choice(["text", "json", "junit", "markdown"]),
    default="text",
    show_default=True,
    help="What to print.",
)
@click.option("--json", type=FILE, help="Also write the verdict as JSON.")
@click.option("--junit", type=FILE, help="Also write the verdict as JUnit XML.")
@click.option("--markdown", type=FILE, help="Also write the verdict as Markdown.")
def command(
    run: Path,
    policy: Path | None,
    baseline: Path | None,
    review: Path | None,
    printed: str,
    **files: Path | None,
) -> None:
    """Say whether an audited dataset may enter training. Loads no model.

    Exit status: 0 passed, 1 failed, 3 inconclusive, 2 error.
    """
    gate_and_exit(run, policy, baseline=baseline, review=review, printed=printed, files=files)


def gate_and_exit(
    run: Path,
    policy: Path | None = None,
    *,
    baseline: Path | None = None,
    review: Path | None = None,
    printed: str = "text",
    files: Mapping[str, Path | None] | None = None,
) -> None:
    """Print the verdict, write it to a file for each format named, and exit with its status."""
    from capcheck.core.files import write_atomic
    from capcheck.decisions.gate.rules import gate
    from capcheck.reports.gate_result import FORMATS

    wanted = {name: path for name, path in (files or {}).items() if path}
    refuse_overwriting(list(wanted.values()), runs=[run, baseline], files=[policy, review])
    verdict = gate(run, policy, baseline=baseline, review=review)
    for name, path in wanted.items():
        write_atomic(path, FORMATS[name](verdict))
    click.echo(FORMATS[printed](verdict), nl=False)
    raise click.exceptions.Exit(verdict.exit_code)


def refuse_overwriting(
    outputs: list[Path], *, runs: list[Path | None], files: list[Path | None]
) -> None:
    from capcheck.decisions.export.destination import check_file
    from capcheck.runs.folder import RECORD, TABLES, Run

    own = [RECORD, *(f"{table}.parquet" for table in TABLES)]
    inputs = [*filter(None, files), *(run / name for run in filter(None, runs) for name in own)]
    taken = {path.resolve() for path in inputs}
    for output in outputs:
        if output.resolve() in taken:
            raise click.UsageError(f"{output} is an input or another output. Give it a new name.")
        taken.add(output.resolve())
        for run in filter(None, runs):
            check_file(output, Run(run))
