"""One JSON value as text: reading it as a row, and changing parts of it in place."""

import json
import re
from collections.abc import Iterator
from typing import Any

from capcheck.datasets.formats.base import Row
from capcheck.datasets.limits import MAX_NESTING
from capcheck.datasets.places import DROP, Changes, by_key, changed
from capcheck.datasets.source import Unusable

TOO_DEEP = Unusable(f"row nested too deeply: more than {MAX_NESTING} levels")
# Not strict, so a raw tab in a caption is no reason to lose the row.
DECODER = json.JSONDecoder(strict=False)
_BETWEEN = re.compile(r"[\s,:\x1a]*")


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


def patched(text: str, changes: Changes) -> str:
    """The text with the changes made. All else keeps its spelling, such as 1.10 or 1e400."""
    if not changes:
        return text
    opening = _skip(text, 0)
    if () in changes or text[opening] not in "[{":
        return dump(changed(None, changes))
    inner, members = by_key(changes), list(_members(text, opening))
    first, last = (members[0][1], members[-1][3]) if members else (opening + 1, opening + 1)
    # Each part is the separator that came before a member, and the member.
    parts, previous = [], first
    for key, start, middle, end in members:
        if (own := inner.get(key, {})).get(()) is not DROP:
            parts.append(
                (text[previous:start], text[start:middle] + patched(text[middle:end], own))
            )
        previous = end
    present = {member[0] for member in members}
    for key, own in inner.items():
        if key not in present and own.get(()) is not DROP:
            label = f"{dump(key)}: " if isinstance(key, str) else ""
            parts.append((", ", label + dump(changed(None, own))))
    body = "".join(comma * bool(n) + member for n, (comma, member) in enumerate(parts))
    return text[:first] + body + text[last:]


def _members(text: str, opening: int) -> Iterator[tuple[str | int, int, int, int]]:
    """Each member's key or position, and where it starts, where its value starts and ends."""
    position, end = 0, opening + 1
    while text[start := _skip(text, end)] not in "]}":
        key, middle = position, start
        if text[opening] == "{":
            key, middle = DECODER.raw_decode(text, start)
            middle = _skip(text, middle)
        end = DECODER.raw_decode(text, middle)[1]
        yield key, start, middle, end
        position += 1


def _skip(text: str, at: int) -> int:
    return _BETWEEN.match(text, at).end()  # type: ignore[union-attr]
