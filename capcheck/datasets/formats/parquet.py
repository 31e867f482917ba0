"""Parquet, read in batches whatever the size of its row groups."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from typing import IO, Any

import pyarrow.parquet as pq

from capcheck.datasets import storage
from capcheck.datasets.formats.columnar import Columnar, as_damage

BUFFER_BYTES = 2**20


class Parquet(Columnar):
    name = "parquet"

    def __init__(self, location: str) -> None:
        super().__init__(location)
        with self._open() as file:
            self.size = file.metadata.num_rows
            self.schema = file.schema_arrow
            sizes = [file.metadata.row_group(n).num_rows for n in range(file.num_row_groups)]
            leaves = [file.schema.column(n).path for n in range(len(file.schema))]
        self.group_starts = [0, *accumulate(sizes[:-1])]
        # In a list of images the paths lie deeper, under names that each writer chooses.
        self._leaves = {
            f"{name}.path": leaf
            for name in self.byte_columns
            for leaf in leaves
            if leaf.startswith(f"{name}.") and leaf.endswith(".path")
        }

    def batches(self, size: int, columns: list[str] | None, group: int = 0) -> Iterator[Any]:
        leaves = columns and [self._leaves.get(name, name) for name in columns]
        with self._open() as file:
            for number in range(group, file.num_row_groups):
                yield from file.iter_batches(size, [number], leaves, use_threads=False)

    def _writer(self, target: IO[bytes]) -> Any:
        return pq.ParquetWriter(target, self.schema)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        with as_damage(), storage.open_content(self.location) as file:
            yield pq.ParquetFile(file, buffer_size=BUFFER_BYTES, pre_buffer=False)
