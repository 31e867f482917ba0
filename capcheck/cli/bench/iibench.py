"""`capcheck bench iibench`."""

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
from capcheck.cli.options import EXISTING_FILE


@click.command("iibench")
@click.argument("data", type=EXISTING_FILE)
@mode_option(["none", "cot", "domain", "emotion", "rhetoric", "1-shot", "2-shot", "3-shot"])
@click.option(
    "--extraction",
    type=click.Choice(["strict", "published"]),
    default="strict",
    show_default=True,
    help="How to read an answer. The published rule takes the article 'A' for one.",
)
@click.option(
    "--dev",
    type=EXISTING_FILE,
    help="The dev split, for the few-shot examples.  [default: DATA, or a dev file beside it]",
)
@max_tokens_option
@judging_options("iibench", limit="Use a sample of N questions.")
def command(
    data: Path,
    out: Path,
    encoders: tuple[str, ...],
    judges: tuple[str, ...],
    hosted: Any,
    modes: list[str],
    extraction: str,
    max_tokens: int,
    **options: Any,
) -> None:
    """Test models on what images imply, and write a submission.

    DATA is a split of II-Bench: its JSON file, or the flat table from Hugging Face. With no model
    named, the default judge is measured.
    """
    from capcheck.benchmarks.iibench.run import Protocol, run_iibench
    from capcheck.models.cache import Cache

    protocol = Protocol(modes=modes, extraction=extraction, max_tokens=max_tokens)
    with Cache() as cache:
        models = load_models(encoders, judges, cache, hosted)
        finish(run_iibench(data, models, out, protocol, **options), out)
