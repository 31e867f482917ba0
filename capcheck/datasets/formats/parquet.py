"""Parquet, read in batches whatever the size of its row groups."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from capcheck.datasets import storage
from capcheck.datasets.errors import Damaged, until_damage
from capcheck.datasets.formats.base import Edit, Format, Row

TEXT_BATCH_ROWS = 4096
IMAGE_BATCH_ROWS = 16
BUFFER_BYTES = 2**20
# Small row groups keep the copy quick to read at random.
ROW_GROUP_BYTES = 32 * 2**20


@contextmanager
def open_parquet(location: str) -> Iterator[Any]:
    try:
        with storage.open_content(location) as file:
            yield pq.ParquetFile(file, buffer_size=BUFFER_BYTES, pre_buffer=False)
    except pa.ArrowException as error:
        raise Damaged(f"is cut short or damaged: {str(error).splitlines()[0]}") from error


def holds_bytes(kind: Any) -> bool:
    """Whether a column of this type can hold images: plain bytes, or Hugging Face's struct."""
    if pa.types.is_struct(kind):
        return {field.name for field in kind} == {"bytes", "path"}
    tests = (pa.types.is_binary, pa.types.is_large_binary, pa.types.is_binary_view)
    return any(test(kind) for test in tests)


class Parquet(Format):
    name = "parquet"

    def __init__(self, location: str) -> None:
        super().__init__(location)
        with open_parquet(location) as file:
            self.size = file.metadata.num_rows
            self.schema = file.schema_arrow
        self.byte_columns = [field.name for field in self.schema if holds_bytes(field.type)]

    def rows(self, columns: list[str] | None = None) -> Iterator[Row]:
        size = TEXT_BATCH_ROWS if columns else IMAGE_BATCH_ROWS
        columns = columns or [field.name for field in self.schema if _is_light(field.type)]
        for batch in self._batches(size, list(dict.fromkeys(columns))):
            yield from batch.to_pylist()

    def rewrite(self, target: IO[bytes], edit: Edit, columns: list[str] | None = None) -> None:
        columns = list(dict.fromkeys(columns or self.schema.names))
        size = IMAGE_BATCH_ROWS if self.byte_columns else TEXT_BATCH_ROWS
        with pq.ParquetWriter(target, self.schema) as writer:
            waiting, waiting_bytes, done = [], 0, 0
            for batch in until_damage(self._batches(size, None)):
                waiting.append(_edited(batch, edit, columns, done))
                waiting_bytes += waiting[-1].nbytes
                done += len(batch)
                if waiting_bytes > ROW_GROUP_BYTES:
                    writer.write_table(pa.Table.from_batches(waiting))
                    waiting, waiting_bytes = [], 0
            if waiting_bytes:
                writer.write_table(pa.Table.from_batches(waiting))

    def _batches(self, size: int, columns: list[str] | None) -> Iterator[Any]:
        with open_parquet(self.location) as file:
            for group in range(file.num_row_groups):
                yield from file.iter_batches(size, [group], columns, use_threads=False)


def _is_light(kind: Any) -> bool:
    """Neither images nor embeddings."""
    return not re.search(r"binary|list<\w+: (?:half)?(?:float|double)", str(kind))


def _edited(batch: Any, edit: Edit, columns: list[str], rows_before: int) -> Any:
    positions, rows = [], []
    for position, row in enumerate(batch.select(columns).to_pylist()):
        for new in edit(rows_before + position + 1, row):
            positions.append(position)
            rows.append(new)
    kept = batch.take(pa.array(positions, pa.int64()))
    changed = pa.RecordBatch.from_pylist(rows, pa.schema(map(batch.schema.field, columns)))
    arrays = [(changed if name in columns else kept)[name] for name in batch.schema.names]
    return pa.RecordBatch.from_arrays(arrays, schema=batch.schema)
