"""Captions in files named after their image: `txt`, or a field such as `json.recaption`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from capcheck.core.errors import CapcheckError
from capcheck.core.files import encoding_of
from capcheck.datasets.columns import CAPTION_NAMES, dotted, is_captionish, is_text, lookup, plain
from capcheck.datasets.copying import Copy
from capcheck.datasets.errors import NotCaptions
from capcheck.datasets.formats.base import Row
from capcheck.datasets.formats.jsontext import parse_row, patched
from capcheck.datasets.formats.text import encode, ending, guessed, not_in, unmarked
from capcheck.datasets.layouts.caption_columns import Cell, edited_cells
from capcheck.datasets.layouts.captions import Caption, Captions
from capcheck.datasets.ledger import Remark
from capcheck.datasets.names import listed
from capcheck.datasets.options import ReadOptions
from capcheck.datasets.places import Changes, Column, find, get, leaves
from capcheck.datasets.source import Unusable

TEXT_EXTENSIONS = ("txt", "caption", "text")
SAMPLES_PROBED = 32
# Larger files are not looked into when choosing the caption's field.
PROBED_FILE_BYTES = 2**20
# Text of this many words is named as a candidate for the caption, whatever its key.
CAPTION_WORDS = 4

Example = dict[str, bytes]
"""The small files of one sample, by extension."""
Files = Mapping[str, bytes | Unusable | None]

_WHOLE = ("text",)
"""The column of a file that is all caption."""


class Decoded(NamedTuple):
    text: str | Unusable
    encoding: str = "utf-8"


@dataclass(frozen=True, slots=True)
class Field:
    extension: str
    keys: Column = ()
    encoding: str | None = None

    def __str__(self) -> str:
        return dotted((self.extension, *self.keys))

    @property
    def captions(self) -> Captions:
        return Captions(self.keys or _WHOLE)

    def decode(self, data: bytes | Unusable | None) -> Decoded:
        if not isinstance(data, bytes):
            return Decoded(data or Unusable(f"missing caption: no .{self.extension} file"))
        encoding = self.encoding or encoding_of(data)
        try:
            return Decoded(unmarked(data.decode(encoding)), encoding)
        except UnicodeError:
            return Decoded(not_in(encoding))

    def row(self, text: str | Unusable) -> Row:
        if isinstance(text, Unusable):
            return text
        if self.keys:
            return parse_row(text.strip())
        return {_WHOLE[0]: text.strip().replace("\r\n", "\n").replace("\r", "\n")}

    def value(self, data: bytes | Unusable | None) -> Any:
        row = self.row(self.decode(data).text)
        return row if isinstance(row, Unusable) else get(row, self.captions.column)

    def edited(self, data: bytes, changes: Changes) -> bytes:
        """In UTF-8, unless nothing changes and the encoding is one that is found by itself."""
        text = self.decode(data).text
        if isinstance(text, Unusable) or not (changes or self.encoding):
            return data
        if self.extension == "json" or not changes:
            return encode(patched(text, changes))
        return encode(changes[_WHOLE] + ending(text))


@dataclass(frozen=True, slots=True)
class Fields:
    caption: Field
    """The first, where there are several."""
    reference: Field | None
    notes: tuple[str, ...]
    several: dict[str, Field]
    """By the names that the user gave. Empty for one field of captions."""
    labels: dict[str, Field]
    names: str
    """All that there are, for a message."""

    @property
    def captions(self) -> list[Field]:
        return [*self.several.values()] or [self.caption]

    @property
    def used(self) -> list[Field]:
        return [*filter(None, [self.reference]), *self.labels.values(), *self.captions]

    def read(
        self, row_id: str, names: Mapping[str, str], files: Files
    ) -> Iterator[Caption | Remark]:
        """A sample's captions. `names` are those of its files, by extension."""
        for name, field in self.several.items() or [("", self.caption)]:
            text, encoding = field.decode(files.get(field.extension))
            if not field.encoding and (remark := guessed(encoding)):
                yield Remark(names[field.extension], remark)
            row = field.row(text)
            yield from (
                Cell(name, field.captions, row).each(row_id)
                if self.several
                else field.captions.each(row_id, row)
            )

    def reference_in(self, files: Files) -> Any:
        return self.reference and self.reference.value(files.get(self.reference.extension))

    def cells(self, files: Files) -> dict[str, Any]:
        return {name: one.value(files.get(one.extension)) for name, one in self.labels.items()}

    def changes(self, copy: Copy, row_id: str, files: Files) -> list[Changes] | None:
        """For each field of captions, or None if the sample is not kept."""
        rows = [one.row(one.decode(files.get(one.extension)).text) for one in self.captions]
        if self.several:
            named = zip(self.several.items(), rows, strict=True)
            cells = [Cell(name, field.captions, row) for (name, field), row in named]
            return edited_cells(copy, row_id, cells)
        changes = self.caption.captions.edited(copy, row_id, rows[0])
        return None if changes is None else [changes]


