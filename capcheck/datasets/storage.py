"""Files by location: an absolute path or an fsspec URL. Every failure is an `OSError`."""

import errno
import glob
import gzip
import os
import posixpath
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

from capcheck.core.errors import CapcheckError
from capcheck.datasets.limits import MAX_NESTING

# Big enough to stream well, and small enough that fetching one image wastes little.
REMOTE_BLOCK_BYTES = 2**20
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+://[^/]*)(.*)", re.DOTALL)
_LITTER = {"__MACOSX", "Thumbs.db", "desktop.ini", "@eaDir"}


@dataclass(frozen=True, slots=True)
class Listing:
    location: str
    folders: list[str]
    files: list[str]


def is_url(location: str) -> bool:
    return "://" in location and _URL.match(location) is not None


def is_web(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def split_host(location: str) -> tuple[str, str]:
    """`s3://bucket` and `/key`, without a web address's query. A local path has no host."""
    match = _URL.match(location)
    if not match:
        return "", location
    return match[1], (match[2].partition("?")[0] if is_web(location) else match[2]) or "/"


def join(folder: str, name: str) -> str:
    """However many `..` the name holds, it cannot lead to another bucket or server."""
    if "://" not in folder:
        return f"{folder.rstrip('/')}/{name}" if name else folder
    host, path = split_host(folder)
    return host + posixpath.normpath("/" + f"{path}/{name}".lstrip("/")).rstrip("/")


def parent(location: str) -> str:
    host, path = split_host(location)
    return join(host, posixpath.dirname(path)) if host else posixpath.dirname(path)


def base_name(location: str) -> str:
    return split_host(location)[1].rpartition("/")[2]


def is_litter(name: str) -> bool:
    """Hidden files, and what file managers leave behind."""
    return name in _LITTER or (name.startswith(".") and name not in (".", ".."))


@contextmanager
def _remote(location: str) -> Iterator[tuple[Any, str]]:
    import fsspec

    if "::" in location.removeprefix(
        split_host(location)[0]
    ):  # fsspec would take what follows for another address.
        raise OSError(f"'::' is not supported in a URL: {location}")
    try:
        system, path = fsspec.core.url_to_fs(location, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        scheme = location.partition(":")[0]
        package = {"s3": "s3fs", "gs": "gcsfs", "az": "adlfs", "abfs": "adlfs"}.get(scheme)
        package = "aiohttp" if scheme.startswith("http") else package
        fix = f" Run: pip install {package}" if package else ""
        raise CapcheckError(f"Cannot open {location}: {error}.{fix}") from error
    try:
        yield system, path
    except OSError:
        raise
    except Exception as error:  # Each client has its own errors for credentials and networks.
        raise OSError(f"{type(error).__name__}: {error}") from error


def details(location: str) -> tuple[str, int, str]:
    """The kind ("file", "directory" or "other"), the size, and a mark that every write changes."""
    if is_url(location):
        with _remote(location) as (system, path):
            info = system.info(path)
        marks = ("ETag", "etag", "md5Hash", "blob_id", "LastModified", "mtime", "created")
        return info["type"], info["size"] or 0, next((str(info[m]) for m in marks if m in info), "")
    try:
        status = os.stat(location)  # noqa: PTH116 (once a row, where a Path costs more than this)
    except ValueError as error:
        raise FileNotFoundError(errno.ENOENT, str(error)) from error
    kinds = {stat.S_IFREG: "file", stat.S_IFDIR: "directory"}
    return kinds.get(stat.S_IFMT(status.st_mode), "other"), status.st_size, str(status.st_mtime_ns)


def kind_of(location: str) -> str | None:
    try:
        return details(location)[0]
    except OSError:
        return None


def size_of(location: str) -> int:
    try:
        return details(location)[1]
    except OSError:
        return 0


def open_file(location: str) -> IO[bytes]:
    if not is_url(location):
        return Path(location).open("rb")
    with _remote(location) as (system, path):
        return system.open(path, "rb", block_size=REMOTE_BLOCK_BYTES)


def read_bytes(location: str, size: int, start: int = 0) -> bytes:
    if is_url(location):
        with _remote(location) as (system, path):
            return system.cat_file(path, start=start, end=start + size) if size else b""
    with open_file(location) as file:
        file.seek(start)
        return file.read(size)


@contextmanager
def open_content(location: str) -> Iterator[IO[bytes]]:
    """The file's bytes, gunzipped if they need it."""
    with open_file(location) as file:
        zipped = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if zipped else file


def list_folder(location: str) -> Listing:
    if is_url(location):
        with _remote(location) as (system, path):
            found = [
                (base_name(info["name"].rstrip("/")), info["type"] == "directory")
                for info in system.ls(path, detail=True)
                if info["name"].rstrip("/") != path.rstrip("/")
            ]
    else:
        with os.scandir(location) as entries:
            found = [(entry.name, entry.is_dir()) for entry in entries]
    found = sorted(entry for entry in found if not is_litter(entry[0]))
    folders = [name for name, is_folder in found if is_folder]
    return Listing(location, folders, [name for name, is_folder in found if not is_folder])


def walk(location: str, above: tuple[str, ...] = ()) -> Iterator[Listing]:
    """A folder and those below it. Removing a name from a listing's `folders` skips it."""
    real = location if is_url(location) else os.path.realpath(location)
    if real in above:
        return
    if len(above) > MAX_NESTING:
        raise CapcheckError(f"{location} lies more than {MAX_NESTING} folders deep. Move it up.")
    listing = list_folder(location)
    yield listing
    for name in listing.folders:
        yield from walk(join(location, name), (*above, real))


def find(pattern: str) -> list[str]:
    """The locations that match a glob."""
    if not is_url(pattern):
        return sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207 (an absolute pattern)
    with _remote(pattern) as (system, path):
        return sorted(system.unstrip_protocol(match) for match in system.glob(path))
