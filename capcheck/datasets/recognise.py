"""From the files and folders that a user names to the sources in them."""

import re
from collections import defaultdict

from capcheck.core.errors import CapcheckError
from capcheck.datasets import storage
from capcheck.datasets.errors import READ_ERRORS, NotCaptions, describe_damage
from capcheck.datasets.files import is_tar, kind_by_name, open_table
from capcheck.datasets.layouts import sidecar, tar_roles, webdataset
from capcheck.datasets.layouts.members import TEXT_EXTENSIONS, choose_fields
from capcheck.datasets.layouts.pairing import Roles
from capcheck.datasets.names import Root, is_image_name, listed
from capcheck.datasets.options import ReadOptions
from capcheck.datasets.source import Source, UnreadableSource
from capcheck.datasets.survey import Survey, is_shard_record, stem_of, survey

LAYOUTS = (
    "capcheck reads tables (CSV, TSV, JSONL, JSON, parquet, Arrow), conversations, COCO, Karpathy "
    "and Label Studio files, WebDataset tars, and images with a .txt or .caption of the same name."
)
_UNLIKE = "lacks the images or captions that the other shards have"


class Recogniser:
    def __init__(self, root: Root, options: ReadOptions) -> None:
        self.root = root
        self.options = options
        self.notes: list[str] = []
        self.explained: list[str] = []
        """The files in folders that are not read, and that need no more said of them."""
        self._roles: dict[str, Roles] = {}
        self.folders: list[str] = []
        """Those of which every file is to be accounted for."""
        self._refusals: list[NotCaptions] = []

    def sources(self, locations: dict[str, bool]) -> list[Source]:
        """`locations` says of each whether it is a folder."""
        files = [location for location, is_folder in locations.items() if not is_folder]
        found, taken = self._named_images(files)
        captionless = {}
        for location, is_folder in locations.items():
            if is_folder and storage.is_zip(location):
                try:
                    found += self._in_zip(location)
                except NotCaptions as error:  # It may hold the images of a table that follows.
                    captionless[location] = error
            elif is_folder:
                self.folders.append(location)
                found += self._in_folder(location)
            elif location not in taken and not is_shard_record(location, locations):
                found.append(self._open(location))
        for location, refusal in captionless.items():
            if not _is_entered(location, found):
                raise refusal
        if not found:
            raise self._refusals[0] if self._refusals else CapcheckError(LAYOUTS)
        return found

    def _open(self, location: str) -> Source:
        try:
            if not is_tar(location):
                return open_table(location, self.root, self.options)
            folder = storage.parent(location)
            if folder not in self._roles:  # One look serves all the shards of a folder.
                name = self.root.name_of(location)
                self._roles[folder] = tar_roles.probe(location, name, self.options)
            return webdataset.WebDataset(location, self.root, self._roles[folder])
        except READ_ERRORS as error:
            return UnreadableSource(location, self.root, describe_damage("", error).strip())

    def _in_zip(self, location: str) -> list[Source]:
        try:
            storage.list_folder(location)
        except OSError as error:
            return [UnreadableSource(location, self.root, describe_damage("", error).strip())]
        found = self._in_folder(location)
        self.folders.append(location)
        return found

    def _open_each(self, locations: list[str]) -> list[Source]:
        """Files without captions are passed over, unless they are shards of ones that have them."""
        opened: dict[str, Source] = {}
        for location in locations:
            try:
                opened[location] = self._open(location)
            except NotCaptions as error:
                self._refusals.append(error)
        series = {_series(location) for location, source in opened.items() if source.layout}
        return [
            opened.get(location) or UnreadableSource(location, self.root, _UNLIKE)
            for location in locations
            if location in opened or _series(location) in series
        ]

    def _named_images(self, files: list[str]) -> tuple[list[Source], set[str]]:
        """Images given one by one, as a shell gives `photos/*`, and the files that this uses up."""
        taken = set(filter(is_image_name, files))
        by_folder = defaultdict(set)
        for file in taken:
            by_folder[storage.parent(file)].add(storage.base_name(stem_of(file)))
        found: list[Source] = []
        for folder, stems in sorted(by_folder.items()):
            groups = sidecar.group_files(storage.list_folder(folder).files)
            examples = sidecar.probe(folder, [groups[stem] for stem in sorted(stems & set(groups))])
            try:
                fields = choose_fields(folder, examples, self.options)
            except NotCaptions as error:
                self._refusals.append(error)
                self.notes.append(f"Images in {folder} are read only where a table lists them.")
                continue
            companions = {name for stem in stems for name in groups.get(stem, {}).values()}
            for file in (file for file in files if storage.parent(file) == folder):
                stem = storage.base_name(stem_of(file))
                if storage.base_name(file) in companions or kind_by_name(file) in TEXT_EXTENSIONS:
                    taken.add(file)
                    stems.add(stem)
            found.append(sidecar.Sidecars(folder, self.root, fields, self.options, stems))
        return found, taken

    def _in_folder(self, folder: str) -> list[Source]:
        self._refusals = []
        seen = survey(folder, self.options)
        images = sum(seen.image_folders.values())
        found = [*map(self._open, seen.metadata), *self._open_each(seen.tars)]
        sidecars: list[Source] = []
        # A stray logo.png with its logo.txt must not hide the table that lists the real images.
        if 2 * seen.captioned >= images:
            sidecars = self._sidecars(folder, seen)
        if not sidecars and not any(source.layout for source in found):
            tables = self._one_dataset(folder, self._open_each(seen.tables))
            if not any(source.layout for source in tables):
                sidecars = self._sidecars(folder, seen)
            found += [] if sidecars else tables
        elif not sidecars and images:
            self.notes.append(f"{images:,} images have no caption file in or above their folder.")
        if not found and not sidecars:
            found = self._in_zips([file for file in seen.unread if kind_by_name(file) == "zip"])
        if not found and not sidecars:
            raise self._nothing_found(folder, images, seen.unread)
        self._note_unread(seen, found, sidecars)
        return found + sidecars

    def _in_zips(self, zips: list[str]) -> list[Source]:
        """Only for a folder that holds nothing else, since a zip often lies beside its contents."""
        found, refusals = [], self._refusals
        for location in zips:
            try:
                found += self._in_zip(location)
            except NotCaptions as error:
                refusals.append(error)
        self._refusals = refusals
        read = [location for location in zips if _is_entered(location, found)]
        series = set(map(_series, read))
        unlike = [at for at in zips if at not in read and _series(at) in series]
        return found + [UnreadableSource(location, self.root, _UNLIKE) for location in unlike]

    def _sidecars(self, folder: str, seen: Survey) -> list[Source]:
        if not seen.captioned:
            return []
        try:
            fields = choose_fields(folder, seen.examples, self.options)
        except NotCaptions as error:
            self._refusals.append(error)
            return []
        found: list[Source] = []
        for location, images in seen.image_folders.items():
            found.append(sidecar.Sidecars(location, self.root, fields, self.options))
            found[-1].size_hint = images
        return found

    def _one_dataset(self, folder: str, tables: list[Source]) -> list[Source]:
        """Files of one layout are shards or splits. Files of several may be anything."""
        if any(source.layout and not source.gives_way for source in tables):
            tables = [source for source in tables if not source.gives_way]
        readable = [source for source in tables if source.layout]
        if len({source.layout for source in readable}) > 1:
            names = listed([f"{source.name} ({source.layout})" for source in readable])
            raise CapcheckError(
                f"{folder} holds caption files of different kinds: {names}. "
                "Give the ones to audit as DATA."
            )
        kinds = {kind_by_name(source.location) for source in readable or tables}
        if len(readable) > 1:
            names = listed([source.name for source in readable])
            self.notes.append(f"{len(readable):,} files are read as one dataset: {names}.")
        return [source for source in tables if kind_by_name(source.location) in kinds]

    def _note_unread(self, seen: Survey, found: list[Source], sidecars: list[Source]) -> None:
        read = {source.location for source in found + sidecars}
        files = seen.tars + seen.tables + seen.unread
        zips = [f for f in seen.unread if kind_by_name(f) == "zip" and _is_entered(f, found)]
        left = [
            self.root.name_of(file)
            for file in files
            if file not in read
            and file not in zips
            and not (storage.parent(file) in read and file.endswith(".txt"))
        ]
        self.explained += [*left, *map(self.root.name_of, seen.records + zips)]
        if left:
            self.notes.append(f"Not read: {listed(left)}. To audit one of them, give it as DATA.")

    def _nothing_found(self, folder: str, images: int, unread: list[str]) -> NotCaptions:
        found = f"{images:,} images but no captions" if images else "no images and no captions"
        reasons = sorted(dict.fromkeys(map(str, self._refusals)), key=lambda r: "-column" not in r)
        if any("-column" in reason or "img2dataset" in reason for reason in reasons):
            reasons.sort(key=lambda reason: "img2dataset" not in reason)
            return NotCaptions(f"No usable pair in {folder}. {' '.join(reasons[:3])}")
        if packed := [storage.base_name(f) for f in unread if not f.endswith((".txt", ".zip"))]:
            reasons.insert(0, f"Unpack or convert {listed(packed, 3)}.")
        lines = [f"No usable pair in {folder}: it holds {found}.", *reasons[:2], LAYOUTS]
        return NotCaptions(" ".join(lines))


def _is_entered(archive: str, sources: list[Source]) -> bool:
    """Whether captions or images are read from a zip."""
    places = (at for source in sources for at in (source.location, *source.image_folders()))
    return any(f"{place}/".startswith(f"{archive}/") for place in places)


def _series(location: str) -> str:
    """The same for train-00.jsonl and train-01.jsonl."""
    return f"{storage.parent(location)}/{re.sub('[0-9]+', '0', storage.base_name(location))}"
