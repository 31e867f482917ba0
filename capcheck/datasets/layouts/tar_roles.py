"""Which of a shard's members hold the image and the caption."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from tarfile import TarFile

from capcheck.core.errors import CapcheckError
from capcheck.datasets.errors import READ_ERRORS, NotCaptions
from capcheck.datasets.formats.tar import content, is_hidden, members, open_tar
from capcheck.datasets.layouts.members import (
    PROBED_FILE_BYTES,
    SAMPLES_PROBED,
    Example,
    choose_fields,
)
from capcheck.datasets.layouts.pairing import IMAGE, Roles, is_image, split
from capcheck.datasets.names import IMAGE_EXTENSIONS, listed
from capcheck.datasets.options import ReadOptions


def probe(location: str, name: str, options: ReadOptions) -> Roles:
    """Choose the members that hold the image and the caption, from a shard's first samples."""
    first: list[tuple[str, bytes | None]] = []
    damage = None
    with open_tar(location) as tar:
        try:
            for found in _first_members(tar, options):
                first.append(found)  # Kept if the file ends badly.
        except READ_ERRORS as error:
            damage = error
    columns = (options.image_column, options.reference_column, *options.caption_columns)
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
    used = {field.extension: field.extension for field in fields.used}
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
    for member in members(tar):
        (key, suffix), (stem, _) = split(member.name)
        if not member.isreg() or not suffix or is_hidden(member):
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
            yield member.name, content(tar, member)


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
