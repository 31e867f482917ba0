"""What a user can say about how to read a dataset."""

from collections.abc import Sequence
from dataclasses import dataclass

from capcheck.core.errors import CapcheckError
from capcheck.core.groups import CAPTION_COLUMN


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    images: str | None = None
    """The folder that image paths are relative to, when it is not the table's own."""
    image_column: str | None = None
    caption_column: str | Sequence[str] | None = None
    """One column, or several that each hold captions of the row's image."""
    reference_column: str | None = None
    """The column of trusted captions."""
    id_column: str | None = None
    group_by: str | Sequence[str] = ()
    """Columns, or `folder` or `shard`. One name becomes a tuple."""
    encoding: str | None = None
    """Of the text files, where it is not found by itself."""
    limit: int | None = None
    """Read only the first rows."""
    sample: int | None = None
    """Read only this many rows, drawn at random from all of them."""
    seed: int = 0

    @property
    def caption_columns(self) -> tuple[str, ...]:
        return _names(self.caption_column)

    @property
    def label_columns(self) -> tuple[str, ...]:
        """Those that are read for ids and groups."""
        return _names((*_names(self.id_column), *self.group_by))

    def __post_init__(self) -> None:
        captions = self.caption_columns
        if len(captions) <= 1:
            object.__setattr__(self, "caption_column", next(iter(captions), None))
        else:
            object.__setattr__(self, "caption_column", captions)
        object.__setattr__(self, "group_by", _names(self.group_by))
        if CAPTION_COLUMN in self.group_by and captions[1:]:
            raise CapcheckError(
                f"Several caption columns are grouped as {CAPTION_COLUMN} already. "
                f"Leave out --group-by {CAPTION_COLUMN}."
            )
        for name, value in (("limit", self.limit), ("sample", self.sample)):
            if value is not None and (not isinstance(value, int) or value < 1):
                raise CapcheckError(f"--{name} must be a whole number of 1 or more, not {value!r}.")
        try:
            "a".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, ValueError):
            raise CapcheckError(
                f"--encoding {self.encoding} is not an encoding that Python knows. "
                "Give one such as utf-8, cp1252, shift_jis or gbk."
            ) from None
        if self.limit and self.sample:
            raise CapcheckError(
                "Give --limit (the first rows) or --sample (random rows), but not both."
            )


def _names(given: str | Sequence[str] | None) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(dict.fromkeys(given or ()))
