"""The records that flow from datasets through detectors to the auditor."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from PIL.Image import Image

CaptionStyle = Literal["prose", "tags", "report", "foreign", "subject"]
Span = tuple[int, int]


class Origin(NamedTuple):
    """What a reader found around a caption, where ids, groups or several columns are asked for."""

    row: str
    column: str | None
    cells: dict[str, str | None]


@dataclass(frozen=True, slots=True)
class Sample:
    """One image-caption pair as a reader found it."""

    id: str
    """Unique in its dataset, and the same on every read."""
    image: str
    """Where the image is, in words that a user can follow and the dataset can read back."""
    caption: str | None
    read: Callable[[], bytes] = field(compare=False, repr=False)
    """Gives the encoded image, or raises `BadImage`."""
    reference: str | None = None
    problem: str | None = None
    """Why the row cannot be scored, where the reader already knows."""
    groups: tuple[tuple[str, str | None], ...] = ()
    """Each column that the data is grouped by, with this sample's value."""
    origin: Origin | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Picture:
    """An image known by its content, and decoded only if a model has to see it."""

    key: str
    load: Callable[[], Image] = field(compare=False, repr=False)
    """Gives the image in RGB, or raises `BadImage`."""
    turned: bool = field(default=False, compare=False)
    """Whether `load` turns it upright, as its EXIF tag says to."""


@dataclass(frozen=True, slots=True)
class Claim:
    """One thing that a caption says is visible, or says is absent.

    "A red bus is turning" makes three: the object "bus", the attribute "red bus" and the action
    "bus turning". The last two have the subject "bus".
    """

    text: str
    """The caption's own words, `caption[start:end]`."""
    start: int
    end: int
    concept: str
    """The claim in normal form: singular, and lower case but for the likes of "CT scan". For an
    absence, the thing denied."""
    kind: str = "object"
    """The name of one of `claims.kinds.KINDS`."""
    subject: str | None = None
    value: str | None = None
    """What is said of the subject, where that is one of several rivals: "three", "left"."""


@dataclass(frozen=True, slots=True)
class ParsedCaption:
    style: CaptionStyle
    sentences: tuple[Span, ...]
    """The parts that can be checked against pixels: sentences, or the tags of a tag list."""
    claims: tuple[Claim, ...]
    unread: tuple[Span, ...] = ()
    """Clauses that say more than their claims do, and so stay unchecked."""
    problem: str | None = None
    """Why no claims could be extracted. The row is then unscored."""

    def sentence_of(self, claim: Claim) -> Span:
        spans = (span for span in self.sentences if span[0] <= claim.start < span[1])
        return next(spans, (claim.start, claim.end))


@dataclass(frozen=True, slots=True)
class Thresholds:
    caption: float
    """A caption that scores below this is flagged."""
    claim: float
    """A claim that scores below this is unsupported."""
    doubt: float
    """A claim that scores below this is weak: it may go into a pattern, or to the judge."""


@dataclass(slots=True)
class ModelInfo:
    """Which model answered, and what it did beyond reading the cache."""

    spec: str
    revision: str | None = None
    runtime: str | None = None
    sends_to: str | None = None
    """The host that images go to, if they leave this machine."""
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
