"""Flickr8k's token file. It has no header, and each line is `file#0`, a tab and a caption."""

import re
from collections.abc import Iterator

from capcheck.datasets.formats.base import Entry, Record
from capcheck.datasets.formats.lines import LineFormat
from capcheck.datasets.formats.text import TextFile
from capcheck.datasets.layouts.captions import Captions
from capcheck.datasets.layouts.rows import RowSource
from capcheck.datasets.ledger import BLANK, Ignored
from capcheck.datasets.names import Root, is_image_name
from capcheck.datasets.places import Changes
from capcheck.datasets.source import Unusable

LINES_SNIFFED = 20
_TABBED = re.compile(r"\s*+(?P<image>[^\t]+?)#\d+[ ]*+(?:\t(?P<caption>.*)|$)")
# Editors and mail turn a tab into spaces.
_SPACED = re.compile(r"\s*+(?P<image>[^\t\",;|]+?)#\d+\s++(?P<caption>.*)")
_FROM_A_SPREADSHEET = re.compile(r'"(?:[^"]|"")*+"')


def _match(line: str) -> re.Match[str] | None:
    if match := _TABBED.fullmatch(line):
        return match
    match = _SPACED.fullmatch(line)
    return match if match and is_image_name(match["image"]) else None


def is_token_file(head: str) -> bool:
    lines = list(filter(str.strip, head.splitlines()))[:LINES_SNIFFED]
    if 2 * sum("\t" in line.strip().partition("\t")[2].strip() for line in lines) > len(lines):
        return False  # It has more columns, so it is a table.
    fits = [bool((match := _match(line)) and match["caption"] is not None) for line in lines]
    return (fits[0] and "\t" in lines[0]) or 2 * sum(fits) > len(lines)


class _Tokens(LineFormat):
    """Unlike a TSV it has no quoting, and its captions often begin with a quote."""

    name = "tokens"

    def _edited(self, line: str, row: Record, changes: Changes) -> str:
        match = _match(line)
        assert match
        if ("caption",) in changes:
            start = line + "\t" if match["caption"] is None else line[: match.start("caption")]
            line = start + " ".join(changes["caption",].splitlines())
        image = str(changes.get(("image",), match["image"]))
        return line[: match.start("image")] + image + line[match.end("image") :]

    def _lines(self) -> Iterator[tuple[Entry, str]]:
        for number, line in enumerate(self.text.lines(), 1):
            if isinstance(line, Unusable):
                yield line, ""
            elif not line.strip().strip("\x1a"):
                yield Ignored(f"line {number:,}", BLANK), line
            elif match := _match(line.rstrip("\r\n")):
                caption = (match["caption"] or "").strip()
                if '""' in caption[1:-1] and _FROM_A_SPREADSHEET.fullmatch(caption):
                    caption = caption[1:-1].replace('""', '"').strip()
                yield {"image": match["image"].strip(), "caption": caption}, line
            else:
                yield Unusable("malformed row: not FILE#NUMBER, a tab and a caption"), line


class Flickr8k(RowSource):
    layout = "Flickr8k tokens"
    names_its_folder = False
    keeps_images_apart = True

    def __init__(self, text: TextFile, root: Root) -> None:
        super().__init__(_Tokens(text), root)
        self.image_columns = [("image",)]
        self.captions = Captions(("caption",))
        self.find_images()
