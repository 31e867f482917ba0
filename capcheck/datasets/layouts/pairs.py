"""Pairs passed from Python, spooled to an imagefolder so that they can be read more than once."""

import io
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from capcheck.core.errors import BadImage, CapcheckError
from capcheck.core.text import digest
from capcheck.datasets import storage
from capcheck.datasets.columns import Columns, lookup
from capcheck.datasets.formats.base import Record
from capcheck.datasets.formats.jsonl import JsonLines
from capcheck.datasets.formats.text import TextFile
from capcheck.datasets.images import as_shown, check_bytes, to_eight_bits
from capcheck.datasets.labelling import as_text
from capcheck.datasets.layouts.caption_columns import CaptionColumns
from capcheck.datasets.layouts.captions import Captions
from capcheck.datasets.layouts.rows import RowSource
from capcheck.datasets.names import Root
from capcheck.datasets.options import ReadOptions
from capcheck.datasets.places import Column, Place, get
from capcheck.datasets.source import Unusable

_SUFFIXES = {b"\xff\xd8": "jpg", b"RI": "webp", b"GI": "gif", b"BM": "bmp", b"II": "tif"}


class Pairs(RowSource):
    layout = "Python pairs"
    reference_column = ("reference",)

    def __init__(
        self, pairs: Iterable[Any], folder: Path, options: ReadOptions, first: int = 0
    ) -> None:
        """`first` is the number by which an error calls the first pair."""
        table = JsonLines(TextFile((folder / "metadata.jsonl").as_posix(), "ascii"))
        table.size = 0
        (folder / "images").mkdir()
        labels: set[str] = set()
        unseen = set(options.caption_columns if options.caption_columns[1:] else ())
        with Path(table.location).open("w") as file:
            for index, pair in enumerate(pairs, first):
                record = _record(index, pair, folder, options)
                labels.update(record["cells"])
                unseen = {name for name in unseen if name not in record["caption"]}
                file.write(json.dumps(record, default=_plain) + "\n")
                table.size += 1
        if unseen:
            raise CapcheckError(f"No item of the data has the caption column '{min(unseen)}'.")
        super().__init__(table, Root(folder.as_posix()))
        self.image_columns = [("file_name",)]
        self.captions = Captions(("caption",))
        if (names := options.caption_columns)[1:]:
            self.captions = CaptionColumns({name: Captions(("caption", name)) for name in names})
        self.label_names = {name: ("cells", name) for name in labels}

    def row_id(self, number: int) -> str:
        """The pair's index."""
        return str(number - 1)

    def images_of(self, record: Record) -> list[tuple[Place, Any]]:
        return (
            [((), Unusable(record["problem"]))]
            if "problem" in record
            else super().images_of(record)
        )

    def columns_hint(self) -> str:
        return "Only dictionaries have columns. "

    def images_hint(self) -> str:
        return "Relative paths start from the working directory, or from the folder in `images`."


def _record(index: int, pair: Any, folder: Path, options: ReadOptions) -> Record:
    cells = {}
    if isinstance(pair, Mapping):
        row = dict(pair)
        found = {name: lookup([row], name) for name in options.label_columns}
        cells = {name: as_text(_plain_cell(get(row, at))) for name, at in found.items() if at}
        pair = _from_mapping(index, row, options)
    elif options.caption_columns[1:]:
        raise CapcheckError(
            f"Item {index} of the data is not a dictionary, so it has no caption columns. "
            "Give rows such as {'image': image, 'a': caption, 'b': caption}."
        )
    if not isinstance(pair, Sequence) or isinstance(pair, str | bytes) or len(pair) not in (2, 3):
        raise CapcheckError(
            f"Item {index} of the data is not a pair: it is of type {type(pair).__name__}. "
            "Give (image, caption) or (image, caption, reference)."
        )
    texts = dict(zip(("caption", "reference"), pair[1:], strict=False), cells=cells)
    try:
        return {"file_name": _stored(pair[0], folder, options), **texts}
    except BadImage as error:
        return {"file_name": None, **texts, "problem": str(error)}


def _from_mapping(index: int, row: Record, options: ReadOptions) -> tuple[Any, ...]:
    """A row of a Hugging Face dataset, or any other dictionary."""
    texts = {
        key: value if isinstance(value, str | list | dict) else None for key, value in row.items()
    }
    columns = Columns(f"Item {index} of the data", [texts])
    image = columns.named(options.image_column, "--image-column")
    if image is None:
        if not (keys := columns.image_candidates()):
            raise columns.missing("image")
        image = (next((key for key in keys if not isinstance(texts[key], str | list)), keys[0]),)
    reference = columns.named(options.reference_column, "--reference-column")

    def value(at: Column) -> Any:
        """A column's own list goes on as it is, since even one of a single caption numbers it."""
        return get(row, at) if at[1:] else row.get(str(at[0]))

    if (names := options.caption_columns)[1:]:
        caption = {name: value(at) for name in names if (at := lookup([texts], name))}
    else:
        caption = value(columns.caption(options, [image]))
    return value(image), caption, *([value(reference)] if reference else [])


def _plain_cell(value: Any) -> Any:
    """NumPy's numbers as Python's, and pandas' NA as None."""
    if type(value).__name__ == "NAType":
        return None
    return value.tolist() if hasattr(value, "tolist") else value


def _plain(value: Any) -> Any:
    """What JSON cannot hold: NumPy's values, and the missing values of data frames."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value.tolist() if hasattr(value, "tolist") else None


def _stored(image: Any, folder: Path, options: ReadOptions) -> str | None:
    if isinstance(image, Mapping):
        image = image.get("bytes") or image.get("path")
    if image is None:
        return None
    if isinstance(image, str | os.PathLike):
        path = os.fsdecode(image)
        if not path or storage.is_url(path):
            return path
        return str(Path(options.images or "", path).absolute())
    data = bytes(image) if isinstance(image, bytes | bytearray | memoryview) else _encoded(image)
    check_bytes(len(data))
    name = f"images/{digest(data)}.{_SUFFIXES.get(data[:2], 'png')}"
    if not (folder / name).exists():
        (folder / name).write_bytes(data)
    return name


def _encoded(image: Any) -> bytes:
    if not isinstance(image, Image.Image) and not hasattr(image, "__array__"):
        raise BadImage(
            f"unreadable image: a value of type {type(image).__name__} is not a PIL image, bytes, "
            "a path or an array"
        )
    try:
        shown = as_shown(image if isinstance(image, Image.Image) else _from_array(image))
    except (OSError, ValueError, TypeError, SyntaxError) as error:
        raise BadImage(f"unreadable image: {error}") from error
    file = io.BytesIO()
    shown.save(file, "PNG", compress_level=1)
    return file.getvalue()


def _from_array(array: Any) -> Image.Image:
    pixels = np.asarray(array)
    if pixels.ndim == 3 and pixels.shape[2] > 4 and pixels.shape[0] <= 4:
        pixels = pixels.transpose(1, 2, 0)
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if pixels.ndim not in (2, 3):
        raise ValueError(f"an array of shape {pixels.shape} is not a picture")
    return Image.fromarray(to_eight_bits(pixels))
