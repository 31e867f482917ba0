"""From the files and folders that a user names to the sources in them."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from capcheck.core.errors import CapcheckError
from capcheck.datasets import storage
from capcheck.datasets.errors import READ_ERRORS, NotCaptions, describe_damage
from capcheck.datasets.files import is_tar, kind_by_name, open_table
from capcheck.datasets.layouts import sidecar, webdataset
from capcheck.datasets.layouts.members import (
    SAMPLES_PROBED,
    TEXT_EXTENSIONS,
    Example,
    choose_fields,
)
from capcheck.datasets.layouts.table import METADATA_NAMES
from capcheck.datasets.names import Root, is_image_name, listed
from capcheck.datasets.options import ReadOptions
from capcheck.datasets.source import Source, UnreadableSource

TABLE_KINDS = {"csv", "tsv", "jsonl", "ndjson", "json", "parquet", "txt", "token"}
# Archives in a folder that may hold part of the data, and that no layout reads.
UNREAD_KINDS = {"zip", "arrow", "tfrecord", "7z", "rar", "zst", "xz", "bz2", "xlsx"}
# Past this many, loose text and JSON files are labels or captions of single images, not tables.
LOOSE_FILES_TRIED = 200
LAYOUTS = (
    "capcheck reads tables (CSV, TSV, JSONL, JSON, parquet), COCO, Karpathy and LLaVA files, "
    "WebDataset tars, and images with a .txt or .caption of the same name."
)


@dataclass
class _Survey:
    """What lies in a folder and below it."""

    metadata: list[str] = field(default_factory=list)
    tars: list[str] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    image_folders: dict[str, int] = field(default_factory=dict)
    """With the number of images in each. Folders of captions that lost theirs count 0."""
    captioned: int = 0
    examples: list[Example] = field(default_factory=list)


class Recogniser:
    def __init__(self, root: Root, options: ReadOptions) -> None:
        self.root = root
        self.options = options
        self.notes: list[str] = []
        self._roles: dict[str, webdataset.Roles] = {}

    def sources(self, locations: list[str], folders: set[str]) -> list[Source]:
        """`folders` says which of the locations are folders."""
        files = [location for location in locations if location not in folders]
        pictured = {_stem(file) for file in files if is_image_name(file)}
        found = self._named_images(pictured)
        beside = {
            _stem(file) for file in locations if file in folders or kind_by_name(file) == "tar"
        }
        beside |= {_stem(file) for file in files if kind_by_name(file) == "parquet"}
        for location in locations:
            if location in folders:
                found += self._in_folder(location)
            elif _stem(location) not in pictured and not _is_shard_record(
                location, locations, beside
            ):
                found.append(self._open(location))
        return found

    def _open(self, location: str) -> Source:
        try:
            if not is_tar(location):
                return open_table(location, self.root, self.options)
            folder = storage.parent(location)
            if folder not in self._roles:  # One look serves all the shards of a folder.
                name = self.root.name_of(location)
                self._roles[folder] = webdataset.probe(location, name, self.options)
            return webdataset.WebDataset(location, self.root, self._roles[folder])
        except READ_ERRORS as error:
            return UnreadableSource(location, self.root, describe_damage("", error).strip())

    def _named_images(self, stems: set[str]) -> list[Source]:
        """Images given one by one, as a shell gives `photos/*`."""
        by_folder = defaultdict(set)
        for stem in stems:
            by_folder[storage.parent(stem)].add(storage.base_name(stem))
        found: list[Source] = []
        for folder, names in sorted(by_folder.items()):
            groups = sidecar.group_files(storage.list_folder(folder).files)
            examples = sidecar.probe(folder, [groups[name] for name in sorted(names & set(groups))])
            fields = choose_fields(folder, examples, self.options)
            chosen = self.options.caption_column is not None
            found.append(sidecar.Sidecars(folder, self.root, fields, chosen, names))
        return found

    def _in_folder(self, folder: str) -> list[Source]:
        survey = self._survey(folder)
        refusals: list[NotCaptions] = []
        described = [self._open(location) for location in survey.metadata]
        shards = self._try_each(survey.tars, refusals)
        tables = self._try_each(survey.tables, refusals)
        images = sum(survey.image_folders.values())
        sidecars = []
        # A stray logo.png with its logo.txt must not hide the table that lists the real images.
        if survey.captioned and (2 * survey.captioned >= images or not tables):
            sidecars = self._attempt(lambda: self._sidecars(folder, survey), refusals)
        found = described + shards + sidecars
        if not any(source.layout for source in found):
            found, tables = found + self._one_dataset(folder, tables), []
        elif not sidecars and not described and images:
            self.notes.append(f"{images:,} loose images have no captions and are not read.")
        if not found:
            raise _nothing_found(folder, images, refusals, survey.unread)
        read = {source.location for source in found}
        left = [file for file in survey.tars + survey.tables + survey.unread if file not in read]
        if sidecars:
            left = [file for file in left if kind_by_name(file) not in TEXT_EXTENSIONS]
        if left:
            names = listed([self.root.name_of(file) for file in left])
            self.notes.append(f"These files are not read: {names}. To audit one, give it as DATA.")
        return found

    def _try_each(self, locations: list[str], refusals: list[NotCaptions]) -> list[Source]:
        return [s for at in locations for s in self._attempt(lambda: [self._open(at)], refusals)]  # noqa: B023

    @staticmethod
    def _attempt(open_: Callable[[], list[Source]], refusals: list[NotCaptions]) -> list[Source]:
        try:
            return open_()
        except NotCaptions as error:
            refusals.append(error)
            return []

    def _sidecars(self, folder: str, survey: _Survey) -> list[Source]:
        fields = choose_fields(folder, survey.examples, self.options)
        chosen = self.options.caption_column is not None
        found: list[Source] = []
        for location, images in survey.image_folders.items():
            found.append(sidecar.Sidecars(location, self.root, fields, chosen))
            found[-1].size_hint = images
        return found

    def _one_dataset(self, folder: str, tables: list[Source]) -> list[Source]:
        """Files of one kind are shards or splits. Files of several kinds may be anything."""
        kinds = {kind_by_name(source.location) for source in tables if source.layout}
        if len({source.layout for source in tables if source.layout}) > 1:
            names = [f"{source.name} ({source.layout})" for source in tables if source.layout]
            raise CapcheckError(
                f"{folder} holds caption files of different kinds: {listed(names)}. "
                "Give the ones to audit as DATA."
            )
        tables = [
            source for source in tables if not kinds or kind_by_name(source.location) in kinds
        ]
        if len(tables) > 1:
            self.notes.append(
                f"{len(tables):,} files are read: {listed([s.name for s in tables])}."
            )
        return tables

    def _survey(self, folder: str) -> _Survey:
        survey = _Survey()
        described: list[str] = []
        loose: list[str] = []
        for listing in storage.walk(folder):
            here = listing.location
            if "audit.json" in listing.files and here != folder:  # A run kept beside its data.
                listing.folders.clear()
                continue
            if metadata := self._metadata(listing):
                survey.metadata.append(metadata)
                described.append(here + "/")
            groups = sidecar.group_files(listing.files)
            if not any(f"{here}/".startswith(prefix) for prefix in described):
                self._note_images(survey, here, list(groups.values()))
            names = [n for g in groups.values() if not sidecar.images_in(g) for n in g.values()]
            files = [storage.join(here, name) for name in names]
            stems = {_stem(file) for file in files if kind_by_name(file) in ("tar", "parquet")}
            siblings = {*files, *(storage.join(here, name) for name in listing.folders)}
            for file in files:
                kind = kind_by_name(file)
                if file == metadata or _is_shard_record(file, siblings, stems):
                    continue
                if kind == "tar":
                    survey.tars.append(file)
                elif kind in UNREAD_KINDS:
                    survey.unread.append(file)
                elif kind in TABLE_KINDS:
                    (loose if kind in ("txt", "json") else survey.tables).append(file)
        loose.sort(key=lambda file: file.count("/"))
        survey.tables = sorted(survey.tables + loose[:LOOSE_FILES_TRIED])
        survey.unread += loose[LOOSE_FILES_TRIED:]
        return survey

    def _metadata(self, listing: storage.Listing) -> str | None:
        names = [name for name in METADATA_NAMES if name in listing.files]
        if len(names) > 1:
            raise CapcheckError(
                f"{listing.location} has both {' and '.join(names)}. Give one of them as DATA."
            )
        return storage.join(listing.location, names[0]) if names else None

    def _note_images(self, survey: _Survey, folder: str, groups: list[sidecar.Group]) -> None:
        wanted = {*TEXT_EXTENSIONS, "json", (self.options.caption_column or "").lstrip(".").lower()}
        pictured = [group for group in groups if sidecar.images_in(group)]
        captioned = [group for group in pictured if wanted & group.keys()]
        if pictured or any(group.keys() & {"txt", "caption"} for group in groups):
            survey.image_folders[folder] = len(pictured)
        survey.captioned += len(captioned)
        if len(survey.examples) < 4 * SAMPLES_PROBED:
            survey.examples += sidecar.probe(folder, captioned)


def _stem(location: str) -> str:
    return posixpath.splitext(location)[0]


def _is_shard_record(location: str, siblings: "set[str] | list[str]", stems: set[str]) -> bool:
    """img2dataset leaves 00000.parquet and 00000_stats.json beside 00000.tar or 00000/."""
    if location.endswith("_stats.json"):
        return location.removesuffix("_stats.json") in stems
    if not location.endswith(".parquet"):
        return False
    stem = _stem(location)
    return f"{stem}.tar" in siblings or (stem in siblings and storage.base_name(stem).isdigit())


def _nothing_found(
    folder: str, images: int, refusals: list[NotCaptions], unread: list[str]
) -> CapcheckError:
    if refusals:
        reasons = sorted(map(str, refusals), key=lambda reason: "-column" not in reason)
        return CapcheckError(f"No usable pair in {folder}. {' '.join(reasons[:3])}")
    found = f"{images:,} images but no captions" if images else "no images and no caption files"
    packed = f" Unpack or convert {listed(list(map(os.path.basename, unread)), 3)}." * bool(unread)
    return CapcheckError(f"No usable pair in {folder}: it holds {found}.{packed} {LAYOUTS}")
