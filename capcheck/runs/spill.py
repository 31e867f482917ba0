"""Regrouping more rows than memory holds, by way of a temporary file."""

import io
from collections import defaultdict
from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile, gettempdir
from typing import IO, Self

import polars as pl

from capcheck.core.errors import CapcheckError

# So many rows stay in memory. Fewer never touch the disk.
HELD_ROWS = 200_000
# What is still too large after one split is split again.
SPLIT_INTO = 64
_SHELF = "__shelf"


def compact(table: pl.DataFrame) -> pl.DataFrame:
    """For a few rows that are kept long. Their strings hold on to all that was read with them."""
    return pl.read_ipc_stream(table.write_ipc_stream(None).getvalue())


class Shelves:
    """Tables of one schema, whose rows are put on numbered shelves and read back shelf by shelf."""

    def __init__(self) -> None:
        self._held: list[pl.DataFrame] = []
        self._file: IO[bytes] | None = None
        self._places: dict[int, list[tuple[int, int]]] = defaultdict(list)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._file:
            self._file.close()

    def put(self, table: pl.DataFrame, shelf: pl.Expr) -> None:
        self._held.append(compact(table).with_columns(shelf.alias(_SHELF)))
        if sum(map(len, self._held)) > HELD_ROWS:
            self._write()

    def on(self, shelf: int) -> Iterator[pl.DataFrame]:
        """Its rows in the order in which they came, in one piece at least if any table was put."""
        for start, size in self._places[shelf]:
            assert self._file is not None
            self._file.seek(start)
            yield pl.read_ipc_stream(self._file.read(size))
        if self._held[1:]:
            self._held = [pl.concat(self._held, rechunk=True)]
        yield from (held.filter(pl.col(_SHELF) == shelf).drop(_SHELF) for held in self._held)

    def _write(self) -> None:
        held = pl.concat(self._held)
        self._held = [held.clear()]
        try:
            file = self._file = self._file or TemporaryFile(buffering=0)  # noqa: SIM115
            for (shelf,), rows in held.partition_by(_SHELF, as_dict=True).items():
                data = rows.drop(_SHELF).write_ipc_stream(None, compression="lz4").getbuffer()
                self._places[shelf].append((file.seek(0, io.SEEK_END), len(data)))
                while data:
                    data = data[file.write(data) :]
        except OSError as error:
            raise CapcheckError(
                f"Cannot write a temporary file in {gettempdir()}: {error.strerror or error}. "
                "Free some space, or set TMPDIR to a folder that has more."
            ) from error


def by_key(tables: Iterable[pl.DataFrame], key: str, depth: int = 0) -> Iterator[pl.DataFrame]:
    """The same rows in other tables, such that those with one `key` are in one, in their order.

    Each has at most `HELD_ROWS`, unless a single key has more.
    """
    tables, held = iter(tables), []
    for table in tables:
        held.append(compact(table))
        if sum(map(len, held)) > HELD_ROWS and pl.concat(one[key] for one in held).n_unique() > 1:
            break
    else:
        yield from [pl.concat(held, rechunk=True)] if held else ()
        return
    shelf = pl.col(key).hash(depth) % SPLIT_INTO
    with Shelves() as shelves:
        while held:
            shelves.put(held.pop(0), shelf)
        for table in tables:
            shelves.put(table, shelf)
        for number in range(SPLIT_INTO):
            yield from filter(len, by_key(shelves.on(number), key, depth + 1))
