"""A JSON object keyed by image, with or without its extension, such as kohya's metadata."""

from typing import Any

from capcheck.datasets.columns import Columns, is_captionish, is_text
from capcheck.datasets.errors import NotCaptions
from capcheck.datasets.formats.base import Format
from capcheck.datasets.formats.jsondoc import KEY
from capcheck.datasets.layouts.table import Table
from capcheck.datasets.names import Root, is_image_name
from capcheck.datasets.options import ReadOptions
from capcheck.datasets.places import Column


def is_keyed(values: dict[str, Any], is_one_row: bool) -> bool:
    """Whether most members of an object are an image's. `is_one_row` if a key says otherwise."""

    def fits(key: str, value: Any) -> bool:
        if isinstance(value, dict):
            return is_image_name(key) or any(map(is_captionish, value))
        return is_image_name(key) or (is_text(value) and not is_one_row)

    return 2 * sum(fits(key, value) for key, value in values.items()) > len(values)


class Keyed(Table):
    names_its_folder = False
    keeps_images_apart = True
    gives_way = True

    def __init__(self, table: Format, root: Root, columns: Columns, options: ReadOptions) -> None:
        super().__init__(table, root, columns, options)
        self.layout = "JSON keyed by image"
        if not columns.image_candidates() and not self.locator.finds(self.paths):
            raise NotCaptions(
                f"{self.name} is a JSON object with no list of records, and no image is named like "
                f"its first keys, such as {columns.values(KEY)[0][:80]!r}. {self.images_hint()}"
            )

    def choose_image(self, columns: Columns) -> Column:
        own = [key for key in columns.image_candidates() if key != KEY]
        has_own = any(self.leads_to_files(columns.values(key)) for key in own)
        return super().choose_image(columns) if has_own else (KEY,)
