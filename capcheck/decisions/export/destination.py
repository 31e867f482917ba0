"""An export's folder, which appears whole or not at all."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path

from filelock import FileLock, Timeout

from capcheck.core.errors import CapcheckError
from capcheck.core.files import PARTIAL_SUFFIX
from capcheck.runs.record import DatasetRecord


def check_out(out: Path, source: DatasetRecord) -> None:
    if re.match(r"[a-z][a-z0-9+]+:/", out.as_posix()):
        raise CapcheckError("An export cannot be written to a URL. Give -o a local folder.")
    for place in filter(None, [*source.data, source.options.get("images")]):
        if _lies_in(out.resolve(), Path(place)):
            raise CapcheckError(
                f"{out} lies inside the source {place}, which capcheck never changes. "
                "Give -o a folder outside it."
            )
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise CapcheckError(f"{out} exists, so it is left alone. Give -o a new or empty folder.")


def _lies_in(out: Path, place: Path) -> bool:
    if place.exists():
        return out.is_relative_to(place.resolve())
    # A glob takes in the folders that it matches, and those that it looks into.
    globs = [str(part) for part in (place, place.parent) if re.search(r"[*?[]", part.name)]
    return any(fnmatch(str(folder), glob) for folder in (out, *out.parents) for glob in globs)


@contextmanager
def appearing(out: Path) -> Iterator[Path]:
    """Yield a scratch folder that becomes `out` when the block ends without an error."""
    target = out.resolve()
    # A fixed name, so that a rerun clears what a killed export left.
    scratch = target.with_name(f".{target.name}{PARTIAL_SUFFIX}")
    lock = target.with_name(f".{target.name}.lock")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(lock, blocking=False):
            try:
                shutil.rmtree(scratch, ignore_errors=True)
                scratch.mkdir()
                yield scratch
                if target.exists():
                    target.rmdir()
                scratch.rename(target)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
                lock.unlink(missing_ok=True)
    except Timeout:
        raise CapcheckError(
            f"Another export is writing to {out}. Wait for it, or give -o another folder."
        ) from None
    except OSError as error:
        raise CapcheckError(
            f"Cannot write {out}: {error.strerror or error}. "
            "Free some space or give -o a new, writable folder, then run the command again."
        ) from error
