"""What parquet and Arrow files share: rows in batches. A copy rebuilds only what changes."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from typing import IO, Any

import pyarrow as pa

from capcheck.datasets.errors import Damaged, until_damage
from capcheck.datasets.formats.base import Edit, Entry, Format, Record
from capcheck.datasets.places import Column, changed

TEXT_BATCH_ROWS = 4096
IMAGE_BATCH_ROWS = 16
# Small groups of rows keep the copy quick to read at random.
GROUP_BYTES = 32 * 2**20


@contextmanager
def as_damage() -> Iterator[None]:
    try:
        yield
    except pa.ArrowException as error:
        raise Damaged(f"is cut short or damaged: {str(error).partition(chr(10))[0]}") from error


def is_list(kind: Any) -> bool:
    tests = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
    return any(test(kind) for test in tests)


def item_type(kind: Any) -> Any:
    return kind.value_type if is_list(kind) else kind


def holds_bytes(kind: Any) -> bool:
    """Whether a column can hold images: plain bytes, Hugging Face's struct, or lists of them."""
    if pa.types.is_struct(kind := item_type(kind)):
        return {field.name for field in kind} == {"bytes", "path"}
    tests = (pa.types.is_binary, pa.types.is_large_binary, pa.types.is_binary_view)
    return any(test(kind) for test in tests)


class Columnar(Format):
    schema: Any
    group_starts: list[int]
    """The rows at which reading can begin."""

    @abstractmethod
    def batches(self, size: int, columns: list[str] | None, group: int = 0) -> Iterator[Any]:
        """From a group on. For a column of images, `NAME.path` asks for no more than the paths."""

    @abstractmethod
    def _writer(self, target: IO[bytes]) -> Any: ...

    @property
    def byte_columns(self) -> list[str]:
        return [field.name for field in self.schema if holds_bytes(field.type)]

    def entries(self, columns: list[str] | None = None) -> Iterator[Entry]:
        is_heavy = not columns or set(columns) & set(self.byte_columns)
        size = IMAGE_BATCH_ROWS if is_heavy else TEXT_BATCH_ROWS
        for batch in self.batches(size, self._present(columns)):
            yield from _records(batch, strict=bool(columns))

    def rewrite(self, target: IO[bytes], edit: Edit, columns: list[str] | None = None) -> None:
        size = IMAGE_BATCH_ROWS if self.byte_columns else TEXT_BATCH_ROWS
        with self._writer(target) as writer:
            waiting: list[Any] = []
            waiting_bytes, done = 0, 0
            for batch in until_damage(self.batches(size, None)):
                records = _records(batch.select(self._present(columns)), strict=False)
                kept = _edited(batch, records, edit, done)
                done += len(batch)
                waiting += kept
                waiting_bytes += sum(part.get_total_buffer_size() for part in kept)
                if waiting_bytes > GROUP_BYTES:
                    writer.write_table(pa.Table.from_batches(waiting))
                    waiting, waiting_bytes = [], 0
            if waiting:
                writer.write_table(pa.Table.from_batches(waiting))

    def shown(self, column: Column, value: Any) -> Any:
        kind = self.schema.field(column[0]).type
        if value is None or not pa.types.is_temporal(kind) or _plain(kind) == kind:
            return value
        return pa.array([value], _plain(kind)).view(kind).cast(pa.string())[0].as_py()

    def _present(self, columns: list[str] | None) -> list[str]:
        if not columns:
            return [field.name for field in self.schema if _is_light(field.type)]
        known = {*self.schema.names, *(f"{name}.path" for name in self.byte_columns)}
        return [name for name in dict.fromkeys(columns) if name in known]


def _is_light(kind: Any) -> bool:
    """Neither images nor embeddings."""
    return not re.search(r"binary|list<\w+: (?:half)?(?:float|double)", str(kind))


def _plain(kind: Any) -> Any:
    """The type with its dates and times as the integers that they are. Python holds fewer."""
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_plain(field.type)) for field in kind])
    if pa.types.is_list(kind):
        return pa.list_(kind.value_field.with_type(_plain(kind.value_type)))
    if pa.types.is_large_list(kind):
        return pa.large_list(kind.value_field.with_type(_plain(kind.value_type)))
    if pa.types.is_temporal(kind) and kind.bit_width in (32, 64):
        return pa.int32() if kind.bit_width == 32 else pa.int64()
    return kind


def _viewed(values: Any, kind: Any) -> Any:
    return values if values.type == kind else values.view(kind)


def _records(batch: Any, strict: bool) -> list[Record]:
    """Unless `strict`, a column that Python cannot hold is left out."""
    records: list[Record] = [{} for _ in range(len(batch))]
    for name, values in zip(batch.schema.names, batch.columns, strict=True):
        with suppress(*() if strict else (OverflowError, ValueError, pa.ArrowException)):
            plain = _viewed(values, _plain(values.type)).to_pylist()
            for record, value in zip(records, plain, strict=True):
                record[name] = value
    return records


def _edited(batch: Any, records: list[Record], edit: Edit, rows_before: int) -> list[Any]:
    """The batch as the copy has it, or nothing."""
    kept = [
        (position, changes)
        for position, record in enumerate(records)
        for changes in edit(rows_before + position + 1, record)
    ]
    if not kept:
        return []
    # By slices, since `take` does not know every type.
    runs = [list(run) for _, run in groupby(enumerate(kept), lambda row: row[1][0] - row[0])]
    new = pa.concat_batches([batch.slice(run[0][1][0], len(run)) for run in runs])
    for name in {str(place[0]) for _, changes in kept for place in changes}:
        field = batch.schema.field(name)
        values = [changed(records[position], changes)[name] for position, changes in kept]
        column = _viewed(pa.array(values, _plain(field.type)), field.type)
        new = new.set_column(batch.schema.get_field_index(name), field, column)
    return [new]
