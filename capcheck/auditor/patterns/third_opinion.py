"""The finder's look at the images that the default judge was asked about.

To that judge, captions that rightly name tiny things look just like captions that invent them. The
finder sees many of the tiny ones. It can hold a pattern back, and never confirms one by itself.
"""

from collections.abc import Iterator, Sequence

import polars as pl

from capcheck.auditor.evidence.fusion import against
from capcheck.auditor.evidence.questioning import Query
from capcheck.auditor.images import Images
from capcheck.auditor.patterns.extent import Extent
from capcheck.auditor.patterns.groups import Group
from capcheck.core.errors import CapcheckError
from capcheck.core.types import ModelInfo
from capcheck.detectors.adapters import JudgeSource
from capcheck.detectors.finder import SCORE, Finder
from capcheck.profiles.fusion import logit, sigmoid
from capcheck.profiles.profile import FinderProfile
from capcheck.runs.record import Note


class ThirdOpinion:
    def __init__(self, finder: Finder, fit: FinderProfile, images: Images) -> None:
        self._finder, self._fit, self._images, self.errors = finder, fit, images, fit.errors
        self._known: dict[Group, bool] = {}
        self._fault: CapcheckError | None = None
        self.info: ModelInfo | None = None
        """None unless it was used."""

    def takes(self, extent: Extent) -> bool:
        """It must find the thing in the images that show it best. It finds no sky, and no road."""
        group, present = extent.candidate.group, extent.controls.present
        if extent.candidate.rival or not (group.kind.is_thing and group.fitted and present):
            return False
        if group not in self._known and self._is_usable():
            found = self._look(present)[SCORE].drop_nulls() >= self._fit.found_from
            self._known[group] = 2 * found.sum() >= len(present)
        return self._known.get(group, False)

    def reweigh(
        self, queries: Sequence[Query], truths: Sequence[float | None]
    ) -> list[float | None]:
        """The probability that each claim is true, by the judge's answer and the finder's look."""
        doubts = -logit(pl.lit(pl.Series(truths, dtype=pl.Float64)))
        seen = self._look(queries).with_columns(doubts.alias(against(JudgeSource.name)))
        return seen.select(sigmoid(-self._fit.step.log_odds)).to_series().to_list()

    def notes(self) -> Iterator[Note]:
        if self._fault:
            name = self._fit.spec.partition(":")[2]
            yield Note(
                code="no_finder",
                text="The model that finds small things could not be loaded, so fewer patterns "
                f"are confirmed, and those less surely. Download {name} into the Hugging Face "
                f"cache, and audit again. The cause: {self._fault}",
            )

    def _is_usable(self) -> bool:
        if not (self.info or self._fault):
            try:
                self.info = self._finder.salience.encoder.info
            except CapcheckError as fault:
                self._fault = fault
        return self.info is not None

    def _look(self, queries: Sequence[Query]) -> pl.DataFrame:
        pictures = self._images.pictures([query.position for query in queries])
        return self._finder.look(pictures, [query.concept for query in queries])
