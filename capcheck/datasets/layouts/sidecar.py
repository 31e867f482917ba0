"""A folder of images, each with a caption file of the same name: kohya, img2dataset's `files`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from capcheck.core.errors import BadImage
from capcheck.core.types import Sample
from capcheck.datasets import storage
from capcheck.datasets.copying import Copy
from capcheck.datasets.formats.text import TOO_LONG
from capcheck.datasets.images import has_image_header
from capcheck.datasets.layouts.members import (
    PROBED_FILE_BYTES,
    SAMPLES_PROBED,
    TEXT_EXTENSIONS,
    Example,
    Field,
    Fields,
    edited_files,
)
from capcheck.datasets.limits import MAX_IMAGE_BYTES, MAX_ROW_CHARACTERS
from capcheck.datasets.names import IMAGE_EXTENSIONS, Root, escape, extension
from capcheck.datasets.options import ReadOptions
from capcheck.datasets.source import Source, Unusable, make_sample, numbered, unusable_sample

_ABOUT_THE_DATASET = re.compile(r"readme|licen[cs]e|copying|notice|requirements|credits", re.I)

Group = dict[str, str]
"""The names of the files that share a stem, by lower-case extension."""


def group_files(names: list[str]) -> dict[str, Group]:
    groups: dict[str, Group] = defaultdict(dict)
    for name in names:
        if suffix := extension(name):
            group = groups[name[: -len(suffix) - 1]]
            group[name if suffix in group else suffix] = name  # a.JPG can lie beside a.jpg.
    return groups


def images_in(group: Group) -> list[str]:
    return [name for name in group.values() if extension(name) in IMAGE_EXTENSIONS]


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
        self._choices = [fields.caption]
        if options.caption_column is None and not fields.caption.keys:
            self._choices += [f for f in map(Field, TEXT_EXTENSIONS) if f != fields.reference]

    def samples(self) -> Iterator[Sample]:
        for name, group, field in self._rows():
            image, row_id = self._prefix + escape(name), self._row_id(name)
            reference = self._fields.reference and self._value(group, self._fields.reference)
            for key, caption in numbered(row_id, self._value(group, field)):
                if extension(name) in IMAGE_EXTENSIONS:
                    yield make_sample(
                        key, image, caption, partial(self.root.read, image), reference
                    )
                else:
                    reason = f"missing image: none is named like {image}"
                    yield unusable_sample(key, reason, caption)

    def caption_files(self) -> list[str]:
        names = (
            group[used.extension]
            for _, group, field in self._rows()
            for used in (field, self._fields.reference)
            if used and used.extension in group
        )
        return [storage.join(self.location, name) for name in dict.fromkeys(names)]

    def write(self, copy: Copy) -> None:
        written: dict[str, Example] = {}
        for name, group, field in self._rows():
            row_id, stem = self._row_id(name), name.rpartition(".")[0]
            if not any(key in copy.keep for key, _ in numbered(row_id, self._value(group, field))):
                continue
            files = _small_files(self.location, group, MAX_IMAGE_BYTES)
            files = edited_files(copy, row_id, field, files) or {}
            # Two images can share a caption file. If their captions now differ, one is renamed.
            renamed = name.replace(".", "_") if written.get(stem, files) != files else stem
            if extension(name) in IMAGE_EXTENSIONS:
                with suppress(BadImage):
                    if has_image_header(data := self.root.read(self._prefix + escape(name))):
                        copy.add(self._prefix + renamed + name[len(stem) :], data)
            if renamed not in written:
                for key, data in files.items():
                    suffix = group[key][len(stem) :] if key in group else f".{key}"
                    copy.add(self._prefix + renamed + suffix, data)
            if stem not in written:
                written = {stem: files}

    def _row_id(self, name: str) -> str:
        return (self._prefix + escape(name)).replace("#", "##")

    def _value(self, group: Group, field: Field) -> Any:
        return field.value(_read(self.location, group.get(field.extension)))

    def _rows(self) -> Iterator[tuple[str, Group, Field]]:
        """Each image, and each caption file that has lost its image."""
        for stem, group in group_files(storage.list_folder(self.location).files).items():
            if self._stems is not None and stem not in self._stems:
                continue
            field = next((f for f in self._choices if f.extension in group), self._choices[0])
            names = images_in(group)
            if not names and field.extension in group and not _ABOUT_THE_DATASET.match(stem):
                names = [group[field.extension]] * (self._value(group, field) is not None)
            yield from ((name, group, field) for name in names)
