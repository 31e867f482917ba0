"""What can be wrong with a whole file. Whether that ends the run depends on the other files."""

import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from capcheck.core.errors import CapcheckError


class Damaged(Exception):
    """The rest of a file cannot be read. The message continues the file's name."""


class NotCaptions(CapcheckError):
    """A file that holds no pairs: an error if it was named, a note if it only lay in a folder."""


READ_ERRORS = (Damaged, OSError, EOFError, UnicodeError, zlib.error)


def until_damage(rows: Iterator[Any]) -> Iterator[Any]:
    """For copying: the audit has already told of the damage."""
    with suppress(*READ_ERRORS):
        yield from rows


def describe_damage(name: str, error: Exception) -> str:
    if isinstance(error, Damaged):
        return f"{name} {error}"
    if isinstance(error, EOFError):
        return f"{name} is cut short"
    return f"{name} cannot be read to its end: {getattr(error, 'strerror', None) or error}"
