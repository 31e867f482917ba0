"""The options that choose an audit's models, shared with the benchmarks that run it."""

from typing import Any

import click

from capcheck.cli.options import COUNT, together
from capcheck.models.specs import DEFAULT_ENCODER, DEFAULT_JUDGE

encoder_option = click.option(
    "--encoder",
    default=DEFAULT_ENCODER,
    show_default=True,
    metavar="SPEC",
    help="A CLIP- or SigLIP-family model: hf:MODEL, hf:FOLDER or open_clip:MODEL.",
)
judge_option = click.option(
    "--judge",
    default=DEFAULT_JUDGE,
    show_default=True,
    metavar="SPEC|none",
    help="The second opinion: hf:MODEL, openai:MODEL, anthropic:MODEL or openai:MODEL@URL.",
)
seed_option = click.option(
    "--seed", type=click.IntRange(min=0), default=0, help="Seed of every random draw."
)

# A command gets them as keyword arguments that are named as the fields of `Settings`.
model_options = together(
    encoder_option,
    judge_option,
    click.option(
        "--detector",
        metavar="NAME",
        default="encoder",
        show_default=True,
        help="What scores every row: encoder, judge or reference.",
    ),
    click.option("--profile", metavar="FILE", help="A profile from `capcheck calibrate`."),
    seed_option,
)


def _row_budget(context: click.Context, option: click.Parameter, value: Any) -> object:
    return value if value in (None, "all") else COUNT.convert(value, option, context)


row_budget_option = click.option(
    "--row-budget",
    callback=_row_budget,
    metavar="N|all",
    help="Ask the judge about N more claims, or about every open one.",
)
