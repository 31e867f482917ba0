"""Files that are either whole or absent, whenever the process dies."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from capcheck.core.errors import CapcheckError

PARTIAL_SUFFIX = ".partial"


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


def read_text(path: str | os.PathLike[str], what: str) -> str:
    """A small file that a person may have saved on Windows."""
    try:
        data = Path(path).read_bytes()
        return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except OSError as error:
        raise CapcheckError(f"Cannot read the {what} {path}: {error.strerror}.") from error
    except UnicodeError as error:
        raise CapcheckError(f"The {what} {path} is not UTF-8 text. Save it as UTF-8.") from error
