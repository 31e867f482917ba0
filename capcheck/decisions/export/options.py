"""What an export is asked to do."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from capcheck.claims.repair.cleaning import check_options
from capcheck.core.errors import CapcheckError


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords of `capcheck.export`."""

    drop: str
    patterns: Sequence[str]
    repair: bool
    cut_above: float | None
    keep_tags: int
    never_drop: bool
    rewrite: str | None
    best: bool
    lists: bool
    texts_only: bool
    review: str | os.PathLike[str] | None
    dry_run: bool

    def __post_init__(self) -> None:
        check_options(self.cut_above, self.keep_tags)
        if self.drop not in ("flagged", "patterns"):
            raise CapcheckError(f"`drop` is {self.drop!r}: give 'flagged' or 'patterns'.")
        if self.lists and self.texts_only:
            raise CapcheckError("--lists and --texts-only each replace the copy. Give one of them.")
        if not isinstance(self.rewrite, str | None):
            raise CapcheckError("`rewrite` must be a chat model's SPEC, such as openai:MODEL.")

    @property
    def repairs(self) -> bool:
        implied = self.cut_above, self.keep_tags, self.never_drop, self.rewrite is not None
        return self.repair or self.texts_only or any(implied)

    @property
    def only_patterns(self) -> bool:
        return self.drop == "patterns" or bool(self.patterns)
