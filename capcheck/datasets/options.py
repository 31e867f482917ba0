"""What a user can say about how to read a dataset."""

from dataclasses import dataclass

from capcheck.core.errors import CapcheckError


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    images: str | None = None
    """The folder that image paths are relative to, when it is not the table's own."""
    image_column: str | None = None
    caption_column: str | None = None
    reference_column: str | None = None
    """The column of trusted captions."""
    encoding: str | None = None
    """Of the text files, where it is not found by itself."""
    limit: int | None = None
    """Read only the first rows."""
    sample: int | None = None
    """Read only this many rows, drawn at random from all of them."""
    seed: int = 0

    def __post_init__(self) -> None:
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
