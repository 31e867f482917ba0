"""Values inside a record: finding them by a column's name, and changing them by their place."""

from collections import defaultdict
from typing import Any

Column = tuple[str | int, ...]
"""Keys and list positions. A key that meets a list reaches into each of its items."""
Place = tuple[str | int, ...]
"""Every key and position on the way to one value."""
Changes = dict[Place, Any]
"""New values. A place that is not there yet is added at the end of its object or list."""

DROP = object()
"""As a new value, removes the place."""


def find(record: Any, column: Column) -> list[tuple[Place, Any]]:
    """Each value of a column with its place. A list at the column's end gives its items."""
    # A plain cell is looked up several times for each of millions of rows.
    if len(column) == 1 and isinstance(record, dict) and isinstance(key := column[0], str):
        if key not in record:
            return []
        if not isinstance(record[key], list):
            return [(column, record[key])]
    found: list[tuple[Place, Any]] = [((), record)]
    for key in column:
        if isinstance(key, int):
            found = [
                ((*place, key % len(items)), items[key])
                for place, items in found
                if isinstance(items, list) and -len(items) <= key < len(items)
            ]
        else:
            found = [
                ((*place, key), value[key])
                for place, value in _items(found)
                if isinstance(value, dict) and key in value
            ]
    return _items(found)


def _items(found: list[tuple[Place, Any]]) -> list[tuple[Place, Any]]:
    items: list[tuple[Place, Any]] = []
    for place, value in found:
        if isinstance(value, list):
            items += [((*place, position), item) for position, item in enumerate(value)]
        else:
            items.append((place, value))
    return items


def get(record: Any, column: Column | None) -> Any:
    """A column's value, or a list where it has several."""
    if column is None:
        return None
    values = [value for _, value in find(record, column)]
    return values if len(values) > 1 else values[0] if values else None


def without(place: Place) -> Changes:
    """Remove the innermost item of a list that holds this place."""
    last = max(depth for depth, key in enumerate(place) if isinstance(key, int))
    return {place[: last + 1]: DROP}


def by_key(changes: Changes) -> dict[str | int, Changes]:
    """The changes to each member of an object or a list."""
    inner: dict[str | int, Changes] = defaultdict(dict)
    for place, new in changes.items():
        inner[place[0]][place[1:]] = new
    return dict(inner)


def changed(value: Any, changes: Changes) -> Any:
    """A copy with the changes made."""
    if not changes or () in changes:
        return changes.get((), value)
    members: dict[Any, Any] = dict(enumerate(value) if isinstance(value, list) else value or {})
    for key, inner in by_key(changes).items():
        members[key] = changed(members.get(key), inner)
    members = {key: member for key, member in members.items() if member is not DROP}
    return list(members.values()) if isinstance(value, list) else members


def leaves(value: Any, column: tuple[str, ...] = ()) -> list[tuple[tuple[str, ...], Any]]:
    """Each value that holds no object, with the keys that lead to it."""
    if isinstance(value, dict):
        return [leaf for key, inner in value.items() for leaf in leaves(inner, (*column, key))]
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        return [leaf for item in value for leaf in leaves(item, column)]
    return [(column, value)] if column else []
