"""One file or folder of a dataset, and the making of its samples."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from capcheck.core.errors import BadImage
from capcheck.core.types import Sample
from capcheck.datasets.copying import Copy
from capcheck.datasets.errors import Damaged
from capcheck.datasets.limits import MAX_CAPTION_CHARACTERS
from capcheck.datasets.names import Root

# How pandas, spreadsheets, databases and JavaScript write a missing value as text.
_BLANKS = {"", "nan", "null", "none", "n/a", "na", "#n/a", "<na>", "\\n", "undefined"}
_SURROGATE = re.compile("[\ud800-\udfff]")
_SHOWN_OF_LONG_CAPTION = 200


class Unusable(NamedTuple):
    """Stands in for a row or a caption that cannot be scored."""

    reason: str


class Source(ABC):
    layout: str
    size_hint: int | None = None

    def __init__(self, location: str, root: Root) -> None:
        self.location = location
        self.root = root
        self.name = root.name_of(location)
        self.notes: list[str] = []

    @abstractmethod
    def samples(self) -> Iterator[Sample]:
        """Raises one of `READ_ERRORS` after the last sample that could be read."""

    @abstractmethod
    def write(self, copy: Copy) -> None: ...

    def caption_files(self) -> list[str]:
        return [self.location]

    def images_hint(self) -> str:
        """What to try when none of the images is found."""
        return "Check that the images are there, or choose them with --image-column."

    def check_inside(self, position: int) -> None:  # noqa: B027 (most layouts know from the row)
        """Raise `BadImage` if that image is missing, where this is cheap to find out."""

    def read_inside(self, position: int) -> bytes:
        """The image named `FILE#POSITION`, in layouts that hold their images."""
        raise BadImage(f"missing image: {self.name} holds no images")


class UnreadableSource(Source):
    """A file among others that cannot be opened. It makes the run incomplete."""

    layout = ""

    def __init__(self, location: str, root: Root, damage: str) -> None:
        super().__init__(location, root)
        self.damage = damage

    def samples(self) -> Iterator[Sample]:
        raise Damaged(self.damage)

    def write(self, copy: Copy) -> None:
        """It has no sample to keep."""


def numbered(row_id: str, value: Any) -> list[tuple[str, Any]]:
    """A sample id for each caption of a row."""
    if isinstance(value, list) and value:
        return [(f"{row_id}#{number}", item) for number, item in enumerate(value, 1)]
    return [(row_id, value)]


def kept_captions(copy: Copy, row_id: str, value: Any) -> Any:
    """What is left of a row's caption or list of captions, as a list that is empty if nothing."""
    kept = [copy.caption(key, item) for key, item in numbered(row_id, value) if copy.takes(key)]
    return [kept] if kept and isinstance(value, list) and value else kept


def make_sample(
    key: str,
    image: str,
    value: Any,
    read: Callable[[], bytes],
    reference: Any = None,
    problem: str | None = None,
) -> Sample:
    caption, caption_problem = _caption(value)
    if reference is not None:
        texts = (_caption(item) for _, item in numbered("", reference))
        reference = "\n".join(text for text, fault in texts if text and not fault) or None
    return Sample(key, image, caption, read, reference, problem or caption_problem)


def unusable_sample(
    key: str, reason: str, caption: Any = None, image: str = "", reference: Any = None
) -> Sample:
    return make_sample(key, image, caption, partial(_refuse, reason), reference, reason)


def _refuse(reason: str) -> bytes:
    raise BadImage(reason)


def _caption(value: Any) -> tuple[str | None, str | None]:
    """The caption, and why it cannot be scored."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if not isinstance(value, str):
        if isinstance(value, Unusable):
            return None, value.reason
        if value is None or value == [] or (isinstance(value, float) and value != value):
            return None, "empty caption"
        return None, f"caption is not text: it is of type {type(value).__name__}"
    problem = None
    if len(value) > MAX_CAPTION_CHARACTERS:
        problem = f"caption too long: {len(value):,} characters, over {MAX_CAPTION_CHARACTERS:,}"
        value = value[:_SHOWN_OF_LONG_CAPTION] + "…"
    elif len(core := value.strip().strip("\ufeff\u200b\0")) < 10 and core.lower() in _BLANKS:
        return None, "empty caption"
    return (value if value.isascii() else _SURROGATE.sub("\ufffd", value)), problem
