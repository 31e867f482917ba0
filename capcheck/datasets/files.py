"""Recognise one file's layout by its content."""

from contextlib import suppress
from functools import partial
from itertools import islice

from capcheck.datasets import storage
from capcheck.datasets.columns import IMAGE_NAMES, Columns, plain, roles_named
from capcheck.datasets.errors import READ_ERRORS, Damaged, NotCaptions
from capcheck.datasets.formats import delimited, jsondoc, text
from capcheck.datasets.formats.base import Format, Record
from capcheck.datasets.formats.jsonl import JsonLines
from capcheck.datasets.formats.text import TextFile
from capcheck.datasets.images import has_image_header
from capcheck.datasets.layouts.chat import Chat, conversation_in
from capcheck.datasets.layouts.coco import Coco, CocoResults
from capcheck.datasets.layouts.flickr8k import Flickr8k, is_token_file
from capcheck.datasets.layouts.karpathy import Karpathy, is_karpathy
from capcheck.datasets.layouts.keyed import Keyed, is_keyed
from capcheck.datasets.layouts.label_studio import LabelStudio, is_task
from capcheck.datasets.layouts.table import Table
from capcheck.datasets.names import Root, extension, is_image_name, listed
from capcheck.datasets.options import ReadOptions
from capcheck.datasets.source import Source, Unusable

ROWS_PROBED = 200
# A caption can bring a NUL or two. A binary file begins with more.
STRAY_NULS = 3
_OTHER_FORMATS = {
    b"PK\x03\x04": "a spreadsheet or a zip. Name a zip *.zip, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save the sheet as CSV",
    b"BZh9": "compressed with bzip2. Decompress it, or use gzip",
    b"\xfd7zXZ": "compressed with xz. Decompress it, or use gzip",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Decompress it, or use gzip",
    b"version https://git-lfs": "a Git LFS pointer. Fetch the file with: git lfs pull",
}


def kind_by_name(location: str) -> str:
    name = storage.base_name(location).lower().removesuffix(".gz")
    return "tar" if name.endswith(".tgz") else extension(name)


def is_tar(location: str) -> bool:
    if kind_by_name(location) == "tar":
        return True
    with suppress(*READ_ERRORS):
        return text.read_head(location)[257:262] == b"ustar"
    return False


def open_table(location: str, root: Root, options: ReadOptions) -> Source:
    """Raises `NotCaptions`, or one of `READ_ERRORS`, for a file that yields nothing."""
    name = root.name_of(location)
    head = text.read_head(location)
    if head.startswith((b"PAR1", b"\xff\xff\xff\xff", b"ARROW1")):
        return _open_columnar(location, head, root, options)
    file = TextFile(location, options.encoding)
    start = text.unmarked(head.decode(file.encoding, "replace")).lstrip()
    _refuse_other_formats(name, head, start)
    if (kind := kind_by_name(location)) in ("parquet", "arrow"):
        raise Damaged(f"is not {'an Arrow' if kind == 'arrow' else 'a parquet'} file")
    source = (
        Flickr8k(file, root) if is_token_file(start) else _open_text(file, start, root, options)
    )
    if not options.encoding and (remark := text.guessed(file.encoding)):
        source.notes.append(f"{remark}: {name}.")
    return source


def _refuse_other_formats(name: str, head: bytes, start: str) -> None:
    if not start:
        raise Damaged("is empty")
    for mark, advice in _OTHER_FORMATS.items():
        if head.startswith(mark):
            raise Damaged(f"is {advice}")
    if start[:1000].count("\0") > STRAY_NULS or (
        not start[:200].isascii() and has_image_header(head)
    ):
        raise NotCaptions(f"{name} is not a table, a tar or a parquet file.")


def _open_columnar(location: str, head: bytes, root: Root, options: ReadOptions) -> Source:
    from capcheck.datasets.formats.arrow import Arrow
    from capcheck.datasets.formats.parquet import Parquet
    from capcheck.datasets.layouts.embedded import Embedded, image_column

    table = Parquet(location) if head.startswith(b"PAR1") else Arrow(location)
    columns = Columns(root.name_of(location), _first_records(table, root), table.schema.names)
    if key := image_column(table, columns, options):
        source: Source = Embedded(table, root, columns, options, key)
    else:
        source = _open_rows(table, root, columns, options)
    source.gives_way |= isinstance(table, Arrow)
    return source


