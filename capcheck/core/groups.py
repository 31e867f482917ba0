"""What an audit finds of parts of its data, as stored in `audit.json`."""

from pydantic import BaseModel

from capcheck.core.findings import Interval

CAPTION_COLUMN = "caption_column"
"""The grouping by the column that a caption came from, where several were read."""


class Group(BaseModel):
    """The rows that have one value in one column."""

    column: str
    value: str | None
    """None for the rows that have none."""
    rows: int
    flagged: int
    unscored: int
    flagged_share: float | None
    """Of the rows that were checked."""
    false_claim_share: Interval | None
    true_claims: float | None
    """How many a checked caption is expected to make."""
    defects: dict[str, int] = {}
    """Rows, by the defect's name."""
    patterns: dict[str, int] = {}
    """Rows, by the id of a confirmed or suspected pattern."""


class Standing(BaseModel):
    """One source of captions, over all of its own images."""

    name: str
    images: int
    false_claim_share: float | None
    """None if it made no claim that was checked."""
    true_claims: float


class Difference(BaseModel):
    """The figures of `b` less those of `a`, which ranks higher."""

    a: str
    b: str
    shared_images: int
    paired: bool
    """Whether they were compared on the shared images, and not each on its own."""
    false_claim_share: Interval | None
    true_claims: Interval | None


class Ranking(BaseModel):
    standings: list[Standing]
    """The most accurate first."""
    differences: list[Difference]
    winner: str | None
    """The first, if it is more accurate than each other one and none gives more true detail."""
