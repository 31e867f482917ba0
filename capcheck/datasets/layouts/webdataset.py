"""WebDataset shards, read in place. An image is named `SHARD#OFFSET/MEMBER`."""

import copy as copying
import gzip
import io
import tarfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from tarfile import TarFile, TarInfo

from capcheck.core.errors import BadImage
from capcheck.datasets.copying import Copy
from capcheck.datasets.errors import READ_ERRORS, Damaged, describe_damage, until_damage
from capcheck.datasets.formats.tar import content, is_hidden, members, open_tar
from capcheck.datasets.formats.text import TOO_LONG
from capcheck.datasets.images import check_bytes
from capcheck.datasets.labelling import with_cells
from capcheck.datasets.layouts.members import Example, edited_files
from capcheck.datasets.layouts.pairing import IMAGE, Group, Member, Pairing, Roles, is_image, split
from capcheck.datasets.ledger import NO_ROW, Ignored, Remark, why_hidden
from capcheck.datasets.limits import MAX_IMAGE_BYTES, MAX_ROW_CHARACTERS
from capcheck.datasets.names import Root, escape
from capcheck.datasets.source import Content, Source, Unusable, make_sample, unusable_sample

_LINK = "it is a link, so make the tar with --dereference --hard-dereference"
_UNCHECKED = "Images that go with another's row, and are not checked"


class WebDataset(Source):
    layout = "WebDataset"

    def __init__(self, location: str, root: Root, roles: Roles) -> None:
        super().__init__(location, root)
        self.notes += roles.fields.notes
        self._roles = roles
        self._fields = roles.fields
        self.label_names = roles.fields.labels

    def columns_hint(self) -> str:
        return f"Its fields are: {self._fields.names}. "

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
        with open_tar(self.location) as tar:
            for header in members(tar):
                if is_hidden(header):
                    yield Ignored(self._name_of(header.name), why_hidden(header.name))
                    continue
                member, role = Member(header.name), pairing.place(header.name)[1]
                if role == IMAGE:
                    member.header, held.data = header, None
                    # Going back in a gzip means starting over, so the image is read in passing.
                    if isinstance(tar.fileobj, gzip.GzipFile) and header.size <= MAX_IMAGE_BYTES:
                        held, member.data = member, content(tar, header)
                elif role in texts and not header.isreg():
                    member.data = Unusable(f"missing caption: {_LINK}")
                elif role in texts:
                    too_long = header.size > MAX_ROW_CHARACTERS
                    member.data = TOO_LONG if too_long else content(tar, header)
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
        files = {role: member.data for role, member in group.members.items()}
        names = {role: self._name_of(member.name) for role, member in group.members.items()}
        reference, cells = self._fields.reference_in(files), self._fields.cells(files)
        picture, row_id = group.members.get(IMAGE) or Member(""), self._row_id(group)
        header, data = picture.header, picture.data
        for found in self._fields.read(row_id, names, files):
            if isinstance(found, Remark):
                yield found
                continue
            if header is None or not header.isreg():
                reason = f"missing image: {_LINK if header else 'the key has none'}"
                sample = unusable_sample(found.id, reason, found.value)
            else:
                image = f"{self.name}#{header.offset}/{escape(header.name)}"
                is_held = data and isinstance(data, bytes)
                read = partial(bytes, data) if is_held else partial(self.read_inside, header.offset)
                sample = make_sample(found.id, image, found.value, read, reference)
            yield with_cells(sample, row_id, found, cells)
        for done in group.members.values():  # Only the names stay in memory.
            done.header = done.data = None

    def _name_of(self, member: str) -> str:
        return f"{self.name}:{escape(member)}"

    def _row_id(self, group: Group) -> str:
        return f"{self.name}:{escape(group.key or '').replace('#', '##')}"

    def read_inside(self, position: int, view: int = 1) -> bytes:
        try:
            with open_tar(self.location, position) as tar:
                member = tar.next()
                if member is None or not member.size:
                    raise BadImage("empty image")
                check_bytes(member.size)
                return content(tar, member)
        except READ_ERRORS as error:
            cause = "unreadable" if isinstance(error, OSError) else "truncated"
            raise BadImage(f"{cause} image: {describe_damage(self.name, error)}") from error

    def write(self, copy: Copy) -> None:
        """A sample's members are adjacent in the copy, as the `webdataset` library needs."""
        pairing = Pairing(self._roles)
        with suppress(Damaged), open_tar(self.location) as tar:
            for header in until_damage(members(tar)):
                if not is_hidden(header):
                    pairing.add(Member(header.name, header))
        for _ in pairing.finish():
            pass
        groups = sorted(pairing.rows(), key=lambda group: _headers(group)[0][1].offset)
        with copy.create(self.name) as file, tarfile.open(fileobj=file, mode="w") as target:
            if groups:
                with open_tar(self.location) as tar:
                    for group in groups:
                        self._write_sample(copy, tar, target, group)

    def _write_sample(self, copy: Copy, tar: TarFile, target: TarFile, group: Group) -> None:
        headers = dict(_headers(group))
        files: Example = {}
        captions = {field.extension for field in self._fields.captions}
        for role, header in headers.items():
            limit = MAX_ROW_CHARACTERS if role in captions else MAX_IMAGE_BYTES
            with suppress(Damaged, EOFError):
                if header.isreg() and header.size <= limit:
                    files[role] = content(tar, header)
        edited = edited_files(copy, self._row_id(group), self._fields, files)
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
