"""WebDataset shards, read in place. An image is named `SHARD#OFFSET/MEMBER`."""

import copy as copying
import gzip
import io
import tarfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from tarfile import TarFile, TarInfo
from typing import Any

from capcheck.core.errors import BadImage, CapcheckError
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
    choose_fields,
    edited_files,
)
from capcheck.datasets.layouts.pairing import IMAGE, Group, Member, Pairing, Roles, is_image, split
from capcheck.datasets.ledger import NO_ROW, Ignored, Remark, hidden
from capcheck.datasets.limits import MAX_IMAGE_BYTES, MAX_ROW_CHARACTERS
from capcheck.datasets.names import IMAGE_EXTENSIONS, Root, escape, listed
from capcheck.datasets.options import ReadOptions
from capcheck.datasets.source import Content, Source, Unusable, make_sample, unusable_sample

_LINK = "it is a link, so make the tar with --dereference --hard-dereference"
_UNCHECKED = "Images that go with another's row, and are not checked"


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


def _members(tar: TarFile) -> Iterator[TarInfo]:
    """All but the folders."""
    while member := _next(tar):
        if not member.isdir():
            yield member


def _is_hidden(member: TarInfo) -> bool:
    return any(map(storage.is_hidden, member.name.split("/")))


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
        rest = iter(partial(file.read, tarfile.RECORDSIZE), b"")
        if not ended or any(block.strip(b"\0") for block in rest):
            raise Damaged(f"is cut short or damaged at byte {tar.offset:,}")
    return member


def probe(location: str, name: str, options: ReadOptions) -> Roles:
    """Choose the members that hold the image and the caption, from a shard's first samples."""
    first: list[tuple[str, bytes | None]] = []
    damage = None
    with _open(location) as tar:
        try:
            for found in _first_members(tar, options):
                first.append(found)  # Kept if the file ends badly.
        except READ_ERRORS as error:
            damage = error
    columns = (options.image_column, options.caption_column, options.reference_column)
    named = {column.lower().lstrip(".") for column in columns if column}
    by_last_dot = _has_dotted_names(first, named)
    examples: dict[str, Example] = defaultdict(dict)
    images: dict[str, set[str]] = defaultdict(set)
    for member, data in first:
        key, suffix = split(member)[by_last_dot]
        if data is None:
            images[key].add(suffix)
        else:
            examples[key][suffix] = data
    try:
        chosen = _image_suffixes(name, list(images.values()), options)
        fields = choose_fields(name, list(examples.values()), options)
    except NotCaptions:
        if damage:
            raise damage from None
        raise
    used = {
        field.extension: field.extension for field in (fields.reference, fields.caption) if field
    }
    used |= dict.fromkeys(chosen if options.image_column else IMAGE_EXTENSIONS, IMAGE)
    # A dotted suffix that the user named is meant exactly.
    loose = {
        s.rpartition(".")[2]: role for s, role in used.items() if "." not in s or s not in named
    }
    return Roles(chosen, fields, loose)


def _first_members(tar: TarFile, options: ReadOptions) -> Iterator[tuple[str, bytes | None]]:
    """The names of images, and the names and contents of small files."""
    keys: Counter[str] = Counter()
    stems = set()
    turns, was_image = 0, False
    for member in _members(tar):
        (key, suffix), (stem, _) = split(member.name)
        if not member.isreg() or not suffix or _is_hidden(member):
            continue
        is_picture = is_image(suffix) or suffix == _wanted_image(options)
        turns, was_image = turns + (is_picture != was_image), is_picture
        # A shard that is sorted by kind takes few turns, and is looked through to its end.
        if turns > 2 * SAMPLES_PROBED:
            return
        has_room = keys[key] < SAMPLES_PROBED if key in keys else len(keys) < SAMPLES_PROBED
        if is_picture:
            yield member.name, None
        elif member.size < PROBED_FILE_BYTES and (has_room or stem in stems):
            keys[key] += 1
            stems.add(stem)
            yield member.name, _content(tar, member)


