"""The options that choose an audit's models, shared with the benchmarks that run it."""

from collections.abc import Callable
from typing import Any

import click

from capcheck.models.specs import DEFAULT_ENCODER, DEFAULT_JUDGE

_OPTIONS = (
    click.option(
        "--encoder",
        default=DEFAULT_ENCODER,
        show_default=True,
        metavar="SPEC",
        help="A CLIP- or SigLIP-family model: hf:MODEL or hf:FOLDER.",
    ),
    click.option(
        "--judge",
        default=DEFAULT_JUDGE,
        show_default=True,
        metavar="SPEC|none",
        help="The second opinion: hf:MODEL, openai:MODEL, anthropic:MODEL or openai:MODEL@URL.",
    ),
    click.option(
        "--detector",
        type=click.Choice(["encoder", "judge", "reference"]),
        default="encoder",
        show_default=True,
        help="What scores every row.",
    ),
    click.option(
        "--seed", type=click.IntRange(min=0), default=0, help="Seed of every random draw."
    ),
)


def model_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options as keyword arguments that are named as the fields of `Settings`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
