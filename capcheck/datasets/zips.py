"""A zip archive as a tree of folders, read in place. Every failure is an `OSError`."""

import errno
import io
import lzma
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any


@contextmanager
def _as_os_error() -> Iterator[None]:
    damage = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError, OverflowError)
    try:
        yield
    except damage as error:
        raise OSError(f"the zip is cut short or damaged ({error})") from error
    except RuntimeError as error:  # A password, or a method of compression that Python lacks.
        raise OSError(f"{str(error).rpartition('> ')[2]}. Unpack the zip first") from error


class Zip:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        with _as_os_error():
            self._archive = zipfile.ZipFile(file)
        self._files: dict[str, zipfile.ZipInfo] = {}
        self._folders: dict[str, set[str]] = defaultdict(set, {"": set()})
        self.unreachable: list[str] = []
        """Members that no path leads to. Of two with one name the later counts, as in unzip."""
        for member in self._archive.infolist():
            # PowerShell separates folders with backslashes.
            path = member.filename.replace("\\", "/")
            parts = [part for part in path.split("/") if part not in ("", ".")]
            if path.endswith("/") or not parts:
                continue
            if ".." in parts or "/".join(parts) in self._files:
                self.unreachable.append(path)
            if ".." not in parts:
                self._files["/".join(parts)] = member
                for depth, part in enumerate(parts):
                    self._folders["/".join(parts[:depth])].add(part)
        self.unreachable += [path for path in self._folders if self._files.pop(path, None)]

    def __del__(self) -> None:
        self._file.close()

    def details(self, path: str) -> tuple[str, int, str]:
        if path in self._folders:
            return "directory", 0, ""
        member = self._member(path)
        return "file", member.file_size, str(member.CRC)

    def entries(self, folder: str) -> list[tuple[str, bool]]:
        """Each name, with whether it is a folder."""
        if folder not in self._folders:
            raise NotADirectoryError(errno.ENOTDIR, "Not a folder in the zip")
        prefix = f"{folder}/" if folder else ""
        return [(name, prefix + name in self._folders) for name in self._folders[folder]]

    def open(self, path: str) -> IO[bytes]:
        with _as_os_error():
            return io.BufferedReader(_Member(self, self._archive.open(self._member(path))))

    def _member(self, path: str) -> zipfile.ZipInfo:
        if path not in self._files:
            raise FileNotFoundError(errno.ENOENT, "No such file in the zip")
        return self._files[path]


class _Member(io.RawIOBase):
    def __init__(self, archive: Zip, file: IO[bytes]) -> None:
        self._archive = archive  # It must stay open for as long as this does.
        self._file = file

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _as_os_error():
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with _as_os_error():
            return self._file.seek(offset, whence)


def pack(folder: Path) -> None:
    """Replace a folder by a zip of the same name. Images gain nothing from compression."""
    loose = folder.rename(folder.with_name(f".{folder.name}.loose"))
    paths = sorted(loose.rglob("*"))
    with zipfile.ZipFile(folder, "x", strict_timestamps=False) as archive:
        for path in filter(Path.is_file, paths):
            archive.write(path, path.relative_to(loose).as_posix())
            path.unlink()
    for path in [*filter(Path.is_dir, reversed(paths)), loose]:
        path.rmdir()
