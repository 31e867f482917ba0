"""Text files of any size, in the encoding that the user names or that chardet finds."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from capcheck.core.files import encoding_of
from capcheck.datasets import storage
from capcheck.datasets.limits import MAX_ROW_CHARACTERS
from capcheck.datasets.source import Unusable

TOO_LONG = Unusable(f"row too long: more than {MAX_ROW_CHARACTERS:,} characters")
HEAD_BYTES = 2**16
# A table's first accent can come thousands of rows down.
SAMPLE_BYTES, REMOTE_SAMPLE_BYTES = 2**23, 2**20
# Enough to tell by. With more, one damaged byte far down would rule out the right encoding.
EVIDENCE_BYTES = 2**12
# A byte-order mark, also as it reads after a trip through Windows-1252.
MARK = "\ufeff|\xef\xbb\xbf"
_LEADING_MARKS = re.compile(f"^(?:{MARK})+")
_PLAIN_RUN = re.compile(rb"([\x01-\x7f]{32})[\x01-\x7f]+([\x01-\x7f]{32})")
_STRAY_BYTE = re.compile("[\udc80-\udcff]")


class TextFile:
    def __init__(self, location: str, encoding: str | None = None) -> None:
        self.location = location
        if encoding is None:
            size = REMOTE_SAMPLE_BYTES if storage.is_url(location) else SAMPLE_BYTES
            # Long runs of ASCII say nothing of the encoding, and would drown what does.
            sample = _PLAIN_RUN.sub(rb"\1\2", read_head(location, size))
            encoding = encoding_of(sample[:EVIDENCE_BYTES])
        self.encoding = codecs.lookup(encoding).name

    @contextmanager
    def open(self) -> Iterator[IO[str]]:
        """A byte that the encoding has no use for comes through, for `fault_in` to find."""
        with (
            storage.open_content(self.location) as file,
            io.TextIOWrapper(file, self.encoding, "surrogateescape", newline="") as text,
        ):
            yield text

    def lines(self) -> Iterator[str | Unusable]:
        """Each line with its ending."""
        with self.open() as file:
            while line := file.readline(MAX_ROW_CHARACTERS):
                if len(line) < MAX_ROW_CHARACTERS:
                    yield unmarked(line) or "\n"  # Joined files have a mark at each seam.
                    continue
                while line and not line.endswith(("\n", "\r")):
                    line = file.readline(MAX_ROW_CHARACTERS)
                yield TOO_LONG

    def fault_in(self, text: str) -> Unusable | None:
        return None if text.isascii() or not _STRAY_BYTE.search(text) else not_in(self.encoding)


def not_in(encoding: str) -> Unusable:
    return Unusable(f"undecodable text: it is not {encoding}, so name its encoding with --encoding")


def guessed(encoding: str) -> str | None:
    """What to say of files that were found to have this encoding, where that can be wrong."""
    if encoding.startswith("utf"):
        return None
    return f"Not UTF-8, and read as {encoding} (--encoding names another)"


def unmarked(text: str) -> str:
    return text if text[:1].isascii() else _LEADING_MARKS.sub("", text)


def read_head(location: str, size: int = HEAD_BYTES) -> bytes:
    head = bytearray()
    with storage.open_content(location) as file, suppress(EOFError):
        # One large read of a gzip that is cut short would give nothing at all.
        read = getattr(file, "read1", file.read)
        while len(head) < size and (more := read(size - len(head))):
            head += more
    return bytes(head)


def encode(text: str) -> bytes:
    """Only JSON can have brought in a lone surrogate, and this spells it as JSON does."""
    return text.encode(errors="backslashreplace")


def ending(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]
