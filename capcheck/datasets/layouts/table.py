"""A table with a column of image paths and one of captions, as in a Hugging Face imagefolder."""

from capcheck.datasets import storage
from capcheck.datasets.columns import IMAGE_NAMES, URL_NAMES, Column, Columns, get, plain, replaced
from capcheck.datasets.copying import Copy
from capcheck.datasets.errors import NotCaptions
from capcheck.datasets.folders import PATHS_TRIED, count_found
from capcheck.datasets.formats.base import Format, Row
from capcheck.datasets.layouts.rows import RowSource, as_path
from capcheck.datasets.names import Root, is_image_name
from capcheck.datasets.options import ReadOptions

METADATA_NAMES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")


class Table(RowSource):
    def __init__(self, table: Format, root: Root, columns: Columns, options: ReadOptions) -> None:
        super().__init__(table, root)
        is_imagefolder = storage.base_name(self.location) in METADATA_NAMES
        self.layout = "imagefolder" if is_imagefolder else f"{table.name} table"
        chosen = columns.named(options.image_column, "--image-column")
        self.image_column = chosen or self._choose_image(columns)
        if _are_urls([get(record, self.image_column) for record in columns.records]):
            raise self._url_list()
        self.caption_column = columns.caption(options, [self.image_column])
        self.reference_column = columns.named(options.reference_column, "--reference-column")
        self.notes += columns.notes
        used = (self.image_column, self.caption_column, self.reference_column)
        self._used = [column[0] for column in used if column]
        self._other_images = [
            key
            for key in columns.image_candidates()
            if key not in self._used and self._leads_to_files(columns.values(key))
        ]
        self.find_images()

    def columns(self) -> list[str]:
        return self._used + self._other_images

    def edit(self, copy: Copy, number: int, row: Row) -> list[Row]:
        """Masks and conditioning images go into the copy too."""
        rows = super().edit(copy, number, row)
        for key in self._other_images:
            rows = [
                replaced(new, (key,), self.copied(copy, new.get(key)))
                if isinstance(new, dict)
                else new
                for new in rows
            ]
        return rows

    def _choose_image(self, columns: Columns) -> Column:
        candidates = columns.image_candidates()
        keys = [key for key in candidates if not _are_urls(columns.values(key))]
        if not keys:
            links = [key for key in columns.keys if _are_urls(columns.values(key))]
            if candidates or any(plain(k) in URL_NAMES or k.isdigit() for k in links):
                raise self._url_list()
            raise columns.missing("image")
        if len(keys) > 1:
            keys = (
                [key for key in keys if self._leads_to_files(columns.values(key))]
                or [key for key in keys if any(map(is_image_name, columns.values(key)))]
                or keys
            )
        keys = [key for key in keys if plain(key) in IMAGE_NAMES] or keys
        return (columns.only(keys, "image"),)

    def _leads_to_files(self, values: list[object]) -> bool:
        paths = [path for path in map(as_path, values) if isinstance(path, str)][:PATHS_TRIED]
        folders = filter(None, (storage.parent(self.location), self.root.images))
        return any(count_found(folder, paths) for folder in folders)

    def _url_list(self) -> NotCaptions:
        return NotCaptions(
            f"{self.name} lists URLs and holds no images, and capcheck never fetches URLs in data. "
            "Download the images with img2dataset (pip install img2dataset), then audit its "
            "output folder."
        )


def _are_urls(values: list[object]) -> bool:
    texts = [value for value in values if isinstance(value, str) and value]
    return bool(texts) and all(storage.is_url(text.strip()) for text in texts)