def _has_dotted_names(first: list[tuple[str, bytes | None]], named: set[str]) -> bool:
    """Whether pairs differ in what lies between their first and last dots, so that it is a name."""
    kinds: dict[tuple[str, str], set[bool]] = defaultdict(set)
    for name, data in first:
        (key, suffix), (stem, _) = split(name)
        if "." in suffix and suffix in named:
            return False
        kinds[key, stem].add(data is None)
    return len({stem[len(key) :] for (key, stem), both in kinds.items() if len(both) == 2}) > 1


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
        self._roles = roles
        self._caption, self._reference = roles.fields.caption, roles.fields.reference

    def contents(self) -> Iterator[Content]:
        """Each sample as soon as it is whole, and then those that never were."""
        pairing = Pairing(self._roles)
        try:
            yield from self._whole_samples(pairing)
        except READ_ERRORS:
            yield from self._leftovers(pairing)
            raise
        yield from self._leftovers(pairing)

    def _whole_samples(self, pairing: Pairing) -> Iterator[Content]:
        texts, held = self._roles.texts, Member("")
        with _open(self.location) as tar:
            for header in _members(tar):
                if _is_hidden(header):
                    yield hidden(header.name)._replace(name=self._name_of(header.name))
                    continue
                member, role = Member(header.name), pairing.place(header.name)[1]
                if role == IMAGE:
                    member.header, held.data = header, None
                    # Going back in a gzip means starting over, so the image is read in passing.
                    if isinstance(tar.fileobj, gzip.GzipFile) and header.size <= MAX_IMAGE_BYTES:
                        held, member.data = member, _content(tar, header)
                elif role in texts and not header.isreg():
                    member.data = Unusable(f"missing caption: {_LINK}")
                elif role in texts:
                    too_long = header.size > MAX_ROW_CHARACTERS
                    member.data = TOO_LONG if too_long else _content(tar, header)
                if group := pairing.add(member):
                    yield from self._samples_of(group)

    def _leftovers(self, pairing: Pairing) -> Iterator[Content]:
        for group in pairing.finish():
            yield from self._samples_of(group)
        yield from (Ignored(self._name_of(member.name), NO_ROW) for member in pairing.strays)
        for group in pairing.rows():
            names = (guest.name for guest in group.guests if is_image(split(guest.name)[1][1]))
            yield from (Remark(self._name_of(name), _UNCHECKED) for name in names)

    def _samples_of(self, group: Group) -> Iterator[Content]:
        def member(role: str) -> Member:
            return group.members.get(role) or Member("")

        reference = self._reference and self._reference.value(
            member(self._reference.extension).data
        )
        header, data, text = (
            member(IMAGE).header,
            member(IMAGE).data,
            member(self._caption.extension),
        )
        for found in self._caption.read(self._row_id(group), self._name_of(text.name), text.data):
            if isinstance(found, Remark):
                yield found
            elif header is None or not header.isreg():
                reason = f"missing image: {_LINK if header else 'the key has none'}"
                yield unusable_sample(found.id, reason, found.value)
            else:
                image = f"{self.name}#{header.offset}/{escape(header.name)}"
                is_held = data and isinstance(data, bytes)
                read = partial(bytes, data) if is_held else partial(self.read_inside, header.offset)
                yield make_sample(found.id, image, found.value, read, reference)
        for done in group.members.values():  # Only the names stay in memory.
            done.header = done.data = None

    def _name_of(self, member: str) -> str:
        return f"{self.name}:{escape(member)}"

    def _row_id(self, group: Group) -> str:
        return f"{self.name}:{escape(group.key or '').replace('#', '##')}"

    def read_inside(self, position: int, view: int = 1) -> bytes:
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
        pairing = Pairing(self._roles)
        with suppress(Damaged), _open(self.location) as tar:
            for header in until_damage(_members(tar)):
                if not _is_hidden(header):
                    pairing.add(Member(header.name, header))
        for _ in pairing.finish():
            pass
        groups = sorted(pairing.rows(), key=lambda group: _headers(group)[0][1].offset)
        with copy.create(self.name) as file, tarfile.open(fileobj=file, mode="w") as target:
            if groups:
                with _open(self.location) as tar:
                    for group in groups:
                        self._write_sample(copy, tar, target, group)

    def _write_sample(self, copy: Copy, tar: TarFile, target: TarFile, group: Group) -> None:
        headers = dict(_headers(group))
        files: Example = {}
        for role, header in headers.items():
            limit = MAX_ROW_CHARACTERS if role == self._caption.extension else MAX_IMAGE_BYTES
            with suppress(Damaged, EOFError):
                if header.isreg() and header.size <= limit:
                    files[role] = _content(tar, header)
        edited = edited_files(copy, self._row_id(group), self._caption, files)
        if edited is None:
            return
        for role, old in headers.items():
            if role not in edited:
                reason = "a link, too large, or cut short"
                copy.left_out.append(Ignored(self._name_of(old.name), reason))
                continue
            header = copying.copy(old)
            if group.use > 1:  # The library refuses a key that is used twice in a row.
                header.name = old.name.replace(group.stem, f"{group.stem}~{group.use}", 1)
            header.size, header.pax_headers = len(edited[role]), {}
            target.addfile(header, io.BytesIO(edited[role]))


def _headers(group: Group) -> list[tuple[str, TarInfo]]:
    """Each member's header in the shard's order, after its role or a name for it."""
    guests = {f"/{number}": guest for number, guest in enumerate(group.guests)}
    found = [(role, m.header) for role, m in (group.members | guests).items() if m.header]
    return sorted(found, key=lambda pair: pair[1].offset)
