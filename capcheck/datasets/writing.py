"""Write a copy of a dataset's kept rows, and account for what it lacks besides the others."""

import re
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path

from capcheck.core.errors import CapcheckError
from capcheck.datasets import storage, zips
from capcheck.datasets.copying import Copy
from capcheck.datasets.errors import until_damage
from capcheck.datasets.layouts import saved
from capcheck.datasets.ledger import NO_ROW, Ignored, is_worth_telling
from capcheck.datasets.names import Root, escape, root_of, unescape
from capcheck.datasets.source import Source
from capcheck.datasets.strays import Surroundings, UsedFiles

_LICENCE = re.compile(r"(licen[cs]e|copying|notice)([-_.][\w.-]*)?", re.IGNORECASE)


def write_copy(
    sources: list[Source],
    around: Surroundings,
    out: Path,
    keep: Mapping[str, str | None],
    gather: bool,
    texts_only: bool,
) -> list[Ignored]:
    copy = Copy(out, keep, [source.name for source in sources], gather)
    copy.texts_only = texts_only
    try:
        out.mkdir(parents=True, exist_ok=True)
        for source in sources:
            copy.last_taken = None
            source.write(copy)
            if keep and copy.last_taken is None:  # Other libraries stumble on an empty shard.
                copy.discard(source.name)
        saved.describe(copy, sources)
        left_out = [] if texts_only else list(_rest(copy, sources, around))
        _pack_zips(out, list(dict.fromkeys(source.root for source in sources)))
    except OSError as error:
        raise CapcheckError(
            f"Cannot write the copy in {out}: {error}. "
            "Free some space or choose a writable folder, then run the command again."
        ) from error
    if lost := len(keep) - len(copy.taken):
        first = next(key for key in keep if key not in copy.taken)
        raise CapcheckError(
            f"{lost:,} of the rows to keep are not in the dataset, such as {first}. "
            "It has changed or cannot be read, so audit it again."
        )
    return left_out


def _rest(copy: Copy, sources: list[Source], around: Surroundings) -> Iterator[Ignored]:
    """Copy the licence, and give whatever else is part of no row."""
    used = UsedFiles()
    for source in sources:
        for found in until_damage(used.watch(source, source.contents_outside())):
            if isinstance(found, Ignored) and is_worth_telling(found):
                yield found
    for root, stray in used.strays(chain(around.listings(), used.neighbourhood())):
        if not is_worth_telling(stray) or (copy.out / unescape(stray.name)).exists():
            continue
        location = root.locate(stray.name)
        is_licence = stray.reason == NO_ROW and _LICENCE.fullmatch(storage.base_name(location))
        if is_licence and storage.kind_of(location) == "file":
            copy.add_file(stray.name, location)
        else:
            yield stray
    yield from dict.fromkeys(copy.left_out)


def _pack_zips(out: Path, roots: list[Root]) -> None:
    """What was read from a zip was written to a folder of its name. The innermost go first."""
    for folder in sorted(filter(Path.is_dir, out.rglob("*.[zZ][iI][pP]")), reverse=True):
        name = escape(folder.relative_to(out).as_posix())
        if storage.is_zip(root_of(name, roots).locate(name)):
            zips.pack(folder)
