"""Values that change when a dataset's captions do."""

import hashlib

from capcheck.core.text import digest
from capcheck.datasets import storage
from capcheck.datasets.source import Source

# Up to these totals the content is hashed, which takes seconds and survives a copy or a touch.
# Past them a file is known by its size and its modification time or ETag.
HASHED_LOCAL_BYTES = 4 * 2**30
HASHED_REMOTE_BYTES = 64 * 2**20
CHUNK_BYTES = 2**20


def fingerprints(sources: list[Source]) -> dict[str, str]:
    total = sum(storage.size_of(source.location) for source in sources)
    return {source.name or ".": _fingerprint(source, total) for source in sources}


def _fingerprint(source: Source, total: int) -> str:
    budget = HASHED_REMOTE_BYTES if storage.is_url(source.location) else HASHED_LOCAL_BYTES
    state = hashlib.sha256()
    for location in source.caption_files():
        try:
            kind, size, version = storage.details(location)
            is_sidecar = location != source.location
            hashed = kind == "file" and (size <= budget if is_sidecar else total <= budget)
            mark = _hash(location) if hashed else version
        except OSError:
            size, mark = 0, "unreadable"
        state.update(digest(storage.base_name(location), size, mark).encode())
    return state.hexdigest()[:32]


def _hash(location: str) -> str:
    state = hashlib.sha256()
    with storage.open_file(location) as file:
        while chunk := file.read(CHUNK_BYTES):
            state.update(chunk)
    return state.hexdigest()
