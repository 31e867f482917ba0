"""The files that account for an export: the manifest, the lists, and what the copy lacks."""

import json
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import fields
from operator import attrgetter
from pathlib import Path

from capcheck.datasets.ledger import Ignored
from capcheck.datasets.names import listed
from capcheck.decisions.export.row_actions import Entry

# Hidden, so that loaders which take a whole folder do not read the manifest as data.
BOOKS = ".capcheck"
MANIFEST = "manifest.jsonl"
SUMMARY = "export.json"
LEFT_OUT = "left_out.jsonl"

# `asdict` copies every value, which takes most of the time of a large export.
_FIELDS = [field.name for field in fields(Entry)]
_values = attrgetter(*_FIELDS)
_encode = json.JSONEncoder(default=vars, check_circular=False).encode


def add_entries(folder: Path, entries: Iterable[Entry], lists: bool) -> int:
    """Append to the manifest, and to the lists if wanted. Gives the number of entries."""
    names = [MANIFEST, "keep.jsonl", "drop.jsonl"] if lists else [MANIFEST]
    written = 0
    with ExitStack() as stack:
        files = {n: stack.enter_context((folder / n).open("a", encoding="ascii")) for n in names}
        for entry in entries:
            files[MANIFEST].write(_encode(dict(zip(_FIELDS, _values(entry), strict=True))) + "\n")
            written += 1
            if not lists or entry.action == "unaudited":
                continue
            row = {"id": entry.id, "image": entry.image}
            if entry.action == "dropped":
                files["drop.jsonl"].write(_encode({**row, "reason": entry.reason}) + "\n")
            else:
                caption = entry.repaired_caption or entry.caption
                files["keep.jsonl"].write(_encode({**row, "caption": caption}) + "\n")
    return written


def list_left_out(folder: Path, left_out: list[Ignored]) -> list[str]:
    """Write down what the copy lacks besides rows, and give a note of it."""
    if not left_out:
        return []
    lines = (json.dumps(entry._asdict()) + "\n" for entry in left_out)
    (folder / LEFT_OUT).write_text("".join(lines), encoding="ascii")
    names = listed([entry.name for entry in left_out])
    return [f"Not in the copy: {names}. {BOOKS}/{LEFT_OUT} gives each one's reason."]
