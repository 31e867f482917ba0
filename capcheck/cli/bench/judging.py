"""The options and the closing output that the four judge benchmarks share."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from capcheck.cli.hosting import hosted_options
from capcheck.cli.options import POSITIVE, Decorator, together

if TYPE_CHECKING:
    from capcheck.benchmarks.runner.asking import Models
    from capcheck.benchmarks.runner.results import Results
    from capcheck.models.cache import Cache
    from capcheck.models.hosted import Hosted

max_tokens_option = click.option(
    "--max-tokens",
    type=POSITIVE,
    default=512,
    show_default=True,
    metavar="N",
    help="The longest reply, where the model writes one.",
)


def judging_options(name: str, limit: str) -> Decorator:
    """`limit` is the help for --limit, which counts something different in each benchmark."""
    return together(
        click.option(
            "-o",
            "--out",
            type=click.Path(file_okay=False, path_type=Path),
            default=f"bench-{name}",
            show_default=True,
            help="The folder for the results.",
        ),
        click.option(
            "--encoder",
            "encoders",
            multiple=True,
            metavar="SPEC",
            help="An image-text encoder to measure. Repeat it to compare several.",
        ),
        click.option(
            "--judge",
            "judges",
            multiple=True,
            metavar="SPEC|none",
            help="A chat model to measure. Repeat it to compare several.",
        ),
        click.option(
            "--images",
            type=click.Path(exists=True, file_okay=False, path_type=Path),
            help="The folder that holds the images.",
        ),
        click.option("--limit", type=POSITIVE, metavar="N", help=limit),
        click.option(
            "--seed", default=0, show_default=True, help="Sets what is drawn and sampled."
        ),
        hosted_options,
    )


def mode_option(modes: Sequence[str]) -> Decorator:
    return click.option(
        "--mode",
        "modes",
        type=click.Choice([*modes, "all"], case_sensitive=False),
        multiple=True,
        default=modes[:1],
        show_default=True,
        callback=lambda _, __, chosen: [mode for mode in modes if {mode, "all"} & set(chosen)],
        help="How to prompt. Repeat it to compare several.",
    )


def load_models(
    encoders: Sequence[str],
    judges: Sequence[str],
    cache: Cache,
    hosted: Hosted,
    default_encoder: bool = False,
) -> Models:
    """With no model named, the audit's default judge is measured, and its encoder if wanted."""
    from capcheck.benchmarks.runner.asking import Models
    from capcheck.models.specs import DEFAULT_ENCODER, DEFAULT_JUDGE

    named = [spec for spec in judges if spec != "none"]
    if not encoders and not named:
        encoders = [DEFAULT_ENCODER] if default_encoder or judges else []
        named = [] if judges else [DEFAULT_JUDGE]
    return Models.load(encoders, named, cache, hosted)


def finish(results: Results, out: Path) -> None:
    from capcheck.core.errors import CapcheckError
    from capcheck.core.text import printable
    from capcheck.reports.tables import print_tables

    results.save(out)
    print_tables(results.tables())
    for line in [*results.all_notes(), f"Results: {out / 'results.html'}"]:
        click.echo(printable(line))
    if not results.answered:
        raise CapcheckError(
            f"No model answered any question. {out / 'records.jsonl'} gives the reason for each."
        )