def edited_files(copy: Copy, row_id: str, fields: Fields, files: Example) -> Example | None:
    """A sample's files as the copy has them, or None if it is not kept."""
    if (edits := fields.changes(copy, row_id, files)) is None:
        return None
    by_file: dict[str, Changes] = defaultdict(dict)
    for field, changes in zip(fields.captions, edits, strict=True):
        if (data := files.get(field.extension)) is None:
            continue
        by_file[field.extension] |= changes
        # img2dataset writes the caption twice, and training code may read either.
        twin = Field(
            "txt" if field.keys else "json", () if field.keys else ("caption",), field.encoding
        )
        is_twin = changes and twin.value(files.get(twin.extension)) == field.value(data)
        if is_twin and twin not in fields.captions:
            new = replace(field, encoding="utf-8").value(field.edited(data, changes))
            by_file[twin.extension].setdefault(twin.captions.column, new)
    return files | {
        name: Field(name, (), fields.caption.encoding).edited(files[name], own)
        for name, own in by_file.items()
    }


def choose_fields(name: str, examples: list[Example], options: ReadOptions) -> Fields:
    found = _candidates(examples, options.encoding)
    reference = _named(name, examples, options.reference_column, "--reference-column", options)
    named = {
        wanted: field
        for wanted in options.caption_columns
        if (field := _named(name, examples, wanted, "--caption-column", options))
    }
    labels = {w: field for w in options.label_columns if (field := _field(examples, w, options))}
    free = [field for field in found if field != reference]
    caption = next(iter(named.values()), None) or _usual(name, free, examples)
    fields = Fields(caption, reference, (), {}, labels, _all_fields(examples))
    if len(set(named.values())) < len(named):
        raise CapcheckError("--caption-column names one field twice. Leave one out.")
    if len(named) > 1:
        return replace(fields, several=named)
    values = _values(caption, examples)
    others = [
        str(field)
        for field in free
        if any(
            is_text(other) and other != own and not isinstance(own, Unusable)
            for other, own in zip(_values(field, examples), values, strict=True)
        )
    ]
    rest = f" Other candidates for --caption-column: {listed(others)}." if others else ""
    return replace(fields, notes=(f"Captions are read from the field '{caption}'.{rest}",))


def _usual(name: str, found: list[Field], examples: list[Example]) -> Field:
    for extension in TEXT_EXTENSIONS:
        if whole := [field for field in found if field.extension == extension]:
            return whole[0]
    likely = [field for field in found if not field.keys or is_captionish(str(field.keys[-1]))]
    # A field inside a list of objects, such as a region's caption, is read only if it is named.
    likely = [field for field in likely if _is_plain(field, examples)]
    likely = [field for field in likely if plain(str(field)[4:]) in CAPTION_NAMES] or likely
    if likely and all(_values(f, examples) == _values(likely[0], examples) for f in likely[1:]):
        return likely[0]
    if likely:
        raise CapcheckError(
            f"{name} has more than one field that could hold the caption: "
            f"{listed(list(map(str, likely)))}. Choose one with --caption-column."
        )
    raise NotCaptions(
        f"{name} has no .txt or .caption beside its images, and no usual caption field in a "
        f".json. Its fields are: {_all_fields(examples)}. Name the right one with --caption-column."
    )


def _named(
    name: str, examples: list[Example], wanted: str | None, option: str, options: ReadOptions
) -> Field | None:
    if wanted is None:
        return None
    if field := _field(examples, wanted, options):
        return field
    raise NotCaptions(
        f"{name} has no field '{wanted.lstrip('.')}'. Its fields are: {_all_fields(examples)}. "
        f"Give one of them to {option}."
    )


def _field(examples: list[Example], wanted: str, options: ReadOptions) -> Field | None:
    wanted = wanted.lstrip(".")
    if wanted.lower() != "json" and any(wanted.lower() in example for example in examples):
        return Field(wanted.lower(), (), options.encoding)
    keys = lookup(_records(examples, options.encoding), wanted.removeprefix("json."))
    return Field("json", keys, options.encoding) if keys else None


def _values(field: Field, examples: list[Example]) -> list[Any]:
    values = [field.value(example.get(field.extension)) for example in examples]
    return [value.strip() if isinstance(value, str) else value for value in values]


def _is_plain(field: Field, examples: list[Example]) -> bool:
    records = _records(examples, field.encoding) if field.keys else []
    places = (place for record in records for place, _ in find(record, field.keys))
    return all(place[: len(field.keys)] == field.keys for place in places)


def _records(examples: list[Example], encoding: str | None = None) -> list[Any]:
    texts = (Field("json", (), encoding).decode(example.get("json")).text for example in examples)
    return [parse_row(text.strip()) for text in texts if isinstance(text, str)]


def _candidates(examples: list[Example], encoding: str | None) -> list[Field]:
    extensions = {extension: None for example in examples for extension in example}
    found = [
        Field(name, (), encoding)
        for name in extensions
        if name.rpartition(".")[2] in TEXT_EXTENSIONS
    ]
    found += [
        Field("json", keys, encoding)
        for record in _records(examples, encoding)
        for keys, value in leaves(record)
        if is_text(value)
        and keys[0] not in ("exif", "error_message")
        and (is_captionish(keys[-1]) or len(str(value).split()) >= CAPTION_WORDS)
    ]
    return list(dict.fromkeys(found))


def _all_fields(examples: list[Example]) -> str:
    names = [extension for example in examples for extension in example if extension != "json"]
    names += [str(Field("json", keys)) for r in _records(examples) for keys, _ in leaves(r)]
    faults = [record.reason for record in _records(examples) if isinstance(record, Unusable)]
    cause = f" (a .json cannot be read: {faults[0].partition(': ')[2]})" if faults else ""
    return (listed(list(dict.fromkeys(names)), 30) or "none") + cause
