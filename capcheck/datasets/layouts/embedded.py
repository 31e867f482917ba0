"""Parquet that holds its images: Hugging Face's `struct<bytes, path>`, or img2dataset's `jpg`."""

import threading
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import accumulate
from typing import Any

import pyarrow as pa

from capcheck.core.errors import BadImage
from capcheck.core.types import Sample
from capcheck.datasets import storage
from capcheck.datasets.columns import IMAGE_NAMES, Columns, get, plain
from capcheck.datasets.copying import Copy
from capcheck.datasets.errors import READ_ERRORS, describe_damage
from capcheck.datasets.formats.parquet import IMAGE_BATCH_ROWS, Parquet, open_parquet
from capcheck.datasets.images import check_bytes, has_image_header
from capcheck.datasets.layouts.rows import RowSource, as_path
from capcheck.datasets.names import IMAGE_EXTENSIONS, Root, escape
from capcheck.datasets.options import ReadOptions
from capcheck.datasets.source import Unusable, make_sample, numbered

# Threads ask for neighbouring rows out of order, and going back means reading the group again.
RECENT_BYTES = 48 * 2**20
OPEN_FILES = 3


def image_column(table: Parquet, columns: Columns, options: ReadOptions) -> str | None:
    """The column of images, if the file holds them itself."""
    if chosen := columns.named(options.image_column, "--image-column"):
        return chosen[0] if chosen[0] in table.byte_columns else None
    structs = [key for key in table.byte_columns if _is_struct(table, key)]
    named = [key for key in table.byte_columns if plain(key) in IMAGE_NAMES | IMAGE_EXTENSIONS]
    found = structs or named or [key for key in table.byte_columns if _holds_images(table, key)]
    if len(found) > 1:
        raise columns.ambiguous(found, "image")
    return found[0] if found else None


def _is_struct(table: Parquet, key: str) -> bool:
    return pa.types.is_struct(table.schema.field(key).type)


def _holds_images(table: Parquet, key: str) -> bool:
    with open_parquet(table.location) as file:
        batch = next(file.iter_batches(IMAGE_BATCH_ROWS, columns=[key]), None)
    return batch is not None and any(
        has_image_header(data) for data in batch[0].to_pylist() if data
    )


class Embedded(RowSource):
    def __init__(
        self, table: Parquet, root: Root, columns: Columns, options: ReadOptions, key: str
    ) -> None:
        super().__init__(table, root)
        self._has_paths = _is_struct(table, key)
        self.layout = "Hugging Face parquet" if self._has_paths else "img2dataset parquet"
        self.image_column = (key,)
        self.caption_column = columns.caption(options, [self.image_column])
        self.reference_column = columns.named(options.reference_column, "--reference-column")
        self.notes += columns.notes
        self._version = storage.details(self.location)
        if root.images:
            self.use_folders(storage.parent(self.location), root.images)

    def columns(self) -> list[str]:
        return [self.image_column[0], self.caption_column[0]]

    def samples(self) -> Iterator[Sample]:
        """Reads no image until it is asked for, so that counting and sampling stay cheap."""
        key = self.image_column[0]
        used = [column[0] for column in (self.caption_column, self.reference_column) if column]
        for number, row in enumerate(self.table.rows(used + [f"{key}.path"] * self._has_paths), 1):
            path = as_path(get(row, (key, "path")))
            image = f"{self.name}#{number}"
            image += f"/{escape(storage.base_name(path))}" if isinstance(path, str) else ""
            read, reference = partial(self.read_inside, number), get(row, self.reference_column)
            for sample_id, caption in numbered(self.row_id(number), get(row, self.caption_column)):
                yield make_sample(sample_id, image, caption, read, reference)

    def check_inside(self, position: int) -> None:
        if not storage.is_url(self.location):
            self.read_inside(position)

    def read_inside(self, position: int) -> bytes:
        try:
            cursor = _cursor(self.location, self.image_column[0], self._version)
            return self._bytes(cursor.value(position - 1))
        except READ_ERRORS as error:
            raise BadImage(f"unreadable image: {describe_damage(self.name, error)}") from error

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
        return self.root.read(self.image_name(path))

    def images_hint(self) -> str:
        return "If the rows hold only paths, give the folder of the images with --images."

    def copied(self, copy: Copy, value: Any) -> Any:
        """An image that was only a path moves into the file, where `datasets` always finds it."""
        if isinstance(value, dict) and value["bytes"] is None:
            with suppress(BadImage):
                data = self._bytes(value)
                if has_image_header(data) and self._can_hold_bytes():
                    return {"bytes": data, "path": storage.base_name(str(as_path(value)))}
                return super().copied(copy, value)
        return value

    def _can_hold_bytes(self) -> bool:
        assert isinstance(self.table, Parquet)
        return not pa.types.is_null(
            self.table.schema.field(self.image_column[0]).type["bytes"].type
        )


class _Cursor:
    """Any row of one column, at little cost when rows are asked for roughly in order."""

    def __init__(self, location: str, key: str) -> None:
        self._location = location
        self._key = key
        with open_parquet(location) as file:
            sizes = [file.metadata.row_group(i).num_rows for i in range(file.num_row_groups)]
        self._starts = [0, *accumulate(sizes)]
        self._lock = threading.Lock()
        self._recent: deque[tuple[int, Any]] = deque()
        self._recent_bytes = 0
        self._batches: Iterator[Any] = iter(())
        self._next_row: int | None = None

    def value(self, row: int) -> Any:
        if not 0 <= row < self._starts[-1]:
            raise BadImage("missing image: the file has no such row")
        with self._lock:
            for start, values in reversed(self._recent):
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
        with open_parquet(self._location) as file:
            for group in range(first, file.num_row_groups):
                for batch in file.iter_batches(IMAGE_BATCH_ROWS, [group], [self._key], False):
                    yield batch[0]

    def _remember(self, start: int, values: Any) -> None:
        self._recent.append((start, values))
        self._recent_bytes += values.nbytes
        while self._recent_bytes > RECENT_BYTES and len(self._recent) > 2:
            self._recent_bytes -= self._recent.popleft()[1].nbytes


@lru_cache(OPEN_FILES)
def _cursor(location: str, key: str, version: object) -> _Cursor:
    return _Cursor(location, key)
