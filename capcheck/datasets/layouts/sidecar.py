"""A folder of images, each with a caption file of the same name: kohya, img2dataset's `files`."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

from capcheck.core.errors import BadImage
from capcheck.datasets import storage
from capcheck.datasets.copying import Copy
from capcheck.datasets.formats.text import TOO_LONG
from capcheck.datasets.images import has_image_header
from capcheck.datasets.labelling import with_cells
from capcheck.datasets.layouts.members import (
    PROBED_FILE_BYTES,
    SAMPLES_PROBED,
    TEXT_EXTENSIONS,
    Example,
    Fields,
    Files,
    edited_files,
)
from capcheck.datasets.ledger import ABOUT_THE_DATASET, Companion, Ignored, Remark
from capcheck.datasets.limits import MAX_IMAGE_BYTES, MAX_ROW_CHARACTERS
from capcheck.datasets.names import Root, escape, extension, is_image_name
from capcheck.datasets.options import ReadOptions
from capcheck.datasets.source import Content, Source, Unusable, make_sample, unusable_sample

# OneTrainer's masks and conditioning images.
_MASKS = ("-masklabel", "-condlabel")

Group = dict[str, str]
"""The names of the files that go together, by what follows their stem, in lower case."""


def group_files(names: list[str]) -> dict[str, Group]:
    groups: dict[str, Group] = defaultdict(dict)
    for name in names:
        if suffix := extension(name):
            group = groups[name[: -len(suffix) - 1]]
            group[name if suffix in group else suffix] = name  # a.JPG can lie beside a.jpg.
    for stem, group in list(groups.items()):
        if host := _host(stem, group, groups):
            # Some tools add .txt to an image's whole name.
            rest = "" if stem in groups[host].values() else stem[len(host) :].lstrip(".") + "."
            groups[host] |= {rest.lower() + suffix: name for suffix, name in group.items()}
            del groups[stem]
    return groups


def _host(stem: str, group: Group, groups: dict[str, Group]) -> str | None:
    """The stem of the image that a group belongs to, as a-masklabel.png and a.meta.json do."""
    has_text = bool(group.keys() & set(TEXT_EXTENSIONS))
    if stem.endswith(_MASKS) and not has_text:
        host = stem.rpartition("-")[0]
        return host if images_in(groups.get(host, {})) else None
    host = stem
    while "." in host and not images_in(group):
        host = host.rpartition(".")[0]
        if images := images_in(groups.get(host, {})):
            if stem in images:
                return None if len(images) > 1 or group.keys() & groups[host].keys() else host
            return None if has_text else host
    return None


def images_in(group: Group) -> list[str]:
    return [name for key, name in group.items() if is_image_name(name) and not _is_mask(key, name)]


def _is_mask(key: str, name: str) -> bool:
    return key != name and key.startswith(_MASKS)


def probe(folder: str, groups: list[Group]) -> list[Example]:
    step = max(len(groups) // SAMPLES_PROBED, 1)
    return [_small_files(folder, group) for group in islice(groups[::step], SAMPLES_PROBED)]


def _small_files(folder: str, group: Group, limit: int = PROBED_FILE_BYTES) -> Example:
    names = {key: name for key, name in group.items() if name not in images_in(group)}
    files = {key: _read(folder, name, limit) for key, name in names.items()}
    return {key: data for key, data in files.items() if isinstance(data, bytes)}


def _read(
    folder: str, name: str | None, limit: int = MAX_ROW_CHARACTERS
) -> bytes | Unusable | None:
    if name is None:
        return None
    location = storage.join(folder, name)
    try:
        kind, size, _ = storage.details(location)
        if kind != "file":
            return Unusable("unreadable caption: not a file")
        return TOO_LONG if size > limit else storage.read_bytes(location, size)
    except OSError as error:
        return Unusable(f"unreadable caption: {error.strerror or error}")


class Sidecars(Source):
    layout = "sidecar files"

    def __init__(
        self,
        folder: str,
        root: Root,
        fields: Fields,
        options: ReadOptions,
        stems: set[str] | None = None,
    ) -> None:
        """`stems` restricts the folder to some of its names."""
        super().__init__(folder, root)
        self.notes += fields.notes
        self._prefix = root.prefix_of(folder)
        self._fields = fields
        self._stems = stems
        self.label_names = fields.labels
        self._choices = [fields]
        if options.caption_column is None and not fields.caption.keys:
            others = (replace(fields.caption, extension=other) for other in TEXT_EXTENSIONS)
            self._choices += [replace(fields, caption=f) for f in others if f != fields.reference]

    def contents(self) -> Iterator[Content]:
        for name, group, fields in self._rows():
            image, row_id = self._prefix + escape(name), self._row_id(name)
            names = {key: self._prefix + escape(file) for key, file in group.items()}
            files = self._files(group, fields)
            reference, cells = fields.reference_in(files), fields.cells(files)
            for found in fields.read(row_id, names, files):
                if isinstance(found, Remark):
                    yield found
                    continue
                if is_image_name(name):
                    read = partial(self.root.read, image)
                    sample = make_sample(found.id, image, found.value, read, reference)
                else:
                    reason = f"missing image: none is named like {image}"
                    sample = unusable_sample(found.id, reason, found.value)
                yield with_cells(sample, row_id, found, cells)
            yield from map(Companion, names.values())

    def columns_hint(self) -> str:
        return f"Its fields are: {self._fields.names}. "

    def caption_files(self) -> list[str]:
        names = (
            group[used.extension]
            for _, group, fields in self._rows()
            for used in (*fields.captions, *fields.used)
            if used.extension in group
        )
        return [storage.join(self.location, name) for name in dict.fromkeys(names)]

    def write(self, copy: Copy) -> None:
        written: dict[str, Example] = {}
        for name, group, fields in self._rows():
            row_id, stem = self._row_id(name), name.rpartition(".")[0]
            if fields.changes(copy, row_id, self._files(group, fields)) is None:
                continue
            files = before = _small_files(self.location, group, MAX_IMAGE_BYTES)
            copy.left_out += [
                Ignored(self._prefix + escape(other), "too large, or not readable")
                for key, other in group.items()
                if key not in files and other not in images_in(group)
            ]
            files = edited_files(copy, row_id, fields, files) or {}
            # Two images can share a caption file. If their captions now differ, one is renamed.
            renamed = name.replace(".", "_") if written.get(stem, files) != files else stem
            is_whole = not copy.texts_only or renamed != stem
            if is_image_name(name) and is_whole:
                with suppress(BadImage):
                    if has_image_header(data := self.root.read(self._prefix + escape(name))):
                        copy.add(self._prefix + renamed + name[len(stem) :], data)
            if renamed not in written:
                for key, data in files.items():
                    if is_whole or data != before.get(key):
                        copy.add(self._prefix + renamed + group[key][len(stem) :], data)
            if stem not in written:
                written = {stem: files}

    def _row_id(self, name: str) -> str:
        return (self._prefix + escape(name)).replace("#", "##")

    def _files(self, group: Group, fields: Fields) -> Files:
        used = {field.extension for field in fields.used}
        return {key: _read(self.location, group.get(key)) for key in used}

    def _rows(self) -> Iterator[tuple[str, Group, Fields]]:
        """Each image, and each caption file that has lost its image."""
        for stem, group in group_files(storage.list_folder(self.location).files).items():
            if self._stems is not None and stem not in self._stems:
                continue
            fields = next((f for f in self._choices if f.caption.extension in group), self._fields)
            names, field = images_in(group), fields.caption
            if not names and field.extension in group and not ABOUT_THE_DATASET.match(stem):
                file = group[field.extension]
                names = [file] * (field.value(_read(self.location, file)) is not None)
            yield from ((name, group, fields) for name in names)
