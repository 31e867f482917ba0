"""A dictionary with an entry for each row of a dataset, which memory need not hold."""

import sqlite3
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from capcheck.core.errors import CapcheckError

# So many entries stay in memory. Fewer never touch the disk.
HELD_ENTRIES = 100_000
CACHE_KILOBYTES = 64_000
_ABSENT = object()


class DiskMap(Mapping[str, str | None]):
    """Its order is not that of insertion. The file has no name, so not even a kill leaves it."""

    def __init__(self) -> None:
        self._held: dict[str, str | None] = {}
        self._database: sqlite3.Connection | None = None
        # A writer asks about one row several times.
        self._last: tuple[str | None, Any] = None, _ABSENT

    def __setitem__(self, key: str, value: str | None) -> None:
        self._held[key] = value
        if len(self._held) > HELD_ENTRIES:
            self._write()

    def __getitem__(self, key: str) -> str | None:
        if (value := self._find(key)) is _ABSENT:
            raise KeyError(key)
        return value

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and self._find(key) is not _ABSENT

    def __bool__(self) -> bool:
        return bool(self._held or self._database)

    def __len__(self) -> int:
        if self._database is None:
            return len(self._held)
        with _explained():
            return self._write().execute("SELECT count(*) FROM map").fetchone()[0]

    def __iter__(self) -> Iterator[str]:
        if self._database is None:
            yield from self._held
            return
        with _explained():
            yield from (_text(key) for (key,) in self._write().execute("SELECT key FROM map"))

    def _find(self, key: str) -> Any:
        if self._database is None or key in self._held:
            return self._held.get(key, _ABSENT)
        if self._last[0] != key:
            query = "SELECT value FROM map WHERE key = ?"
            row = self._database.execute(query, (_bytes(key),)).fetchone()
            self._last = key, _ABSENT if row is None else None if row[0] is None else _text(row[0])
        return self._last[1]

    def _write(self) -> sqlite3.Connection:
        held = self._held.items()
        rows = ((_bytes(key), None if value is None else _bytes(value)) for key, value in held)
        with _explained():
            if self._database is None:
                self._database = sqlite3.connect("", check_same_thread=False)
                weakref.finalize(self, self._database.close)
                self._database.executescript(
                    f"PRAGMA journal_mode = OFF; PRAGMA cache_size = -{CACHE_KILOBYTES};"
                    "CREATE TABLE map (key BLOB PRIMARY KEY, value BLOB) WITHOUT ROWID"
                )
            # Never committed: within one transaction, a look-up costs least.
            self._database.executemany("INSERT OR REPLACE INTO map VALUES (?, ?)", rows)
        self._held, self._last = {}, (None, _ABSENT)
        return self._database


def _bytes(text: str) -> bytes:
    """A file's name need not be valid UTF-8."""
    return text.encode(errors="surrogatepass")


def _text(data: bytes) -> str:
    return data.decode(errors="surrogatepass")


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise CapcheckError(
            f"Cannot write a temporary file: {error}. Free some space, or set TMPDIR to a folder "
            "that has more."
        ) from error
