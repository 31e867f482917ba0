"""Reading text, and writing files that are either whole or absent whenever the process dies."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import chardet

from capcheck.core.errors import CapcheckError

PARTIAL_SUFFIX = ".partial"
# With every code page to choose from, a short caption with one accent is often taken for another.
ENCODINGS = (
    "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32",
    "cp1252", "cp1251", "cp932", "gb18030",
)  # fmt: skip


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` when the block ends without an error."""
    scratch = path.with_name(f".{path.name}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise CapcheckError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Free some space or choose a writable folder, then run the command again."
        ) from error


def write_atomic(path: Path, content: str | bytes) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def encoding_of(data: bytes) -> str:
    """The codec for text that nobody named one for."""
    found = chardet.detect(
        data, include_encodings=ENCODINGS, no_match_encoding=None, compat_names=False
    )["encoding"]
    return found if found and found != "ascii" else "utf-8"


def read_text(path: str | os.PathLike[str], what: str) -> str:
    """A small file, as any editor saved it."""
    try:
        data = Path(path).read_bytes()
        return data.decode(encoding_of(data))
    except OSError as error:
        raise CapcheckError(f"Cannot read the {what} {path}: {error.strerror}.") from error
    except UnicodeError as error:
        raise CapcheckError(f"The {what} {path} is not UTF-8 text. Save it as UTF-8.") from error
