"""The records of a JSON document, in an array or under their keys, read one at a time.

The standard decoder does the parsing, because streaming parsers refuse the NaN that Python and
pandas write for a missing caption, and do not give back a record's own text.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import IO, Any

from capcheck.datasets.errors import READ_ERRORS, Damaged, until_damage
from capcheck.datasets.formats.base import Edit, Entry, Format, Row
from capcheck.datasets.formats.jsontext import DECODER, as_row, dump, patched
from capcheck.datasets.formats.text import MARK, TextFile, encode
from capcheck.datasets.ledger import Ignored
from capcheck.datasets.limits import MAX_NESTING, MAX_ROW_CHARACTERS

CHUNK_CHARACTERS = 2**16
# Enough to see which arrays a document has, without holding one that maps every file name.
MAX_KEYS_OUTLINED = 200
KEY = "(key)"
"""The column that holds a record's key in its document."""
_SPACE = re.compile(rf"(?:\s+|{MARK})*+")
_NUMBER_TAIL = re.compile(r"[\d.eE+-]*")


class JsonArray(Format):
    name = "json"

    def __init__(self, text: TextFile, key: str | None = None) -> None:
        """`key` names the array in the top-level object. None if the document is the array."""
        super().__init__(text.location)
        self.text = text
        self.key = key
        self.other_lists: list[str] = []
        """The keys of the document's other arrays of records, which nothing reads."""

    def entries(self, columns: list[str] | None = None) -> Iterator[Entry]:
        yield from (Ignored(f"'{key}'", "another list of records") for key in self.other_lists)
        with self.text.open() as file:
            cursor = _Cursor(file)
            for key in cursor.members():
                if key == self.key:
                    yield from (_row(self.text, *item) for item in cursor.items())
                else:
                    cursor.skip()
            cursor.expect_end()

    def rewrite(self, target: IO[bytes], edit: Edit, columns: list[str] | None = None) -> None:
        rewrite_arrays(self.text, target, {self.key: edit})


class JsonMapping(Format):
    """Each member of the top-level object is a record, or just its caption."""

    name = "json"

    def __init__(self, text: TextFile) -> None:
        super().__init__(text.location)
        self.text = text

    def entries(self, columns: list[str] | None = None) -> Iterator[Entry]:
        return (row for row, _, _ in self._members())

    def rewrite(self, target: IO[bytes], edit: Edit, columns: list[str] | None = None) -> None:
        target.write(b"{")
        separator = "\n"
        for number, (row, key, text) in enumerate(until_damage(self._members()), 1):
            for changes in edit(number, row):
                label = dump(changes.pop((KEY,), key))
                if not text.startswith("{"):
                    changes = {place[1:]: new for place, new in changes.items()}
                target.write(encode(f"{separator}{label}: {patched(text, changes)}"))
                separator = ",\n"
        target.write(b"\n}\n")

    def _members(self) -> Iterator[tuple[Row, str | None, str]]:
        with self.text.open() as file:
            cursor = _Cursor(file)
            for key in cursor.members():
                value, text = cursor.value()
                record = value if isinstance(value, dict) else {"caption": value}
                yield _row(self.text, {**record, KEY: key}, f"{key}{text}"), key, text
            cursor.expect_end()


@dataclass
class Outline:
    first_records: dict[str | None, dict[str, Any]] = field(default_factory=dict)
    """Of each array of objects, by its key."""
    sizes: dict[str | None, int] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)
    """By key, with only the first item of an array."""
    continues: bool = False
    """Whether another value follows, as in JSON Lines."""
    damage: Exception | None = None


def outline(text: TextFile) -> Outline:
    """What a document that is an object holds."""
    found = Outline()
    try:
        with text.open() as file:
            cursor = _Cursor(file)
            for key in cursor.members():
                if len(found.values) == MAX_KEYS_OUTLINED:
                    return found
                if cursor.peek() != "[":
                    found.values[key or ""] = cursor.value()[0]
                    continue
                first = found.values[key or ""] = []
                for number, (item, _) in enumerate(cursor.items(), 1):
                    found.sizes[key] = number
                    first += [item] * (number == 1)
                    if isinstance(item, dict):
                        found.first_records.setdefault(key, item)
            found.continues = bool(cursor.peek())
    except READ_ERRORS as error:
        found.damage = error
    return found


