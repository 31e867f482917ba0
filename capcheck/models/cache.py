"""Model outputs on disk, keyed by content, model revision and prompt.

SQLite makes each write atomic, so a killed audit keeps what it had computed, and several audits
can share one cache.
"""

import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Self, TypeVar

from capcheck.core.errors import CapcheckError
from capcheck.core.progress import say
from capcheck.models import upkeep

LOCK_WAIT_SECONDS = 120
KEYS_PER_QUERY = 500
USES_PER_WRITE = 5_000
# Trimming reads the whole table, so it leaves room for the next few audits.
TRIMMED_SHARE = 0.9
_SCHEMA = """
CREATE TABLE IF NOT EXISTS entries (
    key TEXT PRIMARY KEY, kind TEXT, used INTEGER, checksum INTEGER, value BLOB
)
"""
# The statements here are fixed, so a plain error or a broken constraint comes from the file too.
_DAMAGED = {
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_ERROR,
    sqlite3.SQLITE_CONSTRAINT,
}

T = TypeVar("T")


def cache_folder() -> Path:
    if chosen := os.environ.get("CAPCHECK_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "capcheck"


class Cache:
    """A thread-safe map from keys to bytes. Damaged entries read as missing."""

    def __init__(self, folder: Path | None = None) -> None:
        self.path = (folder or cache_folder()) / "outputs.sqlite"
        self.cap = upkeep.size_cap()
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._opened = int(time.time())
        self._reused: set[str] = set()
        self._trimmed_to = 0
        self._outgrown = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self.close(trim=error is None)  # interrupted work is going to be resumed

    def get_many(self, keys: Iterable[str]) -> dict[str, bytes]:
        return {
            key: value
            for key, _, checksum, value in self._select(keys)
            if isinstance(value, bytes) and zlib.crc32(value) == checksum
        }

    def get(self, key: str) -> bytes | None:
        return self.get_many([key]).get(key)

    def put_many(self, kind: str, values: Mapping[str, bytes]) -> None:
        """Store values. `kind` says what they are, to a user and to eviction."""
        now = int(time.time())
        rows = [(key, kind, now, zlib.crc32(value), value) for key, value in values.items()]
        self._run(lambda db: db.executemany("REPLACE INTO entries VALUES (?,?,?,?,?)", rows))

    def put(self, kind: str, key: str, value: bytes) -> None:
        self.put_many(kind, {key: value})

    def size(self) -> int:
        return self._run(upkeep.size_of)

    def holdings(self) -> list[upkeep.Holding]:
        return self._run(upkeep.holdings)

    def prune(self, size: int) -> upkeep.Removed:
        """Shrink to `size` bytes now. A running audit computes again whatever it then misses."""
        self._run(self._record_uses)
        return self._run(lambda db: upkeep.shrink(db, size))

    def keep_to_cap(self) -> None:
        """Call it often during long work. Replies stay, since that work may yet read them."""
        if self.size() > max(self.cap, self._trimmed_to + (1 - TRIMMED_SHARE) * self.cap):
            self._trim(replies=False)
            self._trimmed_to = self.size()

    def close(self, trim: bool = True) -> None:
        """Of several audits that share a cache, only the last to close it may drop replies."""
        if self._connection is None:
            return
        try:
            self._run(self._record_uses)
            if trim and self.size() > self.cap:
                self._trim(replies=self._run(upkeep.is_alone))
        except CapcheckError as error:  # the work itself is done
            say(str(error))
        finally:
            self._disconnect()

    def _trim(self, replies: bool) -> None:
        self._run(self._record_uses)
        size = int(TRIMMED_SHARE * self.cap)
        removed = self._run(lambda db: upkeep.shrink(db, size, replies))
        if removed.newest_use >= self._opened and not self._outgrown:
            self._outgrown = True
            say(
                f"This work outgrew the cache's cap of {upkeep.format_size(self.cap)}, so some of "
                "it was dropped. Raise CAPCHECK_CACHE_SIZE to keep it all for the next audit."
            )

    def _select(self, keys: Iterable[str]) -> list[tuple[Any, ...]]:
        """A use is recorded once, and in bulk."""
        wanted = list(keys)

        def read(db: sqlite3.Connection) -> list[tuple[Any, ...]]:
            rows: list[tuple[Any, ...]] = []
            for start in range(0, len(wanted), KEYS_PER_QUERY):
                part = wanted[start : start + KEYS_PER_QUERY]
                marks = ",".join("?" * len(part))
                # Keys are read from the rows, since a damaged index can point to another's row.
                indexed = f"SELECT rowid FROM entries WHERE key IN ({marks})"
                found = db.execute(
                    f"SELECT key, used, checksum, value FROM entries WHERE rowid IN ({indexed})",
                    part,
                )
                asked = set(part)
                rows += (row for row in found if row[0] in asked and isinstance(row[1], int))
            self._reused.update(row[0] for row in rows if row[1] < self._opened)
            if len(self._reused) >= USES_PER_WRITE:
                self._record_uses(db)
            return rows

        return self._run(read) if wanted else []

    def _record_uses(self, db: sqlite3.Connection) -> None:
        if self._reused:
            now = int(time.time())
            uses = [(now, key) for key in self._reused]
            db.executemany("UPDATE entries SET used = ? WHERE key = ?", uses)
            self._reused.clear()

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _run(self, action: Callable[[sqlite3.Connection], T]) -> T:
        with self._lock:
            try:
                try:
                    return self._transact(action)
                except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
                    if not _is_damage(error):
                        raise
                    self._start_afresh()
                    return self._transact(action)
            except (sqlite3.Error, OSError) as error:
                raise CapcheckError(
                    f"Cannot use the cache at {self.path.parent}: {error}. Free some space there, "
                    "or set CAPCHECK_CACHE to a writable local folder, then run the command again."
                ) from error

    def _transact(self, action: Callable[[sqlite3.Connection], T]) -> T:
        if self._connection is None:
            self._connection = self._connect()
        with self._connection:
            return action(self._connection)

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        while True:
            db = sqlite3.connect(self.path, timeout=LOCK_WAIT_SECONDS, check_same_thread=False)
            try:
                if not db.execute("PRAGMA page_count").fetchone()[0]:
                    db.execute("PRAGMA auto_vacuum = INCREMENTAL")  # so that the file can shrink
                db.execute("PRAGMA journal_mode = WAL")
                db.execute("PRAGMA synchronous = NORMAL")
                db.execute(_SCHEMA)
            except sqlite3.Error as error:
                db.close()
                # Changing the journal mode does not wait for another process's lock.
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.05)
            else:
                return db

    def _start_afresh(self) -> None:
        self._disconnect()
        aside = self.path.with_suffix(".damaged")
        say(f"The cache is damaged. Moving it to {aside} and starting a new one.")
        self.path.replace(aside)
        for suffix in ("-wal", "-shm"):
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)


def _is_damage(error: Exception) -> bool:
    if (code := getattr(error, "sqlite_errorcode", None)) is not None:
        return code & 0xFF in _DAMAGED
    return isinstance(error, sqlite3.OperationalError | UnicodeDecodeError)  # text is not UTF-8
