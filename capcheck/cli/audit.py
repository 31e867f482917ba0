"""`capcheck audit`."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from capcheck.cli.choosing import model_options, row_budget_option
from capcheck.cli.gate import gate_and_exit
from capcheck.cli.hosting import hosted_options
from capcheck.cli.options import COUNT, FILE
from capcheck.cli.reading import reading_options


class _AuditCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A misspelt option must not leave an earlier run to answer the gate that follows."""
        try:
            return super().parse_args(ctx, list(args))
        except click.UsageError:
            lenient = click.Context(self, resilient_parsing=True, ignore_unknown_options=True)
            super().parse_args(lenient, args)
            _retract(lenient.params.get("out"), lenient.params.get("dry_run"))
            raise


def _retract(out: Path | None, dry_run: bool | None) -> None:
    if out is not None and not dry_run:
        from capcheck.runs.writing import retract

        retract(out)


@click.command("audit", cls=_AuditCommand)
@click.argument("data", nargs=-1, required=True)
@click.option(
    "-o", "--out", type=click.Path(path_type=Path), metavar="RUN", help="Folder for the results."
)
@reading_options
@model_options
@click.option(
    "--extractor",
    metavar="SPEC",
    help="A capable chat model to split captions into claims. [default: word lists]",
)
@click.option(
    "--summarizer",
    metavar="SPEC|template",
    help="Proposes triggers and explains the patterns, if it is able to. [default: the judge]",
)
@click.option(
    "--judge-budget", type=COUNT, metavar="N", help="Most questions for the judge. [default: 600]"
)
@row_budget_option
@click.option(
    "--floor",
    type=float,
    help="Confirm a pattern if over this share of it is false. [default: 0.25]",
)
@click.option("--caption-threshold", type=float, help="Flag a caption that scores below this.")
@click.option("--claim-threshold", type=float, help="Flag a claim that scores below this.")
@click.option("--trusted", metavar="DATA", help="Correct pairs, to calibrate the thresholds on.")
@click.option(
    "--ignore", multiple=True, metavar="TERM", help="Never treat this term as a claim. Repeatable."
)
@click.option(
    "--engine",
    type=click.Choice(["local", "ray"]),
    help="Where the work that grows with the data runs. [default: local]",
)
@click.option(
    "--parts",
    metavar="FOLDER|URL",
    help="Keep the scan's results here, for workers to share. [default: in RUN, until the end]",
)
@hosted_options
@click.option("--no-images", is_flag=True, help="Keep pictures out of the run and its report.")
@click.option("--dry-run", is_flag=True, help="Show what would be read and spent. Loads no model.")
@click.option("--gate", is_flag=True, help="Then gate the run, and exit with the gate's status.")
@click.option("--policy", type=FILE, help="The policy for --gate and for the report's verdict.")
def command(
    data: tuple[str, ...],
    out: Path | None,
    no_images: bool,
    dry_run: bool,
    gate: bool,
    policy: Path | None,
    **given: Any,
) -> None:
    """Find the false words and the recurring errors in a dataset's captions.

    DATA is a table, a folder, tar shards, a glob or an fsspec URL. An interrupted audit carries on
    when it is run again.
    """
    if out is None and not dry_run:
        raise click.UsageError("Say where the results go, with -o RUN.")
    _retract(out, dry_run)
    from capcheck.api import run_audit
    from capcheck.auditor.settings import Settings
    from capcheck.datasets import ReadOptions, open_dataset
    from capcheck.decisions.gate.policy import read_policy
    from capcheck.reports.dry_run import print_dry_run
    from capcheck.reports.terminal import print_summary

    def chosen(kind: Any) -> Any:
        return kind(
            **{f.name: given[f.name] for f in fields(kind) if given.get(f.name) is not None}
        )

    options, settings = chosen(ReadOptions), chosen(Settings)
    if policy:
        read_policy(policy)  # a misspelt key should not surface after hours of scanning
    if dry_run:
        with open_dataset(list(data), options) as dataset:
            print_dry_run(dataset, settings)
        return
    run = run_audit(list(data), out, options, settings, not no_images, policy)
    print_summary(run)
    if gate:
        click.echo()
        gate_and_exit(run.path, policy)
