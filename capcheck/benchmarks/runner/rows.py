"""Benchmark files as rows that know their file and line, so that a complaint can name them."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, TypeVar

from PIL import Image

from capcheck.core.errors import CapcheckError
from capcheck.core.files import encoding_of, write_atomic
from capcheck.core.text import digest
from capcheck.core.types import Picture
from capcheck.datasets.images import picture_of

FEWEST_COLUMNS = 3
"""Every format has more, so a narrower row above the header is a title."""
_HEADER = re.compile(r"""\w["' ]*([,;\t|])["' ]*\w+["' ]*\1["' ]*\w""")
_SPACE = re.compile(r"[\s,:]*")


class Photo:
    """An item's image. Its file is read only if the item is asked, and is not kept in memory."""

    def __init__(self, read: Callable[[], bytes]) -> None:
        self._read = read

    @cached_property
    def picture(self) -> Picture:
        return Picture(digest(self._read()), lambda: picture_of(self._read()).load())


@dataclass(frozen=True)
class Row:
    file: Path
    place: str
    values: Mapping[str, Any]

    def error(self, problem: str) -> CapcheckError:
        return CapcheckError(f"{self.file}, {self.place}: {problem}")

    def has(self, name: str) -> bool:
        return self.values.get(name) not in (None, "", [])

    def text(self, name: str, default: str | None = None) -> str:
        if not self.has(name):
            if default is not None:
                return default
            found = ", ".join(filter(self.has, self.values)) or "nothing"
            raise self.error(f"{name!r} is missing or empty. The item has: {found}.")
        value = self.values[name]
        if not isinstance(value, str | int | float) or not str(value).strip():
            raise self.error(f"{name!r} must be text, and is {str(value)[:60]!r}.")
        return str(value).strip()

    def texts(self, name: str) -> list[str]:
        """A list of strings. One string counts as a list of one, and a missing field as none."""
        value = self.values[name] if self.has(name) else []
        values = value if isinstance(value, list) else [value]
        return [Row(self.file, self.place, {name: item}).text(name) for item in values]

    def flag(self, name: str) -> bool:
        return str(self.values.get(name)).strip().lower() in ("true", "1")

    def photo(self, name: str, images: Path | None) -> Photo:
        value = self.values.get(name)
        if isinstance(value, dict):  # as Hugging Face stores an image
            value = value.get("bytes") or value.get("path")
        if isinstance(value, bytes):
            return Photo(lambda: value)
        return self.find(value if isinstance(value, str) and value else self.text(name), images)

    def find(self, image: str, images: Path | None) -> Photo:
        """Look in `images` if it is given, then beside the file, then one folder up."""
        relative = image.strip().replace("\\", "/")
        folders = [*filter(None, [images]), self.file.parent, self.file.absolute().parent.parent]
        for folder in folders:
            if (folder / relative).is_file():
                return Photo((folder / relative).read_bytes)
        raise self.error(
            f"there is no image at {folders[0] / relative}. Name its folder with --images."
        )


def read_rows(file: Path) -> list[Row]:
    """Read JSONL, a JSON array, CSV, TSV or parquet. Field names lose their case and spacing."""
    rows = [
        Row(
            file,
            place,
            {"_".join(str(name).lower().split()): value for name, value in values.items()},
        )
        for place, values in _objects(file)
    ]
    if not rows:
        raise CapcheckError(f"{file} holds no items.")
    return rows


def read_members(file: Path) -> dict[str, Row]:
    """Read a JSON object whose values are objects."""
    text = read_text(file)
    if not isinstance(_parse(file, text, 1), dict):
        raise CapcheckError(f"{file}, line 1: expected a JSON object.")
    parts = list(_parts(text))
    return {
        key: Row(file, place, _object(file, place, value))
        for (place, key), (_, value) in zip(parts[::2], parts[1::2], strict=True)
    }


