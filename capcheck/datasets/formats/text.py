"""Text in the encodings that Windows, spreadsheets and scripts save."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from capcheck.datasets import storage
from capcheck.datasets.limits import MAX_ROW_CHARACTERS
from capcheck.datasets.source import Unusable

TOO_LONG = Unusable(f"row too long: more than {MAX_ROW_CHARACTERS:,} characters")
HEAD_BYTES = 2**16
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_OR_WINDOWS = "capcheck.windows-1252"


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    """Deciding byte by byte copes with a first accent on the last line, and with joined files."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.start + 1].decode("cp1252", "replace"), error.start + 1


codecs.register_error(_OR_WINDOWS, _as_windows)


def encoding_of(head: bytes) -> tuple[str, str]:
    """The codec and its error handler."""
    name = next((name for mark, name in _MARKS.items() if head.startswith(mark)), "utf-8")
    if name == "utf-8":
        even, odd = head[:512:2].count(0), head[1:512:2].count(0)
        if max(even, odd) > min(len(head), 512) / 4 > 4 * min(even, odd):
            name = "utf-16-le" if odd > even else "utf-16-be"
    return name, _OR_WINDOWS if name.startswith("utf-8") else "replace"


def decode(data: bytes) -> str:
    return data.decode(*encoding_of(data))


def read_head(location: str) -> bytes:
    head = b""
    with storage.open_content(location) as file, suppress(EOFError):
        # One large read of a gzip that is cut short would give nothing at all.
        read = getattr(file, "read1", file.read)
        while len(head) < HEAD_BYTES and (more := read(HEAD_BYTES - len(head))):
            head += more
    return head


def is_windows_text(head: bytes) -> bool:
    try:
        codecs.getincrementaldecoder(encoding_of(head)[0])().decode(head)
    except UnicodeError:
        return True
    return False


@contextmanager
def open_text(location: str) -> Iterator[IO[str]]:
    encoding, errors = encoding_of(read_head(location))
    with (
        storage.open_content(location) as file,
        io.TextIOWrapper(file, encoding, errors, newline="") as text,
    ):
        yield text


def read_lines(location: str) -> Iterator[str | Unusable]:
    """Each line with its ending."""
    with open_text(location) as file:
        while line := file.readline(MAX_ROW_CHARACTERS):
            if len(line) < MAX_ROW_CHARACTERS:
                yield line.removeprefix("\ufeff")  # Joined files have a mark at each seam.
                continue
            while line and not line.endswith(("\n", "\r")):
                line = file.readline(MAX_ROW_CHARACTERS)
            yield TOO_LONG


def encode(text: str) -> bytes:
    """Only JSON can have brought in a lone surrogate, and this spells it as JSON does."""
    return text.encode(errors="backslashreplace")


def ending(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]
