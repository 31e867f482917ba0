"""Keeping the cache within its size: what it holds, and what goes first."""

import os
import re
import sqlite3
from dataclasses import dataclass

from capcheck.core.errors import CapcheckError

# About 600,000 pairs with the default encoder.
DEFAULT_CAP = "20GB"
# Replies may have been paid for, and a batch's ticket stands for replies that are being paid for.
KEPT_LONGEST = ("reply", "batch")
# Choosing what to remove takes a pass over the table, so many are chosen at once. They are removed
# in short transactions, which let other audits write in between.
CHOSEN_AT_ONCE, REMOVED_AT_ONCE = 500_000, 2_000
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_SIZE = re.compile(r"(\d{1,18}(?:\.\d+)?) ?(?:([kmgt])(i?))?b?")


@dataclass(frozen=True)
class Holding:
    kind: str
    entries: int
    size: int
    oldest_use: int


@dataclass(frozen=True)
class Removed:
    entries: int = 0
    newest_use: int = 0


def parse_size(text: str, name: str) -> int:
    """Bytes, from a size such as 500MB, 20G or 1.5TiB. `name` is where the user wrote it."""
    match = _SIZE.fullmatch(text.strip().lower())
    if not match:
        raise CapcheckError(f"Set {name} to a size such as 500MB or 20GB, not {text!r}.")
    number, unit, binary = match.groups("")
    return int(float(number) * (1024 ** list(_UNITS).index(unit) if binary else _UNITS[unit]))


def format_size(size: float) -> str:
    unit = next((unit for unit in "tgmk" if size >= _UNITS[unit]), "")
    return f"{size / _UNITS[unit]:,.1f} {unit.upper()}B" if unit else f"{size:.0f} B"


def size_cap() -> int:
    return parse_size(os.environ.get("CAPCHECK_CACHE_SIZE") or DEFAULT_CAP, "CAPCHECK_CACHE_SIZE")


def size_of(db: sqlite3.Connection) -> int:
    """The bytes of the pages in use. This reads only the file's header."""
    return (_pragma(db, "page_count") - _pragma(db, "freelist_count")) * _pragma(db, "page_size")


def holdings(db: sqlite3.Connection) -> list[Holding]:
    query = "SELECT kind, count(*), sum(length(value)), min(used) FROM entries GROUP BY kind"
    return sorted((Holding(*row) for row in db.execute(query)), key=lambda one: -one.size)


def shrink(db: sqlite3.Connection, size: int, replies: bool = True) -> Removed:
    """Remove the least recently used entries until the rest fit in `size` bytes."""
    query = (
        "SELECT rowid, used, length(value) FROM entries "
        f"WHERE {replies} OR kind NOT IN {KEPT_LONGEST} "
        f"ORDER BY kind IN {KEPT_LONGEST}, used, rowid LIMIT {CHOSEN_AT_ONCE}"
    )
    entries = newest = 0
    while size_of(db) > size and (chosen := db.execute(query).fetchall()[::-1]):
        while chosen and (excess := size_of(db) - size) > 0:
            with db:
                for _ in range(min(REMOVED_AT_ONCE, len(chosen))):
                    row, used, length = chosen.pop()
                    # Another audit may have used the entry since it was chosen.
                    delete = "DELETE FROM entries WHERE rowid = ? AND used = ?"
                    entries += db.execute(delete, (row, used)).rowcount
                    newest = max(newest, used)
                    # An entry takes more room than its value, but seldom twice as much.
                    if (excess := excess - 2 * (length + 100)) <= 0:
                        break
    db.executescript("PRAGMA incremental_vacuum")
    return Removed(entries, newest)


def is_alone(db: sqlite3.Connection) -> bool:
    """Whether no other connection has the file open."""
    wait = _pragma(db, "busy_timeout")
    db.executescript("PRAGMA busy_timeout = 0; PRAGMA locking_mode = EXCLUSIVE")
    try:
        db.executescript("BEGIN EXCLUSIVE; COMMIT")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
            raise
        return False
    finally:
        db.executescript(f"PRAGMA locking_mode = NORMAL; PRAGMA busy_timeout = {wait}")
    db.execute("SELECT 1 FROM entries LIMIT 1").fetchall()  # the next read gives the lock back
    return True


def _pragma(db: sqlite3.Connection, name: str) -> int:
    return db.execute(f"PRAGMA {name}").fetchone()[0]