def read_text(file: Path) -> str:
    data = file.read_bytes()
    text = data.decode(encoding_of(data), "replace").replace("\ufeff", "")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _objects(file: Path) -> Iterator[tuple[str, Mapping[str, Any]]]:
    if file.suffix.lower() == ".parquet":
        yield from _parquet_objects(file)
        return
    text = read_text(file)
    if file.suffix.lower() in (".csv", ".tsv"):
        yield from _csv_objects(file, text)
    elif text.lstrip().startswith("["):
        _parse(file, text, 1)
        yield from ((place, _object(file, place, value)) for place, value in _parts(text))
    else:
        for number, line in enumerate(text.split("\n"), 1):
            if line.strip():
                yield f"line {number}", _object(file, f"line {number}", _parse(file, line, number))


def _parquet_objects(file: Path) -> Iterator[tuple[str, Mapping[str, Any]]]:
    import pyarrow
    import pyarrow.parquet

    try:
        rows = pyarrow.parquet.read_table(file).to_pylist()
    except pyarrow.ArrowException as error:
        raise CapcheckError(f"{file} is not a whole parquet file: {error}") from error
    return ((f"row {number}", row) for number, row in enumerate(rows, 1))


def _csv_objects(file: Path, text: str) -> Iterator[tuple[str, Mapping[str, Any]]]:
    delimiter = max(",;\t|", key=_header_line(text).count)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    header: list[str] = []
    try:
        for cells in reader:
            if not any(cell.strip() for cell in cells):
                continue
            if not header:
                header = cells if sum(map(bool, cells)) >= FEWEST_COLUMNS else []
            elif any(cells[len(header) :]):
                raise csv.Error(f"{len(cells)} cells under a header of {len(header)}")
            else:
                yield f"line {reader.line_num}", dict(zip(header, cells, strict=False))
    except csv.Error as error:
        raise CapcheckError(f"{file}, line {reader.line_num}: {error}.") from error


def _header_line(text: str) -> str:
    lines = (line for line in io.StringIO(text) if _HEADER.search(line))
    return next(lines, "")


def _parse(file: Path, text: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise CapcheckError(f"{file}, line {line}: not valid JSON ({error.msg}).") from error
    except (RecursionError, ValueError) as error:
        raise CapcheckError(f"{file}, line {first_line}: cannot be read ({error}).") from error


def _object(file: Path, place: str, value: Any) -> Mapping[str, Any]:
    if not isinstance(value, dict):
        raise CapcheckError(f"{file}, {place}: expected a JSON object.")
    return value


def _parts(text: str) -> Iterator[tuple[str, Any]]:
    """The values in a valid JSON array, or the keys and values in an object, with their lines."""
    decoder, line, counted = json.JSONDecoder(), 1, 0
    end = len(text) - len(text.lstrip()) + 1
    while (gap := _SPACE.match(text, end)) and text[start := gap.end()] not in "]}":
        line, counted = line + text.count("\n", counted, start), start
        value, end = decoder.raw_decode(text, start)
        yield f"line {line}", value


class _Item(Protocol):
    @property
    def id(self) -> str: ...


Item = TypeVar("Item", bound=_Item)


def parse_items(rows: Iterable[Row], parse: Callable[[Row], Item]) -> list[Item]:
    items = []
    places: dict[str, str] = {}
    for row in rows:
        item = parse(row)
        if item.id in places:
            raise row.error(f"the id {item.id!r} is already used at {places[item.id]}.")
        places[item.id] = row.place
        items.append(item)
    return items


def choose(
    items: Sequence[Item], limit: int | None, seed: int, kind: Callable[[Item], str] = lambda _: ""
) -> list[Item]:
    """A seeded sample that takes from each kind in turn. A higher limit only adds to it."""
    if limit is None:
        return list(items)
    turns: Counter[str] = Counter()
    turn = {}
    shuffled = sorted(items, key=lambda item: digest(seed, item.id))
    for item in shuffled:
        turn[item.id] = turns[kind(item)]
        turns[kind(item)] += 1
    chosen = {item.id for item in sorted(shuffled, key=lambda item: turn[item.id])[:limit]}
    return [item for item in items if item.id in chosen]


def write_rows(file: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    write_atomic(file, "".join(json.dumps(row) + "\n" for row in rows))


def png(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=3)
    return file.getvalue()
