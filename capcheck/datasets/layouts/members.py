"""Captions in files named after their image: `txt`, or a field such as `json.recaption`."""

from dataclasses import dataclass
from typing import Any

from capcheck.core.errors import CapcheckError
from capcheck.datasets.columns import (
    CAPTION_NAMES,
    Column,
    get,
    is_captionish,
    is_text,
    lookup,
    plain,
    replaced,
)
from capcheck.datasets.copying import Copy
from capcheck.datasets.errors import NotCaptions
from capcheck.datasets.formats.jsonl import dump, parse_row
from capcheck.datasets.formats.text import decode, encode, ending
from capcheck.datasets.names import listed
from capcheck.datasets.options import ReadOptions
from capcheck.datasets.source import Unusable, kept_captions

TEXT_EXTENSIONS = ("txt", "caption", "text")
SAMPLES_PROBED = 32
# Larger files are not looked into when choosing the caption's field.
PROBED_FILE_BYTES = 2**20
# Text of this many words is named as a candidate for the caption, whatever its key.
CAPTION_WORDS = 4

Example = dict[str, bytes]
"""The small files of one sample, by extension."""


@dataclass(frozen=True, slots=True)
class Field:
    extension: str
    keys: Column = ()

    def __str__(self) -> str:
        return ".".join((self.extension, *self.keys))

    def value(self, data: bytes | Unusable | None) -> Any:
        if not isinstance(data, bytes):
            return data or Unusable(f"missing caption: no .{self.extension} file")
        text = decode(data).strip()
        if not self.keys:
            return text.replace("\r\n", "\n").replace("\r", "\n")
        record = parse_row(text)
        return record if isinstance(record, Unusable) else get(record, self.keys)

    def with_value(self, data: bytes, value: Any) -> bytes:
        if value == self.value(data):
            return data
        text = decode(data)
        record = parse_row(text.strip()) if self.keys else None
        if isinstance(record, dict):
            value = dump(replaced(record, self.keys, value))
        return encode(value + ending(text))


@dataclass(frozen=True, slots=True)
class Fields:
    caption: Field
    reference: Field | None
    notes: tuple[str, ...]


def edited_files(copy: Copy, row_id: str, field: Field, files: Example) -> Example | None:
    """A sample's caption files as the copy has them, or None if it is not kept."""
    old = field.value(files.get(field.extension))
    for new in kept_captions(copy, row_id, old):
        if new is old or new == old:
            return files
        edited = {**files, field.extension: field.with_value(files.get(field.extension, b""), new)}
        # img2dataset writes the caption twice, and training code may read either.
        twin = Field("txt") if field.keys else Field("json", ("caption",))
        if twin.extension in files and twin.value(files[twin.extension]) == old:
            edited[twin.extension] = twin.with_value(files[twin.extension], new)
        return edited
    return None


def choose_fields(name: str, examples: list[Example], options: ReadOptions) -> Fields:
    found = _candidates(examples)
    reference = _named(name, examples, options.reference_column, "--reference-column")
    caption = _named(name, examples, options.caption_column, "--caption-column")
    free = [field for field in found if field != reference]
    caption = caption or _usual(name, free, examples)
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
    return Fields(caption, reference, (f"Captions are read from the field '{caption}'.{rest}",))


def _usual(name: str, found: list[Field], examples: list[Example]) -> Field:
    for extension in TEXT_EXTENSIONS:
        if Field(extension) in found:
            return Field(extension)
    likely = [field for field in found if not field.keys or is_captionish(field.keys[-1])]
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


def _named(name: str, examples: list[Example], wanted: str | None, option: str) -> Field | None:
    if wanted is None:
        return None
    wanted = wanted.lstrip(".")
    if wanted != "json" and any(wanted.lower() in example for example in examples):
        return Field(wanted.lower())
    if keys := lookup(_records(examples), wanted.removeprefix("json.")):
        return Field("json", keys)
    raise NotCaptions(
        f"{name} has no field '{wanted}'. Its fields are: {_all_fields(examples)}. "
        f"Give one of them to {option}."
    )


def _values(field: Field, examples: list[Example]) -> list[Any]:
    values = [field.value(example.get(field.extension)) for example in examples]
    return [value.strip() if isinstance(value, str) else value for value in values]


def _records(examples: list[Example]) -> list[Any]:
    return [parse_row(decode(example["json"]).strip()) for example in examples if "json" in example]


def _leaves(value: Any, keys: Column = ()) -> list[tuple[Column, Any]]:
    if not isinstance(value, dict):
        return [(keys, value)] if keys else []
    return [leaf for key, inner in value.items() for leaf in _leaves(inner, (*keys, key))]


def _candidates(examples: list[Example]) -> list[Field]:
    extensions = {extension: None for example in examples for extension in example}
    found = [Field(name) for name in extensions if name.rpartition(".")[2] in TEXT_EXTENSIONS]
    found += [
        Field("json", keys)
        for record in _records(examples)
        for keys, value in _leaves(record)
        if is_text(value)
        and keys[0] not in ("exif", "error_message")
        and (is_captionish(keys[-1]) or len(str(value).split()) >= CAPTION_WORDS)
    ]
    return list(dict.fromkeys(found))


def _all_fields(examples: list[Example]) -> str:
    names = [extension for example in examples for extension in example if extension != "json"]
    names += [str(Field("json", keys)) for r in _records(examples) for keys, _ in _leaves(r)]
    return listed(list(dict.fromkeys(names)), 30) or "none"
