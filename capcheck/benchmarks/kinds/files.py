"""The benchmark's JSONL files, and the split of their photos."""

import zlib
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, ValidationError

from capcheck.core.errors import CapcheckError
from capcheck.core.files import read_text

Part = Literal["tuning", "held-out", "all"]


class Photo(BaseModel):
    image: Path = Field(validation_alias=AliasChoices("image", "file_name"))

    @property
    def lot(self) -> int:
        """The same for every copy of a photo, in any file."""
        return zlib.crc32(self.image.name.encode())

    def is_in(self, part: Part) -> bool:
        return part == "all" or (self.lot % 2 == 0) == (part == "tuning")


class Box(BaseModel):
    label: str
    box: tuple[float, float, float, float]

    @property
    def area(self) -> float:
        return (self.box[2] - self.box[0]) * (self.box[3] - self.box[1])

    def offset(self, axis: int) -> float:
        """Of its middle from the frame's, across (0) or down (1)."""
        return (self.box[axis] + self.box[axis + 2] - 1) / 2


class Boxed(Photo):
    boxes: list[Box]
    crowd: list[str] | None = []
    """The classes that have more things than boxes. None if that is unknown."""

    def things(self, least_area: float) -> dict[str, list[Box]]:
        """The classes whose things all have a box, and none a small one."""
        found = defaultdict(list)
        for box in self.boxes:
            found[box.label].append(box)
        return {
            name: boxes
            for name, boxes in found.items()
            if name not in (self.crowd or ()) and min(box.area for box in boxes) >= least_area
        }


class Word(BaseModel):
    text: str


class Signs(Photo):
    words: list[Word]


class Captioned(Photo):
    captions: Annotated[
        list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
    ] = Field(validation_alias="caption")


class Translated(Photo):
    caption: str
    lang: str
    objects: list[str]


class FalseWords(BaseModel):
    start: int
    end: int
    kind: str | None = None


class Labelled(Photo):
    """A caption with its false words, or a true caption with a false twin, or a verdict."""

    caption: str
    kind: str | None = None
    false_spans: list[FalseWords] = []
    corrected: str | None = None
    twin: str | None = Field(
        None, validation_alias=AliasChoices("false_caption", "negative_caption")
    )
    true: bool = True


Row = TypeVar("Row", bound=Photo)


def read_photos(path: Path, model: type[Row], part: Part, size: int) -> list[Row]:
    """The rows of `size` photos at most.

    Only the photos' names decide their order, so that files share their first photos.
    """
    rows = []
    for number, line in enumerate(read_text(path, "benchmark file").split("\n"), 1):
        try:
            rows += [model.model_validate_json(line)] if line.strip() else []
        except ValidationError as error:
            fault = error.errors()[0]
            raise CapcheckError(
                f"{path}, line {number}: {'.'.join(map(str, fault['loc'])) or 'the line'}: "
                f"{fault['msg']}. docs/kinds.md gives each file's format."
            ) from error
    rows = [row.model_copy(update={"image": path.parent / row.image}) for row in rows]
    if missing := next((row.image for row in rows if not row.image.is_file()), None):
        raise CapcheckError(
            f"{path} names {missing}, which is not there. Paths start at its folder."
        )
    lots = set(sorted({row.lot for row in rows if row.is_in(part)})[:size])
    return sorted((row for row in rows if row.lot in lots), key=lambda row: row.lot)
