"""`capcheck bench`, with one module for each benchmark."""

import sys

import click

from capcheck.cli.discovery import add_commands


@click.group("bench")
def command() -> None:
    """Measure the audit, its detectors and its judges."""


add_commands(command, sys.modules[__name__])
