"""A tar's members in order, with an error where the archive is cut short or damaged."""

import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from tarfile import TarFile, TarInfo
from typing import Any

from capcheck.datasets import storage
from capcheck.datasets.errors import Damaged
from capcheck.datasets.names import escape


@contextmanager
def open_tar(location: str, offset: int = 0) -> Iterator[TarFile]:
    try:
        with storage.open_content(location) as file:
            file.seek(offset)
            yield tarfile.open(fileobj=file, mode="r:", encoding="utf-8")  # noqa: SIM115
    except (tarfile.TarError, RecursionError) as error:
        raise Damaged(f"is cut short or damaged: {error}") from error


def content(tar: TarFile, member: TarInfo) -> bytes:
    file: Any = tar.fileobj
    file.seek(member.offset_data)
    data = file.read(member.size)
    if len(data) < member.size:
        raise Damaged(f"is cut short in {escape(member.name)}")
    return data


def members(tar: TarFile) -> Iterator[TarInfo]:
    """All but the folders."""
    while member := _next(tar):
        if not member.isdir():
            yield member


def is_hidden(member: TarInfo) -> bool:
    return any(map(storage.is_hidden, member.name.split("/")))


def _next(tar: TarFile) -> TarInfo | None:
    try:
        member = tar.next()
    except tarfile.TarError as error:
        raise Damaged(f"is cut short or damaged: {error}") from error
    tar.members.clear()  # type: ignore[attr-defined]
    if member is None:
        # tarfile takes a cut or a bad header for the end. A true end is zeros and nothing else.
        file: Any = tar.fileobj
        ended = file.tell() >= tar.offset + tarfile.BLOCKSIZE
        rest = iter(partial(file.read, tarfile.RECORDSIZE), b"")
        if not ended or any(block.strip(b"\0") for block in rest):
            raise Damaged(f"is cut short or damaged at byte {tar.offset:,}")
    return member
