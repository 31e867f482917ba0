"""An object detector for any word. It looks at more pixels than the judge, so less escapes it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from capcheck.core.types import Picture
from capcheck.detectors.salience import Salience
from capcheck.models import local_encoder
from capcheck.models.cache import Cache
from capcheck.profiles.profile import Profile

SCORE = "box score"
FEATURES = (SCORE, "box salience", "box size")
"""Of the box that fits a word best: the model's log odds, the word's salience, and its log area."""
IMAGES_PER_STEP = 16


class Finder:
    """Nothing is downloaded until it is first asked."""

    def __init__(self, spec: str, profile: Profile, cache: Cache) -> None:
        self._spec, self._profile, self._cache = spec, profile, cache

    @cached_property
    def salience(self) -> Salience:
        return Salience(local_encoder.LocalFinder(self._spec, self._cache), self._profile)

    def look(self, pictures: Sequence[Picture], concepts: Sequence[str]) -> pl.DataFrame:
        """The `FEATURES` of each picture with its concept. They are null for a bad image.

        Raises `CapcheckError` if the model cannot be loaded.
        """
        salience, rows = self.salience, list[Sequence[float | None]]()
        for start in range(0, len(pictures), IMAGES_PER_STEP):
            step = slice(start, start + IMAGES_PER_STEP)
            images = salience.encoder.embed_images(pictures[step])
            for at, text in enumerate(salience.embed(concepts[step])):
                bad = at in images.errors
                rows.append([None] * 3 if bad else self._measure(images.views[at], text))
        return pl.DataFrame(rows, dict.fromkeys(FEATURES, pl.Float64), orient="row")

    def _measure(self, boxes: np.ndarray, text: np.ndarray) -> list[float]:
        box = boxes[(boxes @ text).argmax()]
        salience = self.salience.by_view(self.salience.standardize(box), text[None])
        return [float(box @ text), salience.item(), float(box[-1])]
