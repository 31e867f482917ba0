"""Where an audit's parts wait between its steps."""

import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from capcheck.core.errors import CapcheckError
from capcheck.datasets import storage

# Readers pass over a folder of this name, so a run may lie beside its data.
PARTS_FOLDER = ".capcheck-parts"


class Shelf:
    """Files by name, in memory. On Ray, one also carries a task's files there and back."""

    shared = False
    """Whether other machines reach the same files."""
    scratch = "decided"
    """A folder for what no later audit can use."""

    def __init__(self, files: Mapping[str, bytes] | None = None) -> None:
        self.files = dict(files or {})

    def get(self, name: str) -> bytes | None:
        return self.files.get(name)

    def put(self, name: str, content: bytes) -> None:
        self.files[name] = content

    def remove(self, name: str) -> None:
        self.files.pop(name, None)

    def read(self, name: str) -> bytes:
        if (content := self.get(name)) is None:
            raise CapcheckError(
                f"The part {name} is missing. Check that every machine finds the same files at "
                "--parts and that nothing clears them, then run the command again."
            )
        return content


class FolderShelf(Shelf):
    def __init__(self, location: str, shared: bool) -> None:
        self.location, self.shared = storage.join(location, PARTS_FOLDER), shared
        self.scratch = f"decided-{secrets.token_hex(8)}"

    def get(self, name: str) -> bytes | None:
        with self._explaining():
            try:
                with storage.open_file(storage.join(self.location, name)) as file:
                    return file.read()
            except FileNotFoundError:
                return None

    def put(self, name: str, content: bytes) -> None:
        with self._explaining():
            storage.write_file(storage.join(self.location, name), content)

    def remove(self, name: str) -> None:
        with self._explaining():
            storage.remove(storage.join(self.location, name))

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise CapcheckError(
                f"Cannot keep the audit's parts in {self.location}: {error.strerror or error}. "
                "Free some space there, or give --parts a writable folder or URL, then run the "
                "command again."
            ) from error


@contextmanager
def shelf_for(run: Path, chosen: str | None) -> Iterator[Shelf]:
    """The user's own place keeps its parts. The run's folder keeps them until an audit succeeds."""
    place = str(run) if chosen is None else chosen
    place = place if storage.is_url(place) else Path(place).absolute().as_posix()
    shelf = FolderShelf(place, shared=chosen is not None)
    shelf.put("README", b"Parts of capcheck audits. Delete them when no audit is running.\n")
    try:
        yield shelf
    finally:
        with suppress(CapcheckError):  # it must not hide the first error
            shelf.remove(shelf.scratch)
    if shelf.location != (own := run.absolute() / PARTS_FOLDER).as_posix() or chosen is None:
        shutil.rmtree(own, ignore_errors=True)
