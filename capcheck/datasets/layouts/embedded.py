"""Parquet or Arrow that holds its images: Hugging Face's `struct<bytes, path>`, or plain bytes."""

import threading
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import pyarrow as pa

from capcheck.core.errors import BadImage
from capcheck.datasets import storage
from capcheck.datasets.columns import IMAGE_NAMES, Columns, plain
from capcheck.datasets.copying import Copy
from capcheck.datasets.errors import READ_ERRORS, describe_damage
from capcheck.datasets.formats.base import Record
from capcheck.datasets.formats.columnar import IMAGE_BATCH_ROWS, Columnar, is_list, item_type
from capcheck.datasets.images import check_bytes, has_image_header
from capcheck.datasets.layouts.captions import LIST_MARKERS, MARKERS, Captions
from capcheck.datasets.layouts.chat import conversation_in
from capcheck.datasets.layouts.rows import RowSource, View
from capcheck.datasets.names import IMAGE_EXTENSIONS, Root, escape
from capcheck.datasets.options import ReadOptions
from capcheck.datasets.paths import as_path
from capcheck.datasets.places import Changes, find
from capcheck.datasets.source import Content, Unusable

# Threads ask for neighbouring rows out of order, and going back means reading the group again.
RECENT_BYTES = 48 * 2**20
OPEN_FILES = 3


def image_column(table: Columnar, columns: Columns, options: ReadOptions) -> str | None:
    """The column of images, if the file holds them itself."""
    if chosen := columns.named(options.image_column, "--image-column"):
        return str(chosen[0]) if chosen[0] in table.byte_columns else None
    structs = [key for key in table.byte_columns if _is_struct(table, key)]
    named = [key for key in table.byte_columns if plain(key) in IMAGE_NAMES | IMAGE_EXTENSIONS]
    found = structs or named or [key for key in table.byte_columns if _holds_images(table, key)]
    found = [key for key in found if not is_list(table.schema.field(key).type)] or found
    if len(found) > 1:
        raise columns.ambiguous(found, "image")
    return found[0] if found else None


def _is_struct(table: Columnar, key: str) -> bool:
    return pa.types.is_struct(item_type(table.schema.field(key).type))


def _holds_images(table: Columnar, key: str) -> bool:
    batch = next(table.batches(IMAGE_BATCH_ROWS, [key]), None)
    values = [] if batch is None else find(batch.to_pylist(), (key,))
    return any(has_image_header(data) for _, data in values if data)


