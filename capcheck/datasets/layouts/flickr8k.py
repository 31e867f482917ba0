"""Flickr8k's token file. It has no header, and each line is `file#0`, a tab and a caption."""

import re
from collections.abc import Iterator
from typing import Any

from capcheck.datasets.formats.base import Row
from capcheck.datasets.formats.lines import LineFormat
from capcheck.datasets.formats.text import read_lines
from capcheck.datasets.layouts.rows import RowSource
from capcheck.datasets.names import Root
from capcheck.datasets.source import Unusable

_LINE = re.compile(r"(?P<image>[^\t]+?)#(?P<number>\d+)[ ]*(?:\t(?P<caption>.*))?")


def is_token_file(head: str) -> bool:
    first = head.lstrip().splitlines()[0]
    return "\t" in first and bool(_LINE.fullmatch(first))


class _Tokens(LineFormat):
    """Unlike a TSV it has no quoting, and its captions often begin with a quote."""

    name = "tokens"

    def _line_for(self, row: Any) -> str:
        return f"{row['image']}#{row['number']}\t{' '.join(row['caption'].splitlines())}"

    def _lines(self) -> Iterator[tuple[Row, str]]:
        for line in read_lines(self.location):
            if isinstance(line, Unusable):
                yield line, ""
            elif match := _LINE.fullmatch(line.strip()):
                yield {key: text.strip() for key, text in match.groupdict("").items()}, line
            elif line.strip():
                yield Unusable("malformed row: not FILE#NUMBER, a tab and a caption"), line


class Flickr8k(RowSource):
    layout = "Flickr8k tokens"
    names_its_folder = False
    keeps_images_apart = True
    image_column = ("image",)
    caption_column = ("caption",)

    def __init__(self, location: str, root: Root) -> None:
        super().__init__(_Tokens(location), root)
        self.find_images()
