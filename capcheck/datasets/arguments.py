"""DATA arguments: paths, URLs, globs and brace ranges."""

import glob
import math
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from braceexpand import braceexpand

from capcheck.core.errors import CapcheckError
from capcheck.datasets import storage
from capcheck.datasets.names import Root

# Above the shard count of any public dataset, and a guard against a digit too many.
MAX_RANGE = 1_000_000
_GLOB = re.compile(r"[*?[]")
_ON_A_DRIVE = re.compile(r"[A-Za-z]:[\\/]")
_BRACES = re.compile(r"\{([^{}]*)\}")
_RANGE = re.compile(r"(-?\d{1,99})\.\.(-?\d{1,99})(?:\.\.-?(\d{1,99}))?")


def absolute(argument: str | os.PathLike[str]) -> str:
    text = local_path(os.fsdecode(argument))
    if not text:
        raise CapcheckError("A path is empty. Give a file, a folder, a glob or a URL.")
    if storage.is_url(text):
        return text.rstrip("/") if storage.is_web(text) else storage.join(text, "")
    if os.name != "nt" and _ON_A_DRIVE.match(text):  # Not to be taken for a relative path.
        return posixpath.normpath(text.replace("\\", "/"))
    path = Path(os.path.expanduser(text))  # noqa: PTH111 (leaves an unknown ~name as it is)
    if os.path.lexists(path):
        # A file's own link is not followed: a hub's cache links each file to a nameless blob.
        return (path.resolve() if path.is_dir() else path.parent.resolve() / path.name).as_posix()
    here = glob.escape(str(Path.cwd())) if re.search(r"[*?[{]", text) else Path.cwd()
    return posixpath.normpath((here / path).as_posix())


def local_path(text: str) -> str:
    """Without `file://`, which puts a slash before a drive."""
    return re.sub(r"^file://(/(?=[A-Za-z]:))?", "", text)


def expand(arguments: list[str]) -> dict[str, bool]:
    """Each location once and in order, with whether it is a folder or a zip."""
    found = {}
    for argument in arguments:
        for location in _locations(argument):
            try:
                kind = storage.details(location)[0]
            except FileNotFoundError:
                source = "" if location == argument else f" (from {argument})"
                raise CapcheckError(f"{location}{source} does not exist. Check the path.") from None
            except OSError as error:
                raise CapcheckError(
                    f"Cannot open {location}: {error.strerror or error}. "
                    "Check the path and your access to it."
                ) from error
            if kind == "other":
                raise CapcheckError(
                    f"{location} is a pipe or a device, and capcheck reads its data more than "
                    "once. Save the data to a file first."
                )
            found[location] = kind == "directory" or storage.is_zip(location)
    return found


def _locations(argument: str) -> Iterator[str]:
    if not storage.is_url(argument) and os.path.lexists(argument):
        yield argument
        return
    if _count_named(argument) > MAX_RANGE:
        raise CapcheckError(f"{argument} names more than {MAX_RANGE:,} files. Check the range.")
    try:
        patterns = list(braceexpand(argument, escape=False))
    except ValueError:  # Unbalanced braces, which are then part of the name.
        patterns = [argument]
    for pattern in patterns:
        wildcard = _GLOB.search(pattern)
        if not wildcard or storage.is_web(pattern):
            yield pattern
            continue
        fixed = pattern[: wildcard.start()].count("/")
        matches = [
            match.rstrip("/")
            for match in storage.find(pattern)
            if not any(map(storage.is_hidden, match.split("/")[fixed:]))
        ]
        if not matches:
            raise CapcheckError(f"Nothing matches {pattern}. Check the pattern.")
        yield from matches


def _count_named(argument: str) -> int:
    """How many names the braces make. The library would spell out each range to find that."""

    def product(text: str) -> int:
        return math.prod(int(count) for count in text.split("\0")[1::2])

    def counted(braces: re.Match[str]) -> str:
        if ends := _RANGE.fullmatch(braces[1]):
            count = abs(int(ends[2]) - int(ends[1])) // (int(ends[3] or 1) or 1) + 1
        elif re.fullmatch(r"[A-Za-z]\.\.[A-Za-z](\.\.-?\d+)?", braces[1]):
            count = abs(ord(braces[1][3]) - ord(braces[1][0])) + 1
        else:
            count = sum(map(product, braces[1].split(",")))
        return f"\0{min(count, MAX_RANGE + 1)}\0"

    text = argument.replace("\0", "")
    while _BRACES.search(text):
        text = _BRACES.sub(counted, text)
    return product(text)


def by_root(locations: dict[str, bool], images: str | None) -> dict[Root, dict[str, bool]]:
    """Group the locations by disk, bucket or server, under the folder that holds them all."""
    hosts: dict[str, dict[str, bool]] = defaultdict(dict)
    for location, is_folder in locations.items():
        hosts[storage.split_host(location)[0]][location] = is_folder
    roots = {}
    for number, (host, group) in enumerate(hosts.items(), 1):
        # A zip keeps its name, in ids and in a copy.
        folders = (
            at if group[at] and not storage.is_zip(at) else storage.parent(at) for at in group
        )
        common = posixpath.commonpath([storage.split_host(folder)[1] for folder in folders])
        label = f"{number}/" if len(hosts) > 1 else ""
        location = storage.join(host, common) if storage.is_url(host) else host + common
        roots[Root(location, label, images)] = group
    return roots
