"""What an audit finds of parts of its data, as stored in `audit.json`."""

from pydantic import BaseModel

from capcheck.core.findings import Interval

CAPTION_COLUMN = "caption_column"
"""The grouping by the column that a caption came from, where several were read."""
_NAME_LENGTH = 80


def group_name(value: str | None) -> str:
    """Short and on one line, whatever a cell holds."""
    name = "(none)" if value is None else " ".join(value.split())
    return name if len(name) <= _NAME_LENGTH else name[: _NAME_LENGTH - 1] + "…"


def group_label(column: str, value: str | None) -> str:
    return f"{'caption column' if column == CAPTION_COLUMN else column} {group_name(value)}"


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

    @property
    def name(self) -> str:
        return group_name(self.value)

    @property
    def label(self) -> str:
        return group_label(self.column, self.value)


class Ranked(BaseModel):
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
    standings: list[Ranked]
    """The most accurate first."""
    differences: list[Difference]
    winner: str | None
    """The first, if it is more accurate than each other one and none gives more true detail."""
