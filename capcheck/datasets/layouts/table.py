"""A table with a column of image paths and one of captions, as in a Hugging Face imagefolder."""

from capcheck.datasets import storage
from capcheck.datasets.arguments import local_path
from capcheck.datasets.columns import IMAGE_NAMES, URL_NAMES, Columns, plain
from capcheck.datasets.errors import NotCaptions
from capcheck.datasets.folders import PATHS_TRIED, count_found
from capcheck.datasets.formats.base import Format
from capcheck.datasets.layouts.captions import LIST_MARKERS, MARKERS, Captions
from capcheck.datasets.layouts.rows import RowSource
from capcheck.datasets.names import Root, is_image_name
from capcheck.datasets.options import ReadOptions
from capcheck.datasets.paths import as_path
from capcheck.datasets.places import Column, find

METADATA_NAMES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")


class Table(RowSource):
    def __init__(self, table: Format, root: Root, columns: Columns, options: ReadOptions) -> None:
        super().__init__(table, root)
        is_imagefolder = storage.base_name(self.location) in METADATA_NAMES
        self.layout = "imagefolder" if is_imagefolder else f"{table.name} table"
        image = columns.named(options.image_column, "--image-column") or self.choose_image(columns)
        self.image_columns = [image]
        if _are_urls([value for _, value in find(columns.records, image)]):
            raise self._url_list()
        self.captions = self.choose_captions(columns, options)
        self.finish(columns, options)

    def choose_captions(self, columns: Columns, options: ReadOptions) -> Captions:
        has_lists = any(
            isinstance(value, list) for value in columns.values(str(self.image_columns[0][0]))
        )
        column = columns.caption(options, self.image_columns)
        return Captions(column, LIST_MARKERS if has_lists else MARKERS)

    def choose_image(self, columns: Columns) -> Column:
        candidates = columns.image_candidates()
        keys = [key for key in candidates if not _are_urls(columns.values(key))]
        if not keys:
            links = [key for key in columns.keys if _are_urls(columns.values(key))]
            if candidates or any(plain(k) in URL_NAMES or k.isdigit() for k in links):
                raise self._url_list()
            raise columns.missing("image")
        if len(keys) > 1:
            keys = (
                [key for key in keys if self.leads_to_files(columns.values(key))]
                or [key for key in keys if any(map(is_image_name, columns.values(key)))]
                or keys
            )
        keys = [key for key in keys if plain(key) in IMAGE_NAMES] or keys
        return (columns.only(keys, "image"),)

    def leads_to_files(self, values: list[object]) -> bool:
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
    return bool(texts) and all(storage.is_url(local_path(text.strip())) for text in texts)
