"""WebDataset shards, read in place. An image is named `SHARD#OFFSET/MEMBER`."""

import copy as copying
import gzip
import io
import tarfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from tarfile import TarFile, TarInfo
from typing import Any

from capcheck.core.errors import BadImage, CapcheckError
from capcheck.core.types import Sample
from capcheck.datasets import storage
from capcheck.datasets.copying import Copy
from capcheck.datasets.errors import (
    READ_ERRORS,
    Damaged,
    NotCaptions,
    describe_damage,
    until_damage,
)
from capcheck.datasets.formats.text import TOO_LONG
from capcheck.datasets.images import check_bytes
from capcheck.datasets.layouts.members import (
    PROBED_FILE_BYTES,
    SAMPLES_PROBED,
    Example,
    Fields,
    choose_fields,
    edited_files,
)
from capcheck.datasets.limits import MAX_IMAGE_BYTES, MAX_ROW_CHARACTERS
from capcheck.datasets.names import IMAGE_EXTENSIONS, Root, escape, is_image_name, listed
from capcheck.datasets.options import ReadOptions
from capcheck.datasets.source import Source, Unusable, make_sample, numbered, unusable_sample


@dataclass(frozen=True, slots=True)
class Roles:
    images: frozenset[str]
    fields: Fields


@dataclass(slots=True)
class _Pending:
    image: TarInfo | None = None
    texts: dict[str, bytes | Unusable] = field(default_factory=dict)


@contextmanager
def _open(location: str, offset: int = 0) -> Iterator[TarFile]:
    try:
        with storage.open_content(location) as file:
            file.seek(offset)
            yield tarfile.open(fileobj=file, mode="r:", encoding="utf-8")  # noqa: SIM115
    except (tarfile.TarError, RecursionError) as error:
        raise Damaged(f"is cut short or damaged: {error}") from error


def _content(tar: TarFile, member: TarInfo) -> bytes:
    file: Any = tar.fileobj
    file.seek(member.offset_data)
    data = file.read(member.size)
    if len(data) < member.size:
        raise Damaged(f"is cut short in {escape(member.name)}")
    return data


def _members(tar: TarFile) -> Iterator[tuple[str, str, TarInfo]]:
    """Each file's key, extension and header. A key that is used again becomes KEY.2, and so on."""
    seen: dict[str, tuple[int, str]] = {}
    while member := _next(tar):
        parts = member.name.removeprefix("./").split("/")
        stem, _, suffix = parts[-1].partition(".")
        if not member.isreg() or not suffix or any(map(storage.is_litter, parts)):
            continue
        key, suffix = "/".join([*parts[:-1], stem]), suffix.lower()
        use, suffixes = seen.get(key, (1, "/"))
        if f"/{suffix}/" in suffixes:
            use, suffixes = use + 1, "/"
        seen[key] = use, f"{suffixes}{suffix}/"
        yield key if use == 1 else f"{key}.{use}", suffix, member


def _next(tar: TarFile) -> TarInfo | None:
    try:
        member = tar.next()
    except tarfile.TarError as error:
        raise Damaged(f"is cut short or damaged: {error}") from error
    tar.members.clear()  # type: ignore[attr-defined]
    if member is None:
        # tarfile takes a cut or a bad header for the end. A true end is zeros and nothing else.
        file: Any = tar.fileobj
        ended = file.tell() >= tar.offset + tarfile.BLOCKSIZE
        rest = file.read(tarfile.RECORDSIZE + 2 * tarfile.BLOCKSIZE)
        if not ended or rest.strip(b"\0"):
            raise Damaged(f"is cut short or damaged at byte {tar.offset:,}")
    return member


def probe(location: str, name: str, options: ReadOptions) -> Roles:
    """Choose the members that hold the image and the caption, from a shard's first samples."""
    examples: dict[str, Example] = defaultdict(dict)
    images: dict[str, set[str]] = defaultdict(set)
    damage = None
    turns, was_image = 0, False
    with _open(location) as tar:
        try:
            for key, suffix, member in _members(tar):
                is_image = is_image_name(f"x.{suffix}") or suffix == _wanted_image(options)
                turns, was_image = turns + (is_image != was_image), is_image
                # A shard that is sorted by kind takes few turns, and is looked through to its end.
                if turns > 2 * SAMPLES_PROBED:
                    break
                if is_image:
                    images[key].add(suffix)
                elif member.size < PROBED_FILE_BYTES and (
                    key in examples or len(examples) < SAMPLES_PROBED
                ):
                    examples[key][suffix] = _content(tar, member)
        except READ_ERRORS as error:
            damage = error
    try:
        chosen = _image_suffixes(name, list(images.values()), options)
        return Roles(chosen, choose_fields(name, list(examples.values()), options))
    except NotCaptions:
        if damage:
            raise damage from None
        raise


def _wanted_image(options: ReadOptions) -> str:
    return (options.image_column or "").lower().lstrip(".")