class Embedded(RowSource):
    table: Columnar

    def __init__(
        self, table: Columnar, root: Root, columns: Columns, options: ReadOptions, key: str
    ) -> None:
        super().__init__(table, root)
        self._key = key
        self._has_paths = _is_struct(table, key)
        self._has_lists = is_list(table.schema.field(key).type)
        self._version = storage.details(self.location)
        self.image_columns = [(key,)]
        if talk := conversation_in(columns, options, holds_images=True):
            self.captions, self.layout = talk, f"{talk.layout} in {table.name}"
            self.notes += talk.notes
        else:
            markers = LIST_MARKERS if self._has_lists else MARKERS
            self.captions = Captions(columns.caption(options, self.image_columns), markers)
            self.layout = f"{'Hugging Face' if self._has_paths else 'img2dataset'} {table.name}"
        self.finish(columns, options)

    def find_images(self) -> None:
        if self.root.images:
            self.locator.use(storage.parent(self.location), self.root.images)

    def contents(self) -> Iterator[Content]:
        """Reads no image until it is asked for, so that counting and sampling stay cheap."""
        columns = [name for name in self.columns() or () if name != self._key]
        if self._has_paths or self._has_lists:
            columns.append(f"{self._key}.path" if self._has_paths else self._key)
        return self.contents_of(self.table.entries(columns))

    def contents_outside(self) -> Iterator[Content]:
        return self.contents() if self._side_files else iter(())

    def image_at(self, number: int, view: View) -> tuple[str, Callable[[], bytes]] | Unusable:
        if isinstance(view.value, Unusable):
            return view.value
        path = as_path(view.value)
        name = self.name_inside(number, view)
        name += f"/{escape(storage.base_name(path))}" if isinstance(path, str) else ""
        return name, partial(self.read_inside, number, view.number)

    def check_inside(self, position: int, view: int = 1) -> None:
        if not storage.is_url(self.location):
            self.read_inside(position, view)

    def read_inside(self, position: int, view: int = 1) -> bytes:
        try:
            cursor = _cursor(type(self.table), self.location, self._key, self._version)
            value = cursor.value(position - 1)
        except READ_ERRORS as error:
            raise BadImage(f"unreadable image: {describe_damage(self.name, error)}") from error
        images = value if isinstance(value, list) else [value]
        return self._bytes(images[view - 1] if 0 < view <= len(images) else None)

    def _bytes(self, value: Any) -> bytes:
        data = value["bytes"] if isinstance(value, dict) else value
        if data:
            check_bytes(len(data))
            return data
        if data is not None:
            raise BadImage("empty image")
        if not isinstance(value, dict) or not value["path"]:
            raise BadImage("missing image: the row holds none")
        path = as_path(value)
        if isinstance(path, Unusable):
            raise BadImage(path.reason)
        return self.root.read(self.locator.name_of(path))

    def images_hint(self) -> str:
        return "If the rows hold only paths, give the folder of the images with --images."

    def copy_image(self, copy: Copy, record: Record, view: View) -> Changes:
        """An image that was only a path moves into the file, where `datasets` always finds it."""
        if isinstance(view.value, dict) and view.value["bytes"] is None:
            with suppress(BadImage):
                data = self._bytes(view.value)
                if has_image_header(data) and self._can_hold_bytes():
                    name = storage.base_name(str(as_path(view.value)))
                    return {view.place: {"bytes": data, "path": name}}
                return super().copy_image(copy, record, view)
        return {}

    def _can_hold_bytes(self) -> bool:
        return not pa.types.is_null(
            item_type(self.table.schema.field(self._key).type)["bytes"].type
        )


class _Cursor:
    """Any row of one column, at little cost when rows are asked for roughly in order."""

    def __init__(self, table: Columnar, key: str) -> None:
        self._table = table
        self._key = key
        self._starts = table.group_starts
        self._lock = threading.Lock()
        self._recent: deque[tuple[int, Any]] = deque()
        self._recent_bytes = 0
        self._batches: Iterator[Any] = iter(())
        self._next_row: int | None = None

    def value(self, row: int) -> Any:
        if row < 0:
            raise BadImage("missing image: the file has no such row")
        with self._lock:
            for start, values in () if row == self._next_row else reversed(self._recent):
                if start <= row < start + len(values):
                    return values[row - start].as_py()
            group = bisect_right(self._starts, row) - 1
            start, self._next_row = self._next_row, None
            if start is None or not self._starts[group] <= start <= row:
                start, self._batches = self._starts[group], self._read_from(group)
            for values in self._batches:
                self._remember(start, values)
                if row < start + len(values):
                    self._next_row = start + len(values)
                    return values[row - start].as_py()
                start += len(values)
        raise BadImage("missing image: the file has no such row")

    def _read_from(self, first: int) -> Iterator[Any]:
        return (batch[0] for batch in self._table.batches(IMAGE_BATCH_ROWS, [self._key], first))

    def _remember(self, start: int, values: Any) -> None:
        self._recent.append((start, values))
        self._recent_bytes += values.nbytes
        while self._recent_bytes > RECENT_BYTES and len(self._recent) > 2:
            self._recent_bytes -= self._recent.popleft()[1].nbytes


@lru_cache(OPEN_FILES)
def _cursor(kind: Callable[[str], Columnar], location: str, key: str, version: object) -> _Cursor:
    return _Cursor(kind(location), key)
