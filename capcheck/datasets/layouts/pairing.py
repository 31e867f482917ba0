"""Which members of a tar make a sample. Each joins one group, and each group is accounted for.

WebDataset's key ends at the first dot of a base name, as in `0001.seg.png`. But people also tar
files such as `shot 10.15.01.jpg`. So a member with an unknown dotted suffix waits under all of its
name but the extension. If its other half comes they are a sample, and if not it goes with the
sample whose key its name begins with.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from tarfile import TarInfo

from capcheck.datasets.layouts.members import Fields
from capcheck.datasets.names import IMAGE_EXTENSIONS
from capcheck.datasets.source import Unusable

IMAGE = ""
"""The role of a sample's image. Any other member's is its suffix."""


@dataclass(frozen=True, slots=True)
class Roles:
    images: frozenset[str]
    fields: Fields
    by_extension: dict[str, str]
    """The role of a member whose whole suffix has none."""

    @property
    def texts(self) -> set[str]:
        return {used.extension for used in self.fields.used}


@dataclass(slots=True)
class Member:
    name: str
    header: TarInfo | None = None
    data: bytes | Unusable | None = None


@dataclass(slots=True)
class Group:
    stem: str
    use: int
    """Counts the groups with this stem."""
    members: dict[str, Member] = field(default_factory=dict)
    guests: list[Member] = field(default_factory=list)
    key: str | None = None
    """Given when the group becomes a row."""


def split(name: str) -> tuple[tuple[str, str], tuple[str, str]]:
    """The stem and the suffix: by the base name's first dot, and by its last."""
    folder, slash, base = name.removeprefix("./").rpartition("/")
    first, _, suffix = base.partition(".")
    last, _, extension = base.rpartition(".") if suffix else (base, "", "")
    return (folder + slash + first, suffix.lower()), (folder + slash + last, extension.lower())


def is_image(suffix: str) -> bool:
    return suffix.rpartition(".")[2] in IMAGE_EXTENSIONS


class Pairing:
    def __init__(self, roles: Roles) -> None:
        self._roles = roles
        self._needed = {IMAGE, *roles.texts}
        self._groups: dict[str, list[Group]] = defaultdict(list)
        self._keys: set[str] = set()
        self.strays: list[Member] = []
        """Members that are part of no row. Known after `finish`."""

    def place(self, name: str) -> tuple[str, str]:
        """A member's stem and role."""
        (key, suffix), (stem, extension) = split(name)
        if suffix in self._roles.images:
            return key, IMAGE
        if suffix in self._roles.texts:
            return key, suffix
        return stem, self._roles.by_extension.get(extension, extension or ".")

    def add(self, member: Member) -> Group | None:
        """Gives the member's group, if that has just become whole."""
        stem, role = self.place(member.name)
        groups = self._groups[stem]
        if not groups or role in groups[-1].members:
            groups.append(Group(stem, len(groups) + 1))
        group = groups[-1]
        group.members[role] = member
        is_whole = group.key is None and self._needed <= group.members.keys()
        return self._as_row(group) if is_whole else None

    def finish(self) -> Iterator[Group]:
        """The rows that never became whole. All other groups join a row or are strays."""
        waiting = [g for groups in self._groups.values() for g in groups if g.key is None]
        for group in sorted(waiting, key=lambda group: group.stem.rpartition("/")[2].count(".")):
            roles = group.members.keys()
            is_pair = {IMAGE, self._roles.fields.caption.extension} <= roles
            if not is_pair and (host := self._host(group)):
                host.guests += group.members.values()
            elif self._needed & roles or any(map(is_image, roles)):
                yield self._as_row(group)
            else:
                self.strays += group.members.values()

    def rows(self) -> Iterator[Group]:
        return (g for groups in self._groups.values() for g in groups if g.key is not None)

    def _host(self, guest: Group) -> Group | None:
        stem = guest.stem
        while "." in stem.rpartition("/")[2]:
            stem = stem.rpartition(".")[0]
            if rows := [group for group in self._groups.get(stem, ()) if group.key is not None]:
                return rows[min(guest.use, len(rows)) - 1]
        return None

    def _as_row(self, group: Group) -> Group:
        """A stem that is used again gives the key STEM.2, and so on."""
        key = group.stem if group.use == 1 else f"{group.stem}.{group.use}"
        while key in self._keys:
            key += "~"
        self._keys.add(key)
        group.key = key
        return group
