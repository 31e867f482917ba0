"""Which column holds what. A choice that could go either way is left to the user."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from capcheck.core.errors import CapcheckError
from capcheck.datasets.errors import NotCaptions
from capcheck.datasets.formats.base import Record
from capcheck.datasets.names import is_image_name, listed
from capcheck.datasets.options import ReadOptions

Column = tuple[str, ...]
"""A key, and the keys inside it where the value is nested."""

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


def plain(name: str) -> str:
    """A name without its case, its spacing, or the number that marks it as a repeat."""
    return re.sub(r" \(\d+\)$|[\W_]", "", name.casefold())


def get(record: Any, column: Column | None) -> Any:
    if column is None:
        return None
    for key in column:
        record = record.get(key) if isinstance(record, dict) else None
    return record


def replaced(record: Record, column: Column, value: Any) -> Record:
    """A copy with another value, or the record itself if the value is its own."""
    old = get(record, column)
    if old is value or old == value:
        return record
    key, *inner = column
    return {**record, key: replaced(record.get(key) or {}, tuple(inner), value) if inner else value}


def keys_of(records: Iterable[Any]) -> list[str]:
    return list(dict.fromkeys(key for item in records if isinstance(item, dict) for key in item))


def roles_named(header: list[str], options: ReadOptions) -> int:
    names = set(map(plain, header))
    images = {plain(options.image_column or "image")} | IMAGE_NAMES | URL_NAMES
    captions = {plain(options.caption_column or "caption")} | CAPTION_NAMES | LESSER_CAPTION_NAMES
    return bool(names & images) + bool(names & captions)


def is_captionish(name: str) -> bool:
    name = plain(name)
    return name in CAPTION_NAMES | LESSER_CAPTION_NAMES or "caption" in name


def is_text(value: Any) -> bool:
    items = value if isinstance(value, list) else [value]
    return any(isinstance(item, str) and item.strip() for item in items)


def lookup(records: Sequence[Any], wanted: str) -> Column | None:
    """The column that a user means, where dots lead into nested values."""
    keys = keys_of(records)
    alike = [key for key in keys if plain(key) == plain(wanted) != ""]
    if wanted in keys or len(alike) == 1:
        return (wanted if wanted in keys else alike[0],)
    outer, _, rest = wanted.partition(".")
    if rest and (start := lookup(records, outer)):
        inner = lookup([get(record, start) for record in records], rest)
        return start + inner if inner else None
    return None


class Columns:
    """Chooses from a table's first records."""

    def __init__(self, name: str, records: list[Record], keys: Sequence[str] = ()) -> None:
        self.name = name
        self.keys = list(keys) or keys_of(records)
        self.records = [dict.fromkeys(self.keys), *records]
        self.notes: list[str] = []

    def values(self, key: str) -> list[Any]:
        return [record.get(key) for record in self.records[1:]]

    def named(self, wanted: str | None, option: str) -> Column | None:
        if wanted is None:
            return None
        if column := lookup(self.records, wanted):
            return column
        raise NotCaptions(
            f"{self.name} has no column '{wanted}'. Its columns are: {listed(self.keys, 30)}. "
            f"Give one of them to {option}."
        )

    def caption(self, options: ReadOptions, taken: Iterable[Column | None] = ()) -> Column:
        if column := self.named(options.caption_column, "--caption-column"):
            return column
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
            f"{listed(self.keys, 30)}. Name the right one with --{role}-column."
        )


def _mostly_images(values: list[Any]) -> bool:
    values = [value[0] if isinstance(value, list) else value for value in values if value]
    return sum(map(is_image_name, values)) > len(values) / 2


def _counts(values: list[Any]) -> bool:
    """Such as `caption_id` in a CSV, where numbers are text too."""
    return all(str(value).isdigit() for value in values if value)
