"""The user's own id for each sample, and the groups that it is in."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from capcheck.core.errors import CapcheckError
from capcheck.core.groups import CAPTION_COLUMN
from capcheck.core.types import Origin, Sample
from capcheck.datasets.disk_map import DiskMap
from capcheck.datasets.errors import until_damage
from capcheck.datasets.layouts.captions import Caption
from capcheck.datasets.ledger import Remark
from capcheck.datasets.options import ReadOptions
from capcheck.datasets.source import Content, Source, Unusable

FOLDER, SHARD = "folder", "shard"
NO_ID = "Rows with no value in --id-column, which are named by their place"


def with_cells(sample: Sample, row_id: str, caption: Caption, cells: Mapping[str, Any]) -> Sample:
    """For a reader. `cells` are the row's values in the source's `label_names`."""
    if not cells and caption.column is None:
        return sample
    texts = {name: as_text(value) for name, value in cells.items()}
    return replace(sample, origin=Origin(row_id, caption.column, texts))


def as_text(value: Any) -> str | None:
    """None for a missing value. A data frame makes whole numbers floats once one is missing."""
    if value is None or isinstance(value, Unusable) or value != value:
        return None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    elif isinstance(value, bytes):
        text = value.decode(errors="surrogateescape")
        value = text if text.isprintable() else value.hex()
    elif isinstance(value, bool | list | dict):
        value = json.dumps(value, ensure_ascii=False, default=str)
    return str(value).encode(errors="backslashreplace").decode().strip() or None


def own_id(sample: Sample, options: ReadOptions) -> str | None:
    """The user's id for the row, with what tells the row's samples apart."""
    if options.id_column is None or sample.origin is None:
        return None
    row_id, _, cells = sample.origin
    key = cells.get(options.id_column)
    return key and key + sample.id.removeprefix(row_id)


def by_place(
    keep: Mapping[str, str | None], sources: Iterable[Source], options: ReadOptions
) -> DiskMap:
    """With the ids that readers give in place of the user's. One that no row has stays."""
    placed, met = DiskMap(), DiskMap()
    for source in sources:
        for sample in until_damage(source.samples()):
            if (key := own_id(sample, options) or sample.id) in keep:
                placed[sample.id], met[key] = keep[key], None
    for key in keep if len(met) < len(keep) else ():
        if key not in met:
            placed[key] = keep[key]
    return placed


def labelled(
    contents: Iterator[Content], source: Source, options: ReadOptions
) -> Iterator[Content]:
    """A reader's contents, with ids and groups as the user asked."""
    is_asked = options.label_columns or options.caption_columns[1:]
    for found in contents:
        if not (is_asked and isinstance(found, Sample)):
            yield found
            continue
        if options.id_column is not None and own_id(found, options) is None:
            yield Remark(found.id, NO_ID)
        yield _labelled(found, source, options)


def _labelled(sample: Sample, source: Source, options: ReadOptions) -> Sample:
    _, column, cells = sample.origin or Origin("", None, {})
    groups = [
        (name, cells.get(name) if name in source.label_names else _place(name, sample, source))
        for name in options.group_by
    ]
    if column is not None:
        groups.insert(0, (CAPTION_COLUMN, column))
    return replace(sample, id=own_id(sample, options) or sample.id, groups=tuple(groups))


def _place(name: str, sample: Sample, source: Source) -> str | None:
    if name == SHARD:
        return source.name or "."
    path = sample.image
    if source.holds(path):
        member = re.sub(r"^#[^/]*/?", "", path.removeprefix(source.name))
        path = posixpath.join(posixpath.dirname(source.name), member)
    return posixpath.normpath(posixpath.dirname(path)) if sample.image else None


def check_labels(sources: Iterable[Source], options: ReadOptions) -> None:
    """Ids are checked in all rows, since a copy picks rows by them whatever was audited."""
    readable = [source for source in sources if source.layout]
    wanted = [(name, "--group-by") for name in options.group_by if name not in (FOLDER, SHARD)]
    if options.id_column is not None:
        wanted.append((options.id_column, "--id-column"))
    for source in readable:
        for name, option in wanted:
            if name not in source.label_names:
                places = f" It also takes {FOLDER} and {SHARD}." * (option == "--group-by")
                raise CapcheckError(
                    f"{source.name or 'The dataset'} has no column '{name}'. "
                    f"{source.columns_hint()}Give {option} one that all files have.{places}"
                )
    if options.id_column is not None:
        _check_unique(readable, options)


def _check_unique(sources: list[Source], options: ReadOptions) -> None:
    first_with = DiskMap()
    for source in sources:
        for sample in until_damage(source.samples()):
            key = own_id(sample, options) or sample.id
            if key not in first_with:
                first_with[key] = sample.id
            elif first_with[key] != sample.id:
                raise CapcheckError(
                    f"--id-column {options.id_column} has a duplicate: the rows "
                    f"{first_with[key]} and {sample.id} both get the id {key[:80]!r}. Make the ids "
                    "unique, or leave out the option to have rows named by their place."
                )
