"""Which column holds what. A choice that could go either way is left to the user."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from capcheck.core.errors import CapcheckError
from capcheck.datasets.errors import NotCaptions
from capcheck.datasets.formats.base import Record
from capcheck.datasets.names import is_image_name, listed, unnumbered
from capcheck.datasets.options import ReadOptions
from capcheck.datasets.places import Column, find, leaves

IMAGE_NAMES = {
    "filename", "image", "imagepath", "filepath", "path", "imagename", "imagefile", "img",
    "imgpath", "imagefilename", "images", "file", "filenames",
}  # fmt: skip
CAPTION_NAMES = {"caption", "captions", "text", "txt"}
# These hold the caption only in a table that has no column with one of the names above.
LESSER_CAPTION_NAMES = {
    "title", "description", "comment", "prompt", "alttext", "alt", "report", "sentence",
    "sentences", "raw", "tags",
}  # fmt: skip
URL_NAMES = {"url", "imageurl", "imgurl", "link"}
_BRACKETS = re.compile(r"\[(-?\d*|\*)\]")


def plain(name: str) -> str:
    """A name without its case, its spacing, or the number that marks it as a repeat."""
    return re.sub(r" \(\d+\)$|[\W_]", "", name.casefold())


def keys_of(records: Iterable[Any]) -> list[str]:
    return list(dict.fromkeys(key for item in records if isinstance(item, dict) for key in item))


def roles_named(header: list[str], options: ReadOptions) -> int:
    names = set(map(plain, header))
    images = {plain(options.image_column or "image")} | IMAGE_NAMES | URL_NAMES
    captions = set(map(plain, options.caption_columns)) | CAPTION_NAMES | LESSER_CAPTION_NAMES
    return bool(names & images) + bool(names & captions)


def is_captionish(name: str) -> bool:
    name = plain(name)
    return name in CAPTION_NAMES | LESSER_CAPTION_NAMES or "caption" in name


def is_text(value: Any) -> bool:
    items = value if isinstance(value, list) else [value]
    return any(isinstance(item, str) and item.strip() for item in items)


def lookup(records: Sequence[Any], wanted: str) -> Column | None:
    """The column that a user means. Dots lead into objects and lists; a number picks an item."""
    return _lookup(records, (), wanted) or _lookup(records, (), _BRACKETS.sub(r".\1", wanted))


def _lookup(records: Sequence[Any], start: Column, wanted: str) -> Column | None:
    keys = keys_of(value for record in records for _, value in find(record, start))
    alike = [key for key in keys if plain(key) == plain(wanted) != ""]
    if wanted in keys or len(alike) == 1:
        return (*start, wanted if wanted in keys else alike[0])
    if start and re.fullmatch(r"-?\d{1,9}", wanted):
        column = (*start, int(wanted))
        return column if any(find(record, column) for record in records) else None
    if start and wanted in ("", "*"):
        return start
    for dot in reversed(list(re.finditer(r"\.", wanted))):  # A key may hold dots itself.
        outer, rest = wanted[: dot.start()], wanted[dot.end() :]
        if (outer in keys or "." not in outer) and (inner := _lookup(records, start, outer)):
            return _lookup(records, inner, rest)
    return None


def dotted(column: Column) -> str:
    return ".".join(map(str, column))


class Columns:
    """Chooses from a table's first records."""

    def __init__(self, name: str, records: list[Record], keys: Sequence[str] = ()) -> None:
        self.name = name
        self.keys = list(keys) or keys_of(records)
        self.records = [dict.fromkeys(self.keys), *records]
        self.notes: list[str] = []

    def values(self, key: str) -> list[Any]:
        return [record.get(key) for record in self.records[1:]]

    def names(self) -> str:
        """For a message: what the options take."""
        parts = [leaf for record in self.records for leaf in leaves(record)]
        inner = list(
            {dotted(column): None for column, value in parts if column[1:] and is_text(value)}
        )
        return listed(self.keys, 30) + (f"; inside them: {listed(inner, 30)}" if inner else "")

    def named(self, wanted: str | None, option: str) -> Column | None:
        return None if wanted is None else self.column(wanted, option)

    def column(self, wanted: str, option: str) -> Column:
        if column := lookup(self.records, wanted):
            return column
        raise NotCaptions(
            f"{self.name} has no column '{wanted}'. Its columns are: {self.names()}. "
            f"Give one of them to {option}."
        )

    def caption(self, options: ReadOptions, taken: Iterable[Column | None] = ()) -> Column:
        """The first, if several are named."""
        for name in options.caption_columns[:1]:
            return self.column(name, "--caption-column")
        taken = {*taken, self.named(options.reference_column, "--reference-column")}
        free = [key for key in self.keys if (key,) not in taken]
        filled = [key for key in free if any(map(is_text, self.values(key)))]
        likely = [key for key in filled if is_captionish(key) and not _counts(self.values(key))]
        usual = [key for key in free if plain(key) in CAPTION_NAMES]
        numbered = filled if all(map(str.isdigit, self.keys)) else []
        if len(numbered) > 1:
            numbered = [key for key in numbered if any(" " in str(v) for v in self.values(key))]
        found = [key for key in usual if key in filled] or usual or likely or numbered
        if not found:
            raise self.missing("caption")
        chosen = self.only(found, "caption")
        others = [key for key in likely if self.values(key) != self.values(chosen)]
        if others or chosen not in usual:
            rest = f" Other candidates for --caption-column: {listed(others)}." if others else ""
            self.notes.append(f"Captions are read from the column '{chosen}'.{rest}")
        return (chosen,)

    def image_candidates(self) -> list[str]:
        usual = [key for key in self.keys if plain(key) in IMAGE_NAMES]
        by_content = [key for key in self.keys if _mostly_images(self.values(key))]
        return usual + [key for key in by_content if key not in usual]

    def only(self, keys: list[str], role: str) -> str:
        """The one candidate, or the first of several that hold the same."""
        if all(self.values(key) == self.values(keys[0]) for key in keys[1:]):
            return keys[0]
        raise self.ambiguous(keys, role)

    def ambiguous(self, keys: list[str], role: str) -> CapcheckError:
        return CapcheckError(
            f"{self.name} has more than one column that could hold the {role}: {listed(keys)}. "
            f"Choose one with --{role}-column."
        )

    def missing(self, role: str) -> NotCaptions:
        return NotCaptions(
            f"{self.name} has no column with a usual name for the {role}. Its columns are: "
            f"{self.names()}. Name the right one with --{role}-column."
        )


def _mostly_images(values: list[Any]) -> bool:
    values = [value[0] if isinstance(value, list) else value for value in values if value]
    names = (unnumbered(value) for value in values if isinstance(value, str))
    return sum(map(is_image_name, names)) > len(values) / 2


def _counts(values: list[Any]) -> bool:
    """Such as `caption_id` in a CSV, where numbers are text too."""
    return all(str(value).isdigit() for value in values if value)
