"""Object labels and their synonyms: the truth that benchmarks score against."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from capcheck.core.errors import CapcheckError

# These name a labelled class only some of the time, so a mention of one is left unscored.
AMBIGUOUS = frozenset({"table", "desk", "seat", "ball", "computer", "orange", "passenger"})


class Box(NamedTuple):
    """In shares of the image's width and height."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def area(self) -> float:
        return (self.right - self.left) * (self.bottom - self.top)


@dataclass(frozen=True)
class Labels:
    objects: dict[str, frozenset[str]]
    """The classes that each image shows, by the image's file name."""
    synonyms: dict[str, str]
    """The class of each word that names one."""
    sizes: dict[tuple[str, str], float] = field(default_factory=dict)
    """By file name and class, its largest box's share of the image, where boxes were given."""
    boxes: dict[str, dict[str, list[Box]]] = field(default_factory=dict)
    """By file name and class. A class is left out where a `crowd` of it has no boxes."""

    def boxes_of(self, image: str) -> dict[str, list[Box]]:
        return self.boxes.get(_file_name(image), {})

    def size(self, image: str, name: str) -> float | None:
        return self.sizes.get((_file_name(image), name))

    def of(self, image: str) -> frozenset[str] | None:
        return self.objects.get(_file_name(image))

    def class_of(self, name: str | None) -> str | None:
        """The class that a name stands for, going by all of it or else by its last word."""
        for words in (name or "", (name or "").rpartition(" ")[2]):
            for form in (words, words.removesuffix("s"), words + "s"):
                if form in self.synonyms:
                    return self.synonyms[form]
        return None

    def mentions(self, caption: str) -> Iterator[tuple[str, re.Match[str]]]:
        """Each unambiguous word for a class in a caption, with that class."""
        for match in self._words.finditer(caption):
            word = match[1].lower()
            if word in self.synonyms and word not in AMBIGUOUS:
                yield self.synonyms[word], match

    @cached_property
    def _words(self) -> re.Pattern[str]:
        longest_first = sorted(self.synonyms, key=len, reverse=True)
        return re.compile(rf"\b({'|'.join(map(re.escape, longest_first))})(e?s)?\b", re.IGNORECASE)


def read_labels(path: Path, synonyms: Path | None = None) -> Labels:
    objects = {}
    sizes: dict[tuple[str, str], float] = {}
    boxes: dict[str, dict[str, list[Box]]] = {}
    for number, line in enumerate(_lines(path), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
            for box in row.get("boxes", []):
                place, key = Box(*box["box"]), (_file_name(row["file_name"]), box["label"].lower())
                sizes[key] = max(sizes.get(key, 0), place.area)
                if box["label"] not in (row.get("crowd") or ()):
                    boxes.setdefault(key[0], {}).setdefault(key[1], []).append(place)
            if "boxes" in row:
                row.setdefault("objects", [box["label"] for box in row["boxes"]])
            if not isinstance(row["objects"], list):
                raise TypeError
            objects[_file_name(row["file_name"])] = frozenset(map(str.lower, row["objects"]))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise CapcheckError(
                f'{path}, line {number}: expected {{"file_name": "a.jpg", "objects": ["dog"]}}.'
            ) from error
    words = {name: name for names in objects.values() for name in sorted(names)}
    for line in _lines(synonyms) if synonyms else []:
        names = [name.strip().lower() for name in line.split(",") if name.strip()]
        for name in names:
            words.setdefault(name, names[0])
    if not words:
        raise CapcheckError(f"{path} labels no object. Give a file with a line for each image.")
    return Labels(objects, words, sizes, boxes)


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeError as error:
        raise CapcheckError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def _file_name(image: str) -> str:
    return PurePosixPath(image.replace("\\", "/")).name
