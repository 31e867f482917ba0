"""`capcheck bench crosscheck`."""

from pathlib import Path
from typing import Any

import click

from capcheck.cli.bench.judging import (
    finish,
    judging_options,
    load_models,
    max_tokens_option,
    mode_option,
)
from capcheck.cli.options import EXISTING_FILE, POSITIVE


@click.command("crosscheck")
@click.argument("data", type=EXISTING_FILE, required=False)
@mode_option(["plain", "cot", "som", "cot-som", "mm-cot"])
@click.option(
    "--grader",
    metavar="SPEC",
    help="The chat model that grades open answers.  [default: the first judge]",
)
@click.option(
    "--count",
    type=POSITIVE,
    default=20,
    show_default=True,
    metavar="N",
    help="With no DATA, the questions to draw for each of the 15 tasks.",
)
@max_tokens_option
@judging_options("crosscheck", limit="Use a sample of N questions, spread over the tasks.")
def command(
    data: Path | None,
    out: Path,
    encoders: tuple[str, ...],
    judges: tuple[str, ...],
    grader: str | None,
    hosted: Any,
    **options: Any,
) -> None:
    """Test judges on listings whose photos and text conflict.

    DATA is a JSONL file of questions. Without it, synthetic listings are drawn. With no model
    named, the default judge is measured.
    """
    from capcheck.benchmarks.crosscheck.run import run_crosscheck
    from capcheck.models.cache import Cache

    with Cache() as cache:
        models = load_models(encoders, judges, cache, hosted)
        grading = next((judge for judge in models.judges if judge.info.spec == grader), None)
        if grader and not grading:
            (grading,) = models.load([], [grader], cache, hosted).judges
        finish(run_crosscheck(data, models, out, grader=grading, **options), out)
