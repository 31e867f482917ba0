"""The files around a dataset that no row accounts for."""

import posixpath
import unicodedata
from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from capcheck.core.errors import BadImage
from capcheck.core.types import Sample
from capcheck.datasets import storage
from capcheck.datasets.ledger import NO_ROW, Companion, Ignored, why_hidden
from capcheck.datasets.names import Root, escape
from capcheck.datasets.source import Content, Source
from capcheck.datasets.survey import listings

NAMES_AT_ONCE = 100_000


@dataclass
class Surroundings:
    folders: list[tuple[Root, str]] = field(default_factory=list)
    """The folders and zips that were given as DATA."""
    explained: set[str] = field(default_factory=set)
    """Files in them that are not read, and that an audit need say no more of."""

    def listings(self) -> Iterator[tuple[Root, storage.Listing]]:
        for root, folder in self.folders:
            with suppress(OSError):
                yield from ((root, listing) for listing in listings(folder))


class UsedFiles:
    """The files that rows account for. They are kept as hashes, since there can be millions."""

    def __init__(self) -> None:
        self._hashes = array("q")
        self._folders: dict[tuple[Root, str], None] = {}

    def watch(self, source: Source, contents: Iterator[Content]) -> Iterator[Content]:
        """The source's contents, of which the files are recorded in passing."""
        self._add(source.root, source.name or ".")
        for found in contents:
            if isinstance(found, Companion):
                self._add(source.root, found.name)
            elif isinstance(found, Sample) and found.image and not source.holds(found.image):
                self._add(source.root, found.image)
            yield found

    def _add(self, root: Root, name: str) -> None:
        name = posixpath.normpath(root.name_of(name) if storage.is_absolute(name) else name)
        self._hashes.append(_hash(name))
        self._folders[root, posixpath.dirname(name)] = None

    def neighbourhood(self) -> Iterator[tuple[Root, storage.Listing]]:
        """The folders of the dataset that these files lie in."""
        for root, name in self._folders:
            if not storage.is_absolute(name) and ".." not in name.split("/"):
                with suppress(OSError, ValueError, BadImage):
                    yield root, storage.list_folder(root.locate(name))

    def strays(
        self, places: Iterable[tuple[Root, storage.Listing]]
    ) -> Iterator[tuple[Root, Ignored]]:
        used = np.sort(np.append(np.array(self._hashes, np.int64), np.iinfo(np.int64).max))
        seen = set()
        for root, listing in places:
            if (prefix := root.prefix_of(listing.location)) in seen:
                continue
            seen.add(prefix)
            for start in range(0, len(listing.files), NAMES_AT_ONCE):
                names = [
                    prefix + escape(name) for name in listing.files[start : start + NAMES_AT_ONCE]
                ]
                hashes = np.array([_hash(name) for name in names], np.int64)
                for index in np.flatnonzero(used[np.searchsorted(used, hashes)] != hashes):
                    yield root, Ignored(names[index], NO_ROW)
            for name in map(escape, listing.hidden):
                yield root, Ignored(prefix + name, why_hidden(name))
            for name in map(escape, listing.unreachable):
                yield root, Ignored(prefix + name, "a member whose name is repeated or holds ..")


def _hash(name: str) -> int:
    return hash(unicodedata.normalize("NFC", name))
