"""The files that `datasets` writes around its Arrow shards in `save_to_disk`."""

import json
import posixpath
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from capcheck.core.text import digest
from capcheck.datasets import storage
from capcheck.datasets.copying import Copy
from capcheck.datasets.limits import MAX_ROW_CHARACTERS
from capcheck.datasets.source import Source

STATE, INFO, SPLITS = FILES = ("state.json", "dataset_info.json", "dataset_dict.json")
# They would be wrong for the copy, and `load_from_disk` does without them.
_SIZES = ("splits", "dataset_size", "size_in_bytes")


def shards(listing: storage.Listing) -> list[str] | None:
    """The names of a saved dataset's shards, whether or not they are there."""
    state = _read(listing.location, STATE) if STATE in listing.files else {}
    with suppress(KeyError, TypeError, AttributeError):
        return [file["filename"].rpartition("/")[2] for file in state["_data_files"]]
    return None


def describe(copy: Copy, sources: Iterable[Source]) -> None:
    """Make the copy's shards a dataset that `load_from_disk` opens."""
    folders: dict[str, list[Source]] = {}
    for source in sources:
        if source.name.endswith(".arrow") and copy.holds(source.name):
            folders.setdefault(storage.parent(source.location), []).append(source)
    for folder, written in folders.items():
        if not (state := _read(folder, STATE)):
            continue
        root, home = written[0].root, posixpath.dirname(written[0].name)
        names = {source.name.rpartition("/")[2] for source in written}
        order = shards(storage.list_folder(folder)) or []
        state["_data_files"] = [{"filename": name} for name in order if name in names]
        # With the source's, `datasets` would take what it cached of the source for the copy's.
        kept_rows = sum(int(digest(json.dumps(row)), 16) for row in copy.keep.items())
        state["_fingerprint"] = digest(str(state), kept_rows)[:16]
        info = {key: value for key, value in _read(folder, INFO).items() if key not in _SIZES}
        _write(copy, posixpath.join(home, STATE), state)
        _write(copy, posixpath.join(home, INFO), info)
        above = storage.parent(folder)
        if folder != root.location and (splits := _read(above, SPLITS).get("splits")):
            kept = [name for name in splits if storage.join(above, str(name)) in folders]
            _write(copy, root.prefix_of(above) + SPLITS, {"splits": kept})


def _read(folder: str, name: str) -> dict[str, Any]:
    with suppress(OSError, ValueError, RecursionError):
        location = storage.join(folder, name)
        size = min(storage.size_of(location), MAX_ROW_CHARACTERS)
        value = json.loads(storage.read_bytes(location, size))
        return value if isinstance(value, dict) else {}
    return {}


def _write(copy: Copy, name: str, value: dict[str, Any]) -> None:
    copy.add(name, json.dumps(value, indent=2).encode())
