"""Find the folder that a file's image paths start from."""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from capcheck.core.errors import CapcheckError
from capcheck.datasets import storage
from capcheck.datasets.names import extension, listed

PATHS_TRIED = 16
# For a caption file of which only some images were downloaded.
PATHS_TRIED_AT_LAST = 20_000
FOLDERS_TRIED = 64
_IMAGE_FOLDER = re.compile(
    r"(\w+[_-])?(images?|imgs?|photos?)(_\d+)?|(train|val|test)(\d{4})?|flicke?r\d+k\w*|(ms)?coco",
    re.IGNORECASE,
)
_CAPTION_FOLDER = re.compile(
    r"(\w+[_-])?(annotations?|anns?|captions?|texts?|labels?|metadata|results?|splits?)",
    re.IGNORECASE,
)


def subfolders(folder: str) -> list[str]:
    try:
        names = storage.list_folder(folder).folders
    except OSError:
        return []
    names.sort(key=lambda name: not _is_for_images(name))
    return [storage.join(folder, name) for name in names[:FOLDERS_TRIED]]


def nearby(folder: str, widely: bool) -> Iterator[list[str]]:
    """Groups of folders to look in, the nearest first.

    A neighbour can be another dataset with the same file names, and pairing with its images would
    make every caption false. So only a neighbour that is named like part of this one is tried.
    """
    yield [folder]
    inside = subfolders(folder)
    yield [child for child in inside if widely or _is_for_images(child)]
    above = storage.parent(folder)
    if widely:
        yield [inner for child in inside for inner in subfolders(child)][:FOLDERS_TRIED]
        is_part = _CAPTION_FOLDER.fullmatch(storage.base_name(folder))
        beside = [other for other in subfolders(above) if is_part or _is_for_images(other)]
        yield [above, *beside]
        yield [inner for other in beside if _is_for_images(other) for inner in subfolders(other)]
    # Last, since a zip often lies beside the folder that came out of it.
    zips = _image_zips(folder) + (_image_zips(above) if widely else [])
    yield zips
    yield [inner for archive in zips for inner in subfolders(archive)]


def _image_zips(folder: str) -> list[str]:
    try:
        names = storage.list_folder(folder).files
    except OSError:
        return []
    zips = [name for name in names if extension(name) == "zip" and _is_for_images(name[:-4])]
    return [storage.join(folder, name) for name in zips[:FOLDERS_TRIED]]


def count_found(folder: str, paths: Iterable[str]) -> int:
    places = (path if storage.is_absolute(path) else storage.join(folder, path) for path in paths)
    return sum(storage.kind_of(place) == "file" for place in places)


def find_folder(
    file: str,
    groups: Iterable[list[str]],
    paths: Iterator[str],
    count: Callable[[str, list[str]], int] = count_found,
) -> str | None:
    """The nearest folder that has some of the `paths` which `file` lists."""
    first = list(islice(paths, PATHS_TRIED))
    later: list[str] = []
    for group in groups:
        counts = {folder: count(folder, first) for folder in group}
        if not any(counts.values()):
            later = later or list(islice(paths, PATHS_TRIED_AT_LAST))
            counts = {folder: _count_listed(folder, later) for folder in group if later}
        if found := best_folder(file, counts):
            return found
    return None


def best_folder(file: str, counts: dict[str, int]) -> str | None:
    """Of the folders that have images, the one that the file is named after, or the only one."""
    found = [folder for folder, count in counts.items() if count]
    name = storage.base_name(file)
    named = [folder for folder in found if storage.base_name(folder).removesuffix(".zip") in name]
    fullest = [folder for folder in found if counts[folder] == max(counts.values())]
    for folders in (named, fullest):
        if len(folders) == 1:
            return folders[0]
    if not found:
        return None
    raise CapcheckError(
        f"The images that {file} names are in more than one folder: "
        f"{listed([storage.base_name(folder) for folder in fullest])}. Choose one, as in "
        f"--images {shlex.quote(fullest[0])}"
    )


def _is_for_images(folder: str) -> bool:
    return bool(_IMAGE_FOLDER.fullmatch(storage.base_name(folder)))


def _count_listed(folder: str, paths: list[str]) -> int:
    """Like `count_found`, for many paths of which few are there."""
    try:
        listing = storage.list_folder(folder)
    except OSError:
        return 0
    below = set() if storage.is_url(folder) else {*listing.folders, "", ".", ".."}
    nested = [path for path in paths if "/" in path and path.partition("/")[0] in below]
    return len(set(listing.files).intersection(paths)) + count_found(folder, nested)
