"""The dataset's distinct images, in an order that only the seed and their content decide."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial

import numpy as np
import polars as pl
from PIL.Image import Image

from capcheck.auditor.duplicates import near_duplicates
from capcheck.auditor.scan.vectors import keys_of, views_of
from capcheck.core.errors import BadImage
from capcheck.core.text import digest
from capcheck.core.types import Claim, Picture
from capcheck.datasets.images import picture_of
from capcheck.detectors.probes import PROBED, ProbeSource
from capcheck.detectors.salience import Salience
from capcheck.detectors.scale import with_scale
from capcheck.detectors.source import Toolkit

ReadImage = Callable[[str], bytes]

IMAGES_PER_BLOCK = 512
# The search for triggers reads a salience as half of the log odds that the thing is shown.
PROBE_UNIT = 0.5


class Images:
    """An image is known by its position here, so any run of low positions is a random sample.

    Near-duplicates form one *unit*, known by the position of its first image. Stage two counts
    units, so that neither copies nor several captions of an image can make a pattern.
    """

    def __init__(
        self,
        samples: pl.DataFrame,
        records: np.ndarray,
        salience: Salience,
        read_image: ReadImage,
        seed: int,
    ) -> None:
        """`records` are the scan's, of all the scored rows' images."""
        table = (
            samples.filter(pl.col("score").is_not_null())
            .sort("caption", "id")
            .unique("image_key", keep="first", maintain_order=True)
            .select("image_key", "image", sample_id="id")
        )
        order = pl.Series([digest(seed, key) for key in table["image_key"]], dtype=pl.String)
        self.table = table[order.arg_sort()].with_row_index("position")
        known = keys_of(records).to_frame().with_row_index("record")
        found = self.table.join(known, on="image_key", maintain_order="left")
        self._records, self._places = records, found["record"].to_numpy()
        self.salience, self.profile = salience, salience.profile
        self._read_image = read_image
        tools = Toolkit(self.profile, salience.encoder)
        self._probes = ProbeSource(tools) if self.profile.sight else None

    def find_scale(self) -> None:
        """An encoder that nothing was fitted to gets its numbers from the first images."""
        if not self.profile.encoder.thresholds:
            _, views = next(self._views(np.arange(len(self.table))))
            self.profile = with_scale(self.salience, views)
            self.salience = Salience(self.salience.encoder, self.profile)

    @cached_property
    def vectors(self) -> np.ndarray:
        """Of each whole image."""
        found = np.empty((len(self.table), len(self.salience.centre)), np.float16)
        for block, views in self._views(np.arange(len(found)), regions=False):
            found[block] = views[:, 0]
        return found

    @cached_property
    def unit(self) -> np.ndarray:
        return near_duplicates(self.vectors, self.profile.encoder)

    @cached_property
    def units(self) -> np.ndarray:
        return np.unique(self.unit)

    def pictures(self, positions: Sequence[int] | np.ndarray) -> list[Picture]:
        rows = self.table[np.asarray(positions, int)].select("image_key", "image").iter_rows()
        return [Picture(key, partial(self._load, key, image)) for key, image in rows]

    def by_key(self, keys: Sequence[str]) -> list[Picture]:
        wanted = pl.DataFrame({"image_key": keys}, {"image_key": pl.String})
        found = wanted.join(self.table, on="image_key", maintain_order="left")
        return self.pictures(found["position"].to_numpy())

    def show(self, positions: np.ndarray, concepts: Sequence[str]) -> np.ndarray:
        """The salience of each concept in each image. Keep one of the two lists short."""
        shown = np.empty((len(positions), len(concepts)), np.float32)
        if shown.size:
            texts = self.salience.embed(concepts)
            for block, views in self._views(positions):
                standardized = self.salience.standardize(views)
                shown[block] = self.salience.of(standardized, texts)
                for column, concept in enumerate(concepts):
                    if self._probes and self.has_probe(concept):
                        seen = self._probes.shows(views, Claim("", 0, 0, concept), standardized)
                        shown[block, column] = (
                            self.profile.triggers.shown + PROBE_UNIT * seen[PROBED]
                        )
        return shown

    def has_probe(self, thing: str) -> bool:
        """Whether a calibrated profile learned to find it, which beats its name."""
        return self.profile.sight is not None and self.profile.sight.has_probe(thing)

    def _views(
        self, positions: np.ndarray, regions: bool = True
    ) -> Iterator[tuple[slice, np.ndarray]]:
        for start in range(0, len(positions), IMAGES_PER_BLOCK):
            block = slice(start, start + IMAGES_PER_BLOCK)
            yield block, views_of(self._records[self._places[positions[block]]], regions)

    def _load(self, key: str, image: str) -> Image:
        picture = picture_of(self._read_image(image))
        if picture.key != key:
            raise BadImage(f"changed image: {image}")
        return picture.load()
