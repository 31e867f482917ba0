"""Arrow's stream format, in which `datasets` saves, and its file format."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa

from capcheck.datasets import storage
from capcheck.datasets.errors import Damaged
from capcheck.datasets.formats.columnar import IMAGE_BATCH_ROWS, Columnar, as_damage

STREAM_MARK, FILE_MARK = b"\xff\xff\xff\xff", b"ARROW1"
_END_OF_STREAM = STREAM_MARK + bytes(4)


class Arrow(Columnar):
    name = "arrow"

    def __init__(self, location: str) -> None:
        super().__init__(location)
        self.group_starts = [0]
        self._is_stream = storage.read_bytes(location, len(FILE_MARK)) != FILE_MARK
        with self._open() as reader:
            self.schema = reader.schema

    def batches(self, size: int, columns: list[str] | None, group: int = 0) -> Iterator[Any]:
        names = self.schema.names
        wanted = [
            name if name in names else name.removesuffix(".path") for name in columns or names
        ]
        if wanted != list(columns or names):  # The bytes come along with the paths.
            size = min(size, IMAGE_BATCH_ROWS)
        for whole in self._stored_batches():
            batch = whole.select(list(dict.fromkeys(wanted)))
            with as_damage():  # Arrow trusts its offsets, and a wrong one would crash it.
                batch.validate(full=True)
            yield from (batch.slice(start, size) for start in range(0, len(batch), size))

    def _stored_batches(self) -> Iterator[Any]:
        with self._open() as reader:
            if not self._is_stream:
                yield from map(reader.get_batch, range(reader.num_record_batches))
                return
            yield from reader
        # The reader takes a cut between two batches for the end.
        last = max(storage.size_of(self.location) - len(_END_OF_STREAM), 0)
        if storage.read_bytes(self.location, len(_END_OF_STREAM), last) != _END_OF_STREAM:
            raise Damaged("is cut short")

    def _writer(self, target: IO[bytes]) -> Any:
        return (pa.ipc.new_stream if self._is_stream else pa.ipc.new_file)(target, self.schema)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        """Mapped into memory where it can be, so that passing over a batch costs nothing."""
        opener = pa.memory_map if storage.is_on_disk(self.location) else storage.open_file
        with as_damage(), opener(self.location) as file:
            yield (pa.ipc.open_stream if self._is_stream else pa.ipc.open_file)(file)
