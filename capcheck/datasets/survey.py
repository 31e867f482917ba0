"""What lies in a folder and below it, sorted by the layouts that it could belong to."""

import posixpath
from collections.abc import Container, Iterator
from dataclasses import dataclass, field

from capcheck.core.errors import CapcheckError
from capcheck.datasets import storage
from capcheck.datasets.files import kind_by_name
from capcheck.datasets.layouts import saved, sidecar
from capcheck.datasets.layouts.members import SAMPLES_PROBED, TEXT_EXTENSIONS, Example
from capcheck.datasets.layouts.table import METADATA_NAMES
from capcheck.datasets.options import ReadOptions

TABLE_KINDS = {"csv", "tsv", "jsonl", "ndjson", "json", "parquet", "arrow", "token"}
# These may hold part of the data, and no layout reads them.
UNREAD_KINDS = {"zip", "tfrecord", "7z", "rar", "zst", "xz", "bz2", "xlsx", "lemmas"}
# Past this many, text files are the labels or captions of single images, and not tables.
TEXT_FILES_TRIED = 50
FOLDERS_PROBED = 4


@dataclass
class Survey:
    metadata: list[str] = field(default_factory=list)
    tars: list[str] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    records: list[str] = field(default_factory=list)
    """Files that only describe the shards beside them."""
    image_folders: dict[str, int] = field(default_factory=dict)
    """Those that no metadata file covers, with the number of images in each."""
    captioned: int = 0
    """How many of those images have a file beside them that could hold a caption."""
    examples: list[Example] = field(default_factory=list)


def listings(folder: str) -> Iterator[storage.Listing]:
    """A folder and those below it, but for runs that are kept beside their data."""
    for listing in storage.walk(folder):
        if "audit.json" in listing.files and listing.location != folder:
            listing.folders.clear()
        else:
            yield listing


def survey(folder: str, options: ReadOptions) -> Survey:
    found = Survey()
    covered: tuple[str, ...] = ()
    texts: list[str] = []
    for listing in listings(folder):
        here = listing.location
        if metadata := _metadata(listing):
            found.metadata.append(metadata)
            covered += (here + "/",)
        groups = list(sidecar.group_files(listing.files).values())
        if not f"{here}/".startswith(covered):
            _note_images(found, here, groups, options, is_top=here == folder)
        names = [name for g in groups if not sidecar.images_in(g) for name in g.values()]
        siblings = {storage.join(here, name) for name in names + listing.folders}
        shards = saved.shards(listing)
        found.tables += [storage.join(here, name) for name in shards or ()]
        for name, file in ((name, storage.join(here, name)) for name in names):
            # Beside its shards, a saved dataset has their description, and perhaps caches.
            is_saved = shards is not None and name.endswith((".arrow", *saved.FILES))
            if is_saved or name == saved.SPLITS or is_shard_record(file, siblings):
                found.records.append(file)
            elif file != metadata:
                # Flickr8k comes with a second token file, whose words are cut to their stems.
                kind = "lemmas" if file.endswith(".lemma.token.txt") else kind_by_name(file)
                found.tars += [file] * (kind == "tar")
                found.tables += [file] * (kind in TABLE_KINDS)
                found.unread += [file] * (kind in UNREAD_KINDS)
                texts += [file] * (kind == "txt")
    texts.sort(key=lambda file: file.count("/"))
    found.tables = sorted(found.tables + texts[:TEXT_FILES_TRIED])
    found.unread += texts[TEXT_FILES_TRIED:]
    return found


def stem_of(location: str) -> str:
    return posixpath.splitext(location)[0]


def is_shard_record(location: str, siblings: Container[str]) -> bool:
    """img2dataset leaves 00000.parquet and 00000_stats.json beside 00000.tar or 00000/."""
    if location.endswith("_stats.json"):
        shard = location.removesuffix("_stats.json")
        return any(shard + suffix in siblings for suffix in ("", ".tar", ".parquet"))
    if not location.endswith(".parquet"):
        return False
    shard = stem_of(location)
    return f"{shard}.tar" in siblings or (shard in siblings and storage.base_name(shard).isdigit())


def _metadata(listing: storage.Listing) -> str | None:
    names = [name for name in METADATA_NAMES if name in listing.files]
    if len(names) > 1:
        raise CapcheckError(
            f"{listing.location} has both {' and '.join(names)}. Give one of them as DATA."
        )
    return storage.join(listing.location, names[0]) if names else None


def _note_images(
    found: Survey, folder: str, groups: list[sidecar.Group], options: ReadOptions, is_top: bool
) -> None:
    wanted = {
        *TEXT_EXTENSIONS,
        "json",
        *(name.lstrip(".").lower() for name in options.caption_columns),
    }
    pictured = [group for group in groups if sidecar.images_in(group)]
    captioned = [group for group in pictured if wanted & group.keys()]
    # Below the top, a folder of text files alone is taken to have lost its images.
    if pictured or (not is_top and any(group.keys() & set(TEXT_EXTENSIONS) for group in groups)):
        found.image_folders[folder] = len(pictured)
    found.captioned += len(captioned)
    if len(found.examples) < FOLDERS_PROBED * SAMPLES_PROBED:
        found.examples += sidecar.probe(folder, captioned)