def _image_suffixes(name: str, samples: list[set[str]], options: ReadOptions) -> frozenset[str]:
    found = sorted({suffix for sample in samples for suffix in sample})
    if wanted := _wanted_image(options):
        if wanted in found:
            return frozenset([wanted])
        raise NotCaptions(
            f"{name} has no .{wanted} members. Its images end in: "
            f"{listed(found) or 'nothing known'}. Give one of them to --image-column."
        )
    if not found:
        raise NotCaptions(
            f"{name} holds no images. If they have an unusual extension, give it to --image-column."
        )
    chosen = IMAGE_EXTENSIONS if IMAGE_EXTENSIONS.intersection(found) else frozenset(found)
    if any(len(sample & chosen) > 1 for sample in samples):
        raise CapcheckError(
            f"{name} has more than one image in a sample: {listed(found)}. "
            "Choose one with --image-column."
        )
    return chosen


class WebDataset(Source):
    layout = "WebDataset"

    def __init__(self, location: str, root: Root, roles: Roles) -> None:
        super().__init__(location, root)
        self.notes += roles.fields.notes
        self._images = roles.images
        self._caption, self._reference = roles.fields.caption, roles.fields.reference

    def samples(self) -> Iterator[Sample]:
        """Each sample as soon as it is whole, and then those that never were."""
        pending: dict[str, _Pending] = defaultdict(_Pending)
        try:
            yield from self._whole_samples(pending)
        except READ_ERRORS:
            yield from self._leftovers(pending)
            raise
        yield from self._leftovers(pending)

    def _whole_samples(self, pending: dict[str, _Pending]) -> Iterator[Sample]:
        needed = {used.extension for used in (self._caption, self._reference) if used}
        held: dict[str, bytes] = {}
        with _open(self.location) as tar:
            for key, suffix, member in _members(tar):
                if suffix in self._images:
                    pending[key].image = member
                    # Going back in a gzip means starting over, so the image is read in passing.
                    if isinstance(tar.fileobj, gzip.GzipFile) and member.size <= MAX_IMAGE_BYTES:
                        held = {key: _content(tar, member)}
                elif suffix in needed:
                    too_long = member.size > MAX_ROW_CHARACTERS
                    pending[key].texts[suffix] = TOO_LONG if too_long else _content(tar, member)
                else:
                    continue
                if pending[key].image and len(pending[key].texts) == len(needed):
                    yield from self._samples_of(key, pending.pop(key), held.get(key))

    def _leftovers(self, pending: dict[str, _Pending]) -> Iterator[Sample]:
        for key, parts in pending.items():
            yield from self._samples_of(key, parts, None)

    def _samples_of(self, key: str, parts: _Pending, data: bytes | None) -> Iterator[Sample]:
        captions, reference = (
            used and used.value(parts.texts.get(used.extension))
            for used in (self._caption, self._reference)
        )
        row_id = self._row_id(key)
        for sample_id, caption in numbered(row_id, captions):
            if parts.image is None:
                yield unusable_sample(sample_id, "missing image: the key has none", caption)
                continue
            image = f"{self.name}#{parts.image.offset}/{escape(parts.image.name)}"
            read = partial(bytes, data) if data else partial(self.read_inside, parts.image.offset)
            yield make_sample(sample_id, image, caption, read, reference)

    def _row_id(self, key: str) -> str:
        return f"{self.name}:{escape(key).replace('#', '##')}"

    def read_inside(self, position: int) -> bytes:
        try:
            with _open(self.location, position) as tar:
                member = tar.next()
                if member is None or not member.size:
                    raise BadImage("empty image")
                check_bytes(member.size)
                return _content(tar, member)
        except READ_ERRORS as error:
            cause = "unreadable" if isinstance(error, OSError) else "truncated"
            raise BadImage(f"{cause} image: {describe_damage(self.name, error)}") from error

    def write(self, copy: Copy) -> None:
        """A sample's members are adjacent in the copy, as the `webdataset` library needs."""
        groups: dict[str, dict[str, TarInfo]] = defaultdict(dict)
        with copy.create(self.name) as file, tarfile.open(fileobj=file, mode="w") as target:
            with suppress(Damaged), _open(self.location) as tar:
                for key, suffix, member in until_damage(_members(tar)):
                    groups[key][suffix] = member
            if not groups:
                return
            with _open(self.location) as tar:
                for key, members in groups.items():
                    self._write_sample(copy, tar, target, key, members)

    def _write_sample(
        self, copy: Copy, tar: TarFile, target: TarFile, key: str, members: dict[str, TarInfo]
    ) -> None:
        files: Example = {}
        for suffix, member in members.items():
            limit = MAX_ROW_CHARACTERS if suffix == self._caption.extension else MAX_IMAGE_BYTES
            with suppress(Damaged, EOFError):
                if member.size <= limit:
                    files[suffix] = _content(tar, member)
        edited = edited_files(copy, self._row_id(key), self._caption, files)
        use = storage.base_name(key).partition(".")[2]
        for suffix, data in (edited or {}).items():
            header = copying.copy(members.get(suffix) or TarInfo(f"{key}.{suffix}"))
            if use:  # The library refuses a key that is used twice in a row.
                header.name = f"{key.removesuffix('.' + use)}~{use}.{suffix}"
            header.size, header.pax_headers = len(data), {}
            target.addfile(header, io.BytesIO(data))
