"""Images that a row spells out as a `data:` URI, as OpenAI's fine-tuning files do."""

import base64
import tempfile
import threading
from collections.abc import Iterable
from typing import Any

from capcheck.core.errors import BadImage


def is_inline(value: Any) -> bool:
    return isinstance(value, str) and value.startswith("data:") and ";base64," in value[:100]


def decode(uri: str) -> bytes:
    try:
        return base64.b64decode(uri.partition(",")[2])
    except ValueError as error:
        raise BadImage(f"unreadable image: its base64 is damaged ({error})") from None


class Spool:
    """A file's URIs by row and view, since text cannot be read at random."""

    def __init__(self, uris: Iterable[tuple[int, int, str]]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (open for as long as this lives)
        self._lock = threading.Lock()
        self._spans = {
            (row, view): (self._file.tell(), self._file.write(uri.encode("ascii", "replace")))
            for row, view, uri in uris
        }

    def __del__(self) -> None:
        self._file.close()

    def read(self, row: int, view: int) -> bytes:
        if (row, view) not in self._spans:
            raise BadImage("missing image: the row holds none")
        start, size = self._spans[row, view]
        with self._lock:
            self._file.seek(start)
            return decode(self._file.read(size).decode())
