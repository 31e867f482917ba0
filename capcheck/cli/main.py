"""The `capcheck` command: finds its subcommands, and turns errors into exit status 2."""

import io
import os
import sys
from typing import Any

import click

import capcheck.cli
from capcheck.cli.discovery import add_commands
from capcheck.core.errors import CapcheckError
from capcheck.core.progress import showing_progress
from capcheck.core.text import printable


class Failure(click.ClickException):
    exit_code = 2


class Root(click.Group):
    """Exit status 1 means a failed gate, so no error may end with it."""

    def main(self, *arguments: Any, **options: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            # Finished work must not end in an error because the terminal lacks a character.
            sys.stdout.reconfigure(errors="backslashreplace")
        return super().main(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with showing_progress():
                return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except (KeyboardInterrupt, click.Abort):
            raise Failure("Interrupted. Run the same command again to carry on.") from None
        except Exception as error:
            if os.environ.get("CAPCHECK_DEBUG"):
                raise
            # Indented, a line break in a file's name cannot start what looks like other output.
            raise Failure("\n  ".join(printable(_explain(error)).splitlines())) from error


def _explain(error: Exception) -> str:
    if isinstance(error, CapcheckError | OSError):
        return str(error)
    return (
        f"Unexpected {type(error).__name__}: {error}. This is a bug in capcheck; "
        "set CAPCHECK_DEBUG=1 to get a traceback for your report."
    )


@click.group("capcheck", cls=Root, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="capcheck")
def main() -> None:
    """Audit image-caption datasets for false words and systematic errors.

    Exit status: 0 done or gate passed, 1 gate failed, 2 error, 3 gate inconclusive.
    """


add_commands(main, capcheck.cli)