def _open_text(file: TextFile, start: str, root: Root, options: ReadOptions) -> Source:
    name, kind = root.name_of(file.location), kind_by_name(file.location)
    table: Format | None
    if start[0] == "[" and (kind.startswith("json") or start[1:].lstrip().startswith("{")):
        table = jsondoc.JsonArray(file)
    elif kind in ("jsonl", "ndjson"):
        table = JsonLines(file)
    elif start[0] == "{":
        table = _in_object(file, name)
    elif kind == "json":
        raise Damaged("is not valid JSON: it begins with neither [ nor {")
    elif not (table := delimited.sniff(file, partial(roles_named, options=options))):
        raise NotCaptions(
            f"{name} is not a table of images and captions: it has one column, and begins "
            f"{start.splitlines()[0][:60]!r}. Separate the columns with commas, tabs, ; or |."
        )
    columns = Columns(name, _first_records(table, root), getattr(table, "columns", ()))
    if isinstance(table, _CocoAnnotations):
        return Coco(table, root, columns, options)
    if isinstance(table, jsondoc.JsonMapping):
        return Keyed(table, root, columns, options)
    return _open_rows(table, root, columns, options)


class _CocoAnnotations(jsondoc.JsonArray):
    """Annotations that come with a list of images."""


def _in_object(file: TextFile, name: str) -> Format:
    """The records of a file that begins with a JSON object."""
    found = jsondoc.outline(file)
    arrays = found.first_records
    is_one_row = any(plain(key) in IMAGE_NAMES - {"images"} for key in found.values)
    may_be_keyed = not found.continues and all(map(is_image_name, arrays))
    if may_be_keyed and is_keyed(found.values, is_one_row):
        return jsondoc.JsonMapping(file)
    if found.continues or (is_one_row and "annotations" not in arrays):
        return JsonLines(file)
    if "file_name" in arrays.get("images", ()) and "image_id" in arrays.get("annotations", ()):
        table: Format = _CocoAnnotations(file, "annotations")
        table.size = found.sizes["annotations"]
        return table
    keys = [key for key, first in arrays.items() if roles_named(list(first), ReadOptions()) == 2]
    keys = keys or [key for key in arrays if key not in ("licenses", "categories")]
    if found.damage and (not keys or "id" in arrays.get("images", ())):
        raise found.damage
    if len(keys) != 1:
        raise NotCaptions(
            f"{name} is a JSON object with {'several lists' if keys else 'no list'} of records. "
            f"Its keys are: {listed(list(found.values))}. Save one list of objects, each with an "
            "image and a caption."
        )
    array = jsondoc.JsonArray(file, keys[0])
    array.size = found.sizes[keys[0]]
    array.other_lists = [key for key in arrays if key and key != keys[0]]
    return array


def _first_records(table: Format, root: Root) -> list[Record]:
    rows = []
    try:
        for row in islice(table.rows(), ROWS_PROBED):
            rows.append(row)  # Kept if the file ends badly.
    except READ_ERRORS:
        if not any(isinstance(row, dict) for row in rows):
            raise
    records = [row for row in rows if isinstance(row, dict)]
    if rows and not records and isinstance(rows[0], Unusable):
        if "not a JSON object" in rows[0].reason:
            raise NotCaptions(
                f"{root.name_of(table.location)} holds no JSON objects. Each row must be one, such "
                'as {"image": "a.jpg", "caption": "A cat."}.'
            )
        raise Damaged(f"has no row that can be read ({rows[0].reason})")
    if not rows and table.name.startswith("json"):
        raise NotCaptions(f"{root.name_of(table.location)} has no rows.")
    return records


def _open_rows(table: Format, root: Root, columns: Columns, options: ReadOptions) -> Source:
    if talk := conversation_in(columns, options, holds_images=False):
        return Chat(table, root, columns, options, talk)
    if any(map(is_task, columns.records)) and not columns.image_candidates():
        return LabelStudio(table, root, columns, options)
    if options.caption_column in (None, "sentences") and any(map(is_karpathy, columns.records)):
        return Karpathy(table, root, columns, options)
    if "image_id" in columns.keys and options.image_column in (None, "image_id"):
        has_paths = any(any(columns.values(key)) for key in columns.image_candidates())
        if not has_paths:
            return CocoResults(table, root, columns, options)
    return Table(table, root, columns, options)