def rewrite_arrays(source: TextFile, target: IO[bytes], edits: Mapping[str | None, Edit]) -> None:
    """Copy a document, with an edit for some of its arrays. The copy of a cut one is whole."""
    numbers = {key: count(1) for key in edits}  # Rows are counted on if a key comes twice.

    def edited(key: str | None, value: Any, text: str) -> list[str]:
        if key not in edits:
            return [text]
        row = _row(source, value, text)
        return [patched(text, changes) for changes in edits[key](next(numbers[key]), row)]

    with source.open() as file:
        cursor = _Cursor(file)
        is_object = cursor.peek() == "{"
        target.write(b"{" * is_object)
        for number, key in enumerate(until_damage(cursor.members())):
            label = ",\n" * bool(number) + (f"{dump(key)}: " if is_object else "")
            if cursor.peek() == "[":
                target.write(encode(label + "["))
                items = (
                    text for item in until_damage(cursor.items()) for text in edited(key, *item)
                )
                for position, text in enumerate(items):
                    target.write(encode("," * bool(position) + "\n" + text))
                target.write(b"\n]")
            else:
                for _, text in until_damage(map(_Cursor.value, [cursor])):
                    target.write(encode(label + text))
            if cursor.failed:
                break
        target.write(b"}" * is_object + b"\n")


def _row(source: TextFile, value: Any, text: str) -> Row:
    return source.fault_in(text) or as_row(value, text)


class _Cursor:
    def __init__(self, file: IO[str]) -> None:
        self._file = file
        self._text = ""
        self._at = 0
        self._lines_passed = 0
        self.failed = False

    def peek(self) -> str:
        """The next character that is not a space, or nothing at the end."""
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def value(self) -> tuple[Any, str]:
        """The next value and its text."""
        self.peek()
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._at)
            except RecursionError:
                raise self._damage(f"is nested more than {MAX_NESTING} levels deep") from None
            except ValueError:
                if len(self._text) - self._at > MAX_ROW_CHARACTERS:
                    limit = f"over {MAX_ROW_CHARACTERS:,} characters"
                    raise self._damage(f"has a value that is invalid or {limit}") from None
                if not self._read_more():
                    raise self._damage() from None
                continue
            if not (_NUMBER_TAIL.fullmatch(self._text, end) and self._read_more()):
                text, self._at = self._text[self._at : end], end
                return value, text

    def items(self) -> Iterator[tuple[Any, str]]:
        for _ in self._entries("[", "]"):
            yield self.value()

    def members(self) -> Iterator[str | None]:
        """Stop before each value of the top-level object, or before a top-level array."""
        if self.peek() == "[":
            yield None
            return
        for _ in self._entries("{", "}"):
            key = self.value()[0]
            self._take(":")
            yield str(key)

    def skip(self) -> None:
        for _ in self.items() if self.peek() == "[" else [self.value()]:
            pass

    def expect_end(self) -> None:
        if self.peek():
            raise Damaged("has more text after the end of its JSON document")

    def _entries(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self._take(",")
        self._at += 1

    def _take(self, mark: str) -> None:
        if self.peek() != mark:
            raise self._damage()
        self._at += 1

    def _read_more(self) -> bool:
        try:
            more = self._file.read(max(CHUNK_CHARACTERS, len(self._text) - self._at))
        except EOFError:
            return False
        if more:
            self._lines_passed += self._text.count("\n", 0, self._at)
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _damage(self, what: str = "is cut short or is not valid JSON") -> Damaged:
        self.failed = True
        line = self._lines_passed + self._text.count("\n", 0, self._at) + 1
        return Damaged(f"{what}, from line {line:,}")
