"""One file or folder of a dataset, and the making of its samples."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any, NamedTuple

from capcheck.core.errors import BadImage
from capcheck.core.files import encoding_of
from capcheck.core.types import Sample
from capcheck.datasets.copying import Copy
from capcheck.datasets.errors import Damaged
from capcheck.datasets.ledger import Companion, Ignored, Remark
from capcheck.datasets.limits import MAX_CAPTION_CHARACTERS
from capcheck.datasets.names import Root

# How pandas, spreadsheets, databases and JavaScript write a missing value as text.
_BLANKS = {"", "nan", "null", "none", "n/a", "na", "#n/a", "<na>", "\\n", "undefined"}
_SURROGATE = re.compile("[\ud800-\udfff]")
_SHOWN_OF_LONG_CAPTION = 200


class Unusable(NamedTuple):
    """Stands in for a row or a caption that cannot be scored."""

    reason: str


Content = Sample | Companion | Ignored | Remark


class Source(ABC):
    layout: str
    size_hint: int | None = None
    gives_way = False
    """Whether a folder's other caption files are read in its place. It often repeats them."""
    label_names: Collection[str] = ()
    """The columns for ids and groups that were asked for, and that it has."""

    def __init__(self, location: str, root: Root) -> None:
        self.location = location
        self.root = root
        self.name = root.name_of(location)
        self.notes: list[str] = []

    @abstractmethod
    def contents(self) -> Iterator[Content]:
        """The samples, and an account of all else. Raises one of `READ_ERRORS` where that ends."""

    @abstractmethod
    def write(self, copy: Copy) -> None: ...

    def samples(self) -> Iterator[Sample]:
        yield from (found for found in self.contents() if isinstance(found, Sample))

    def contents_outside(self) -> Iterator[Content]:
        """Of `contents`, at least what is ignored and what names another file."""
        return self.contents()

    def caption_files(self) -> list[str]:
        return [self.location]

    def holds(self, image: str) -> bool:
        """Whether a sample's image is inside this file."""
        return bool(self.name) and image.startswith(f"{self.name}#")

    def image_folders(self) -> list[str]:
        """Those that the rows' paths start from."""
        return []

    def images_hint(self) -> str:
        """What to try when none of the images is found."""
        return "Check that the images are there, or choose them with --image-column."

    def columns_hint(self) -> str:
        """A sentence and a space, where there are columns to choose from."""
        return ""

    def captions_hint(self) -> str:
        """What to try when none of the captions can be used."""
        advice = "If the captions are elsewhere, name them with --caption-column."
        return self.columns_hint() + advice

    def check_inside(self, position: int, view: int = 1) -> None:  # noqa: B027 (most layouts know from the row)
        """Raise `BadImage` if that image is missing, where this is cheap to find out."""

    def read_inside(self, position: int, view: int = 1) -> bytes:
        """The image named `FILE#POSITION` or `FILE#POSITION@VIEW`, where the file holds it."""
        raise BadImage(f"missing image: {self.name} holds no images")


class UnreadableSource(Source):
    """A file among others that cannot be opened. It makes the run incomplete."""

    layout = ""

    def __init__(self, location: str, root: Root, damage: str) -> None:
        super().__init__(location, root)
        self.damage = damage

    def contents(self) -> Iterator[Content]:
        raise Damaged(self.damage)

    def write(self, copy: Copy) -> None:
        """It has no sample to keep."""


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
        texts = map(_caption, reference if isinstance(reference, list) else [reference])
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
        value = value.decode(encoding_of(value), "replace")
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
