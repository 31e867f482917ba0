"""Files by location: an absolute path with forward slashes, or an fsspec URL.

A location can lead into a zip, as in `/data/photos.zip/a.jpg`. Every failure is an `OSError`.
"""

import errno
import glob
import gzip
import os
import posixpath
import re
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

from capcheck.core.errors import CapcheckError
from capcheck.datasets.limits import MAX_NESTING
from capcheck.datasets.zips import Zip

# Big enough to stream well, and small enough that fetching one image wastes little.
REMOTE_BLOCK_BYTES = 2**20
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+://[^/]*)(.*)", re.DOTALL)
OPEN_ZIPS = 8
_DRIVE = re.compile(r"([A-Za-z]:|//[^/]+/[^/]+)(/.*|)", re.DOTALL)
_ZIP = re.compile(r"\.zip(?=/)", re.IGNORECASE)
_CLUTTER = {"__MACOSX", "Thumbs.db", "desktop.ini", "@eaDir"}
_LITTER = re.compile(r"\.(_|DS_Store|git|capcheck|cache|ipynb_checkpoints)")


@dataclass(frozen=True, slots=True)
class Listing:
    location: str
    folders: list[str]
    files: list[str]
    hidden: list[str]
    unreachable: list[str]
    """Of a zip's members."""


def is_url(location: str) -> bool:
    return "://" in location and _URL.match(location) is not None


def is_web(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def is_absolute(path: str) -> bool:
    """On any system, since a table that was written on one is read on another."""
    return path[:1] == "/" or (path[1:3] == ":/" and path[0].isalpha())


def is_zip(location: str) -> bool:
    return location.lower().endswith(".zip") and kind_of(location) == "file"


def is_on_disk(location: str) -> bool:
    return not is_url(location) and _in_zip(location) is None


def split_host(location: str) -> tuple[str, str]:
    """`s3://bucket` and `/key`, without a web address's query. A drive or a share is a host."""
    match = _URL.match(location) or _DRIVE.fullmatch(location)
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
    return join(host, posixpath.dirname(path)) if is_url(host) else host + posixpath.dirname(path)


def base_name(location: str) -> str:
    return split_host(location)[1].rpartition("/")[2]


def is_hidden(name: str) -> bool:
    return name in _CLUTTER or (name.startswith(".") and name not in (".", ".."))


def is_litter(name: str) -> bool:
    """Hidden, and known to come from a file manager or a tool."""
    return name in _CLUTTER or bool(_LITTER.match(name))


def _in_zip(location: str) -> tuple[Zip | None, str] | None:
    """The zip that a location leads into, and the path there. No zip if `..` leads out again."""
    for match in _ZIP.finditer(location):
        archive, inner = location[: match.end()], posixpath.normpath(location[match.end() + 1 :])
        if opened := _open_zip(archive, None if is_url(archive) else _status(archive)):
            if inner.partition("/")[0] == "..":
                return None, join(parent(archive), inner[3:])
            return opened, "" if inner == "." else inner
    return None


def _status(location: str) -> object:
    with suppress(OSError):
        return details(location)
    return None


@lru_cache(OPEN_ZIPS)
def _open_zip(location: str, version: object) -> Zip | None:
    return Zip(open_file(location)) if kind_of(location) == "file" else None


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
    if inside := _in_zip(location):
        return inside[0].details(inside[1]) if inside[0] else details(inside[1])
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
    if inside := _in_zip(location):
        return inside[0].open(inside[1]) if inside[0] else open_file(inside[1])
    if not is_url(location):
        return Path(location).open("rb")
    with _remote(location) as (system, path):
        return system.open(path, "rb", block_size=REMOTE_BLOCK_BYTES)


def write_file(location: str, content: bytes) -> None:
    if not is_url(location):
        Path(location).parent.mkdir(parents=True, exist_ok=True)
        Path(location).write_bytes(content)
        return
    with _remote(location) as (system, path):
        try:
            system.pipe_file(path, content)
        except FileNotFoundError:  # With its parents, a misspelt bucket would be created too.
            for folder in reversed(PurePosixPath(path).parents[:2]):
                with suppress(FileExistsError):
                    system.mkdir(str(folder), create_parents=False)
            system.pipe_file(path, content)


def remove(location: str) -> None:
    """A file, or a folder with all that it holds."""
    with suppress(FileNotFoundError):
        if is_url(location):
            with _remote(location) as (system, path):
                system.rm(path, recursive=True)
        elif Path(location).is_dir():
            shutil.rmtree(location)
        else:
            Path(location).unlink()


def read_bytes(location: str, size: int, start: int = 0) -> bytes:
    if is_url(location) and not _in_zip(location):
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
    """A zip lists as a folder does."""
    unreachable = []
    if inside := _in_zip(location + "/"):
        archive, inner = inside
        if not archive:
            return list_folder(inner)
        found, unreachable = archive.entries(inner), [] if inner else archive.unreachable
    elif is_url(location):
        with _remote(location) as (system, path):
            found = [
                (base_name(info["name"].rstrip("/")), info["type"] == "directory")
                for info in system.ls(path, detail=True)
                if info["name"].rstrip("/") != path.rstrip("/")
            ]
    else:
        with os.scandir(location) as entries:
            return _listing(location, ((entry.name, entry.is_dir()) for entry in entries), [])
    return _listing(location, found, unreachable)


def _listing(location: str, found: Iterable[tuple[str, bool]], unreachable: list[str]) -> Listing:
    """A folder can hold millions of images, so nothing is kept of each but its name."""
    folders: list[str] = []
    files: list[str] = []
    hidden: list[str] = []
    for name, is_folder in found:
        (hidden if is_hidden(name) else folders if is_folder else files).append(name)
    return Listing(location, sorted(folders), sorted(files), sorted(hidden), unreachable)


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
        matches = glob.glob(pattern, recursive=True)  # noqa: PTH207 (an absolute pattern)
        return sorted(match.replace(os.sep, "/") for match in matches)
    with _remote(pattern) as (system, path):
        return sorted(system.unstrip_protocol(match) for match in system.glob(path))
