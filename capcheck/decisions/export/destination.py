"""Where results may be written, and an export's folder, which appears whole or not at all."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl
from filelock import FileLock, Timeout

from capcheck.core.errors import CapcheckError
from capcheck.core.files import PARTIAL_SUFFIX
from capcheck.datasets import guard
from capcheck.runs.folder import Run


def check_out(out: Path, run: Run) -> None:
    if re.match(r"[a-z][a-z0-9+]+:/", out.as_posix()):
        raise CapcheckError("An export cannot be written to a URL. Give -o a local folder.")
    images = filter(None, [run.record.dataset.options.get("images")])
    guard.refuse_inside(out, [*_footprint(run, out), *images], "Give -o a folder outside it.")
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise CapcheckError(f"{out} exists, so it is left alone. Give -o a new or empty folder.")


def check_file(out: Path, run: Run) -> None:
    """For a verdict or a page. The run's own folder is free, even where it lies in the dataset."""
    places = _footprint(run, out)
    if guard.holds(run.path, out):
        places = [place for place in places if not guard.holds(place, run.path)]
    guard.refuse_inside(out, places, f"Write it elsewhere, such as in {run.path}.")


def _footprint(run: Run, out: Path) -> list[str]:
    """As much of what the run read as `out` could touch."""
    source, image = run.record.dataset, pl.col("image")
    telling = image.str.replace(r"[^/]*$", "").is_first_distinct()
    telling |= image.str.to_lowercase().str.ends_with(out.resolve().name.lower())
    on_disk = run.slices("samples", image, where=~image.str.contains(r"^$|#\d+(@\d+)?(/|$)"))
    names = (name for table in on_disk for name in table.filter(telling)["image"])
    trusted = filter(None, [run.record.settings.get("trusted")])
    images = source.options.get("images")
    return [*guard.footprint(source.data, images, source.fingerprints, list(names)), *trusted]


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
                with suppress(OSError):  # Windows keeps a file that is open.
                    lock.unlink()
    except Timeout:
        raise CapcheckError(
            f"Another export is writing to {out}. Wait for it, or give -o another folder."
        ) from None
    except OSError as error:
        raise CapcheckError(
            f"Cannot write {out}: {error.strerror or error}. "
            "Free some space or give -o a new, writable folder, then run the command again."
        ) from error
