"""The one check that keeps every command from writing over a user's dataset, or into it."""

import os
import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from capcheck.core.errors import BadImage, CapcheckError
from capcheck.datasets import arguments, storage
from capcheck.datasets.names import root_of


def footprint(
    data: list[str], images: str | None, sources: Iterable[str], image_names: Iterable[str]
) -> list[str]:
    """The local files, folders and globs that are a dataset's.

    A table's own folder is not one of them, since that is often where people work. For each folder
    of images, `image_names` needs only one.
    """
    if not data or any(map(storage.is_url, data)):  # To learn more would take the network.
        return [place for place in (*data, images) if place and not storage.is_url(place)]
    try:
        roots = list(arguments.by_root(arguments.expand(data), images))
    except (CapcheckError, OSError):  # It has moved, or part of it has.
        return [*data, *filter(None, [images])]

    def located(names: Iterable[str]) -> set[str]:
        found = set()
        for name in names:
            with suppress(BadImage):
                found.add(posixpath.normpath(root_of(name, roots).locate(name)))
        return found

    own, files = located(sources), located(image_names)
    homes = set(map(storage.parent, own))
    folders = {*map(storage.parent, files), *filter(None, [images])}
    for home in homes:  # images/, where the rows name images/a/ and images/b/
        if below := [folder for folder in folders if folder.startswith(f"{home}/")]:
            folders.add(posixpath.commonpath(below))
    apart = [at for at in folders if not any(Path(home).is_relative_to(at) for home in homes)]
    zips = {match[0] for file in files if (match := re.match(r"(?is).+?\.zip(?=/)", file))}
    return [*data, *sorted(own | files | zips), *sorted(apart)]


def refuse_inside(out: Path, places: Iterable[str], fix: str) -> None:
    """Refuse to write to `out` if it is one of `places` or lies in one, by any link or spelling."""
    target = out.resolve()
    around = {_identity(folder) for folder in (target, *target.parents)} - {None}
    for place in places:
        if _identity(place) in around or _matches(target, Path(place)):
            is_itself = _identity(place) == _identity(target) is not None
            where = "is part of the source" if is_itself else f"lies inside the source {place}"
            raise CapcheckError(f"{out} {where}, which capcheck never changes. {fix}")


def holds(place: str | Path, path: str | Path) -> bool:
    return Path(path).resolve().is_relative_to(Path(place).resolve())


def _identity(path: str | Path) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        status = Path(path).stat()
        return status.st_dev, status.st_ino
    return None


def _matches(target: Path, place: Path) -> bool:
    """A glob takes in what it matches, and the folders that it looks into."""
    globs = [str(part) for part in (place, place.parent) if re.search(r"[*?[]", part.name)]
    if not globs or os.path.lexists(place) or os.path.lexists(globs[0]):
        return False
    return any(fnmatch(str(path), glob) for path in (target, *target.parents) for glob in globs)
