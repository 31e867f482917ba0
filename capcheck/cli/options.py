"""The types of value that several commands take, and a way to share a set of options."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

COUNT = click.IntRange(min=0)
POSITIVE = click.IntRange(min=1)
FILE = click.Path(dir_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def together(*options: Decorator) -> Decorator:
    """One decorator that adds all of these options. `--help` lists them in this order."""

    def add(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return add


def results_option(default: str) -> Decorator:
    """Where a benchmark writes."""
    return click.option(
        "-o",
        "--out",
        type=click.Path(file_okay=False, path_type=Path),
        default=default,
        show_default=True,
        help="Folder for the results.",
    )
