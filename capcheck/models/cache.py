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
from typing import TypeVar

from capcheck.core.errors import CapcheckError
from capcheck.core.progress import say

LOCK_WAIT_SECONDS = 120
KEYS_PER_QUERY = 500
_SCHEMA = """
CREATE TABLE IF NOT EXISTS entries (
    key TEXT PRIMARY KEY, kind TEXT, used INTEGER, checksum INTEGER, value BLOB
)
"""
_DAMAGED = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB}

T = TypeVar("T")


def cache_folder() -> Path:
    if chosen := os.environ.get("CAPCHECK_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "capcheck"


class Cache:
    """A thread-safe map from keys to bytes. Damaged entries read as missing."""

    def __init__(self, folder: Path | None = None) -> None:
        self.path = (folder or cache_folder()) / "outputs.sqlite"
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    def get_many(self, keys: Iterable[str]) -> dict[str, bytes]:
        wanted = list(keys)

        def read(db: sqlite3.Connection) -> dict[str, bytes]:
            found = {}
            for start in range(0, len(wanted), KEYS_PER_QUERY):
                part = wanted[start : start + KEYS_PER_QUERY]
                marks = ",".join("?" * len(part))
                query = f"SELECT key, checksum, value FROM entries WHERE key IN ({marks})"
                for key, checksum, value in db.execute(query, part):
                    if isinstance(value, bytes) and zlib.crc32(value) == checksum:
                        found[key] = value
            return found

        return self._run(read) if wanted else {}

    def get(self, key: str) -> bytes | None:
        return self.get_many([key]).get(key)

    def put_many(self, kind: str, values: Mapping[str, bytes]) -> None:
        """Store values. `kind` says what they are, for a user who inspects the cache."""
        now = int(time.time())
        rows = [(key, kind, now, zlib.crc32(value), value) for key, value in values.items()]
        self._run(lambda db: db.executemany("REPLACE INTO entries VALUES (?,?,?,?,?)", rows))

    def put(self, kind: str, key: str, value: bytes) -> None:
        self.put_many(kind, {key: value})

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _run(self, action: Callable[[sqlite3.Connection], T]) -> T:
        with self._lock:
            try:
                try:
                    return self._transact(action)
                except sqlite3.DatabaseError as error:
                    if getattr(error, "sqlite_errorcode", 0) & 0xFF not in _DAMAGED:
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
        self.close()
        aside = self.path.with_suffix(".damaged")
        say(f"The cache is damaged. Moving it to {aside} and starting a new one.")
        self.path.replace(aside)
        for suffix in ("-wal", "-shm"):
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)
