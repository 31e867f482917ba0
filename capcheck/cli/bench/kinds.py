"""`capcheck bench kinds`."""

from pathlib import Path
from typing import Any

import click

from capcheck.cli.bench.labelled import fit_photos_option, show
from capcheck.cli.choosing import model_options
from capcheck.cli.hosting import hosted_options
from capcheck.cli.options import EXISTING_FILE, results_option

FILES = ("boxes", "captions", "signs", "languages", "labelled")


@click.command("kinds")
@click.option("--boxes", type=EXISTING_FILE, help="Plant sides, counts and relations from these.")
@click.option(
    "--captions", type=EXISTING_FILE, help="Plant colours, actions and settings from true captions."
)
@click.option("--signs", type=EXISTING_FILE, help="Plant quotations from each photo's words.")
@click.option("--languages", type=EXISTING_FILE, help="Add invented things to true captions.")
@click.option(
    "--labelled",
    type=EXISTING_FILE,
    multiple=True,
    help="Score captions with false words or false twins. Repeatable.",
)
@click.option(
    "--part",
    type=click.Choice(["tuning", "held-out", "all"]),
    help="Which half of the photos and wordings.  [default: held-out, or tuning with --fit]",
)
@click.option(
    "--size",
    type=click.IntRange(min=1),
    default=2000,
    show_default=True,
    help="Most photos to use from each file.",
)
@click.option("--oracle", is_flag=True, help="Use a stand-in judge that knows what was planted.")
@click.option("--fit", is_flag=True, help="Fit the kinds instead, and write OUT/profile.json.")
@fit_photos_option
@results_option("bench-kinds")
@model_options
@hosted_options
def command(
    part: Any, size: int, oracle: bool, fit: bool, fit_photos: int, out: Path, **options: Any
) -> None:
    """Measure recall and false alarms for each kind of claim. Every file is JSONL."""
    from capcheck.auditor.settings import Settings
    from capcheck.benchmarks.kinds.fitting import run_fit
    from capcheck.benchmarks.kinds.inputs import Inputs
    from capcheck.benchmarks.kinds.run import run_kinds

    files = {name: options.pop(name) for name in FILES}
    if not any(files.values()):
        raise click.UsageError(f"Give at least one of --{', --'.join(FILES)}.")
    if oracle and (fit or files["labelled"]):
        raise click.UsageError("--oracle knows only what was planted: drop --fit and --labelled.")
    if fit and (files["labelled"] or files["languages"]):
        raise click.UsageError("--fit learns from --boxes, --captions and --signs alone.")
    settings = Settings(summarizer="template", **options)
    inputs = Inputs(part or ("tuning" if fit else "held-out"), size, settings.seed, **files)
    if fit:
        show(*run_fit(inputs, settings, fit_photos, out), out)
    else:
        show(*run_kinds(inputs, settings, oracle, out), out)
