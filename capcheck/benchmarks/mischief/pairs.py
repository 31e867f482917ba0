"""Minimal pairs, from a file in Winoground's columns or SugarCrepe's."""

from dataclasses import dataclass
from pathlib import Path

from capcheck.benchmarks.runner.rows import Photo, Row, parse_items, read_rows


@dataclass(frozen=True)
class Pair:
    id: str
    photos: tuple[Photo, ...]
    """Each goes with the caption at its index. With only one, the second caption is false."""
    captions: tuple[str, str]
    subset: str
    category: str
    synthetic: bool


def read_pairs(file: Path, images: Path | None = None) -> list[Pair]:
    return parse_items(read_rows(file), lambda row: _pair(row, images))


def _pair(row: Row, images: Path | None) -> Pair:
    if "negative_caption" in row.values:
        captions = row.text("caption"), row.text("negative_caption")
        columns = [next(filter(row.has, ("image", "filename")), "file_name")]
    else:
        captions = row.text("caption_0"), row.text("caption_1")
        columns = ["image_0", "image_1"] if row.has("image_1") else ["image_0"]
    if captions[0] == captions[1]:
        raise row.error("the two captions are the same. One must be false of the other's image.")
    return Pair(
        id=row.text("id", row.place),
        photos=tuple(row.photo(column, images) for column in columns),
        captions=captions,
        subset=row.text("subset", ""),
        category=row.text("category", row.text("kind", "")),
        synthetic=row.flag("synthetic"),
    )
