"""JSON Lines."""

import json
from collections.abc import Iterator
from typing import Any

from capcheck.datasets.errors import Damaged
from capcheck.datasets.formats.base import Row
from capcheck.datasets.formats.lines import LineFormat
from capcheck.datasets.formats.text import ending, read_lines
from capcheck.datasets.limits import MAX_NESTING
from capcheck.datasets.source import Unusable

TOO_DEEP = Unusable(f"row nested too deeply: more than {MAX_NESTING} levels")
# Not strict, so a raw tab in a caption is no reason to lose the row.
DECODER = json.JSONDecoder(strict=False)
_REMARKS = ("#", "//", "```")


class JsonLines(LineFormat):
    name = "jsonl"

    def _line_for(self, row: Any) -> str:
        return dump(row)

    def _lines(self) -> Iterator[tuple[Row, str]]:
        last: Row = {}
        final = ""
        for number, line in enumerate(read_lines(self.location), 1):
            if isinstance(line, Unusable):
                yield line, "null\n"
            elif (text := line.strip().strip("\x1a")) and not text.startswith(_REMARKS):
                last = parse_row(text)
                if _is_cut(last, text) and not ending(line):
                    raise Damaged(f"is cut short in line {number:,}")
                yield last, line
                final = text
        if isinstance(last, Unusable) and _is_cut(last, final) and not final.endswith("}"):
            raise Damaged("is cut short in its last line")


def _is_cut(row: Row, text: str) -> bool:
    return isinstance(row, Unusable) and row.reason.startswith("malformed") and text[0] in "{\0"


def parse_row(text: str) -> Row:
    try:
        value, end = DECODER.raw_decode(text)
    except RecursionError:
        return TOO_DEEP
    except ValueError as error:
        return Unusable(f"malformed row: invalid JSON ({getattr(error, 'msg', error)})")
    if end < len(text) and text[end:].strip() not in ("", ","):
        return Unusable("malformed row: more text follows the JSON value")
    return as_row(value, text)


def as_row(value: Any, text: str) -> Row:
    if not isinstance(value, dict):
        return Unusable("malformed row: not a JSON object")
    if text.count("[") + text.count("{") <= MAX_NESTING:
        return value
    level: list[Any] = [value]
    for _ in range(MAX_NESTING):
        inner = (node.values() if isinstance(node, dict) else node for node in level)
        level = [item for items in inner for item in items if isinstance(item, dict | list)]
        if not level:
            return value
    return TOO_DEEP


def dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
