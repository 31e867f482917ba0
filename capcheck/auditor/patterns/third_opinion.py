"""The finder's look at the images that the default judge was asked about.

To that judge, captions that rightly name tiny things look just like captions that invent them. The
finder sees many of the tiny ones. Its look at a claim can hold that pattern back. Its look at the
others tells the captioner's habit, and so can move the pattern's prior either way.
"""

from collections.abc import Iterator, Sequence

import polars as pl

from capcheck.auditor.evidence.fusion import against
from capcheck.auditor.evidence.questioning import Query
from capcheck.auditor.images import Images
from capcheck.auditor.patterns.extent import Extent
from capcheck.auditor.patterns.groups import Group
from capcheck.core.errors import CapcheckError
from capcheck.core.progress import say
from capcheck.core.types import ModelInfo
from capcheck.detectors.adapters import JudgeSource
from capcheck.detectors.finder import FEATURES, SCORE, Finder
from capcheck.profiles.fusion import logit, sigmoid
from capcheck.profiles.profile import FinderProfile
from capcheck.runs.record import NO_FINDER, Note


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
        if group not in self._known:
            # An image that cannot be read must not excuse a pattern from its look.
            found = (self._look(present)[SCORE] >= self._fit.found_from).fill_null(
                self._fault is None
            )
            self._known[group] = 2 * found.sum() >= len(present)
        return self._known[group]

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
                code=NO_FINDER,
                text="The model that finds small things could not be loaded. So subtle patterns "
                "stay suspected, and a confirmed one may be about things too small for the judge. "
                f"Download {name} into the Hugging Face cache, and audit again. The cause: "
                f"{self._fault}",
            )

    def _look(self, queries: Sequence[Query]) -> pl.DataFrame:
        """The weights load only when the cache falls short, so any look may be the one to fail."""
        pictures = self._images.pictures([query.position for query in queries])
        if not self._fault:
            try:
                seen = self._finder.look(pictures, [query.concept for query in queries])
            except CapcheckError as fault:
                self._fault = fault
                say(f"Going on without {self._fit.spec}, which could not be loaded.")
            else:
                self.info = self._finder.salience.encoder.info
                return seen
        return pl.Schema(dict.fromkeys(FEATURES, pl.Float64())).to_frame().clear(len(queries))
