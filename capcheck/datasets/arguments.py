"""DATA arguments: paths, URLs, globs and brace ranges."""

import glob
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from braceexpand import braceexpand

from capcheck.core.errors import CapcheckError
from capcheck.datasets import storage
from capcheck.datasets.names import Root

# Above the shard count of any public dataset, and a guard against a digit too many.
MAX_RANGE = 1_000_000
_GLOB = re.compile(r"[*?[]")


def absolute(argument: str | os.PathLike[str]) -> str:
    text = os.fsdecode(argument).removeprefix("file://")
    if not text:
        raise CapcheckError("A path is empty. Give a file, a folder, a glob or a URL.")
    if storage.is_url(text):
        return text.rstrip("/") if storage.is_web(text) else storage.join(text, "")
    path = Path(os.path.expanduser(text))  # noqa: PTH111 (leaves an unknown ~name as it is)
    if os.path.lexists(path):
        # A file's own link is not followed: a hub's cache links each file to a nameless blob.
        return str(path.resolve() if path.is_dir() else path.parent.resolve() / path.name)
    here = glob.escape(str(Path.cwd())) if re.search(r"[*?[{]", text) else str(Path.cwd())
    return posixpath.normpath(posixpath.join(here, path))


def expand(arguments: list[str]) -> dict[str, bool]:
    """Each location once and in order, with whether it is a folder."""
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
            found[location] = kind == "directory"
    return found


def _locations(argument: str) -> Iterator[str]:
    if not storage.is_url(argument) and os.path.lexists(argument):
        yield argument
        return
    try:
        patterns = list(islice(braceexpand(argument, escape=False), MAX_RANGE + 1))
    except ValueError:  # Unbalanced braces, which are then part of the name.
        patterns = [argument]
    if len(patterns) > MAX_RANGE:
        raise CapcheckError(f"{argument} names more than {MAX_RANGE:,} files. Check the range.")
    for pattern in patterns:
        wildcard = _GLOB.search(pattern)
        if not wildcard or storage.is_web(pattern):
            yield pattern
            continue
        fixed = pattern[: wildcard.start()].count("/")
        matches = [
            match.rstrip("/")
            for match in storage.find(pattern)
            if not any(map(storage.is_litter, match.split("/")[fixed:]))
        ]
        if not matches:
            raise CapcheckError(f"Nothing matches {pattern}. Check the pattern.")
        yield from matches


def by_root(locations: dict[str, bool], images: str | None) -> dict[Root, dict[str, bool]]:
    """Group the locations by disk, bucket or server, under the folder that holds them all."""
    hosts: dict[str, dict[str, bool]] = defaultdict(dict)
    for location, is_folder in locations.items():
        hosts[storage.split_host(location)[0]][location] = is_folder
    roots = {}
    for number, (host, group) in enumerate(hosts.items(), 1):
        folders = (at if locations[at] else storage.parent(at) for at in group)
        common = posixpath.commonpath([storage.split_host(folder)[1] for folder in folders])
        label = f"{number}/" if len(hosts) > 1 else ""
        roots[Root(storage.join(host, common) if host else common, label, images)] = group
    return roots
