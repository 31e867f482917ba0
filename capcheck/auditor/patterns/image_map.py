"""A two-dimensional layout of the images, and the clusters in it."""

import warnings
from functools import cached_property

import numpy as np
import polars as pl

from capcheck.auditor.images import Images
from capcheck.auditor.patterns.propose import SAMPLED_UNITS
from capcheck.core.lazy_jit import compiling_on_first_use
from capcheck.core.progress import say
from capcheck.core.text import digest
from capcheck.runs.record import MapMethod

# On fewer images, UMAP has little to add to principal components.
MIN_UMAP_IMAGES = 200
MIN_CLUSTER = 6


class ImageMap:
    """By principal components, unless clusters were asked for. UMAP is slow to compile."""

    def __init__(self, images: Images, seed: int) -> None:
        self.units = images.units[:SAMPLED_UNITS]
        self.method: MapMethod = "PCA"
        self._images, self._seed = images, seed
        values = images.vectors[self.units].astype(np.float32)
        values -= values.mean(axis=0)
        axes = np.linalg.eigh(values.T @ values).eigenvectors[:, :-3:-1]
        self._points = values @ axes

    @property
    def table(self) -> pl.DataFrame:
        x, y = self._points.T
        return self._images.table[self.units].with_columns(x=pl.Series(x), y=pl.Series(y))

    @cached_property
    def clusters(self) -> np.ndarray:
        """A cluster number for each of the units, or -1."""
        if len(self.units) < MIN_UMAP_IMAGES:
            return np.full(len(self.units), -1)
        vectors, cache = self._images.vectors[self.units], self._images.salience.encoder.cache
        key = digest("umap", self._seed, vectors.tobytes())
        if (stored := cache.get(key)) is None:
            say("Looking for triggers that no word names, with UMAP and HDBSCAN")
            stored = _umap(vectors.astype(np.float32), self._seed).astype(np.float32).tobytes()
            cache.put("layout", key, stored)
        self._points, self.method = np.frombuffer(stored, np.float32).reshape(-1, 2), "UMAP"
        with warnings.catch_warnings(action="ignore"):
            from hdbscan import HDBSCAN

            model = HDBSCAN(min_cluster_size=MIN_CLUSTER, min_samples=3, core_dist_n_jobs=1)
            return model.fit_predict(self._points.astype(np.float64))


def _umap(values: np.ndarray, seed: int) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"), compiling_on_first_use():
        from umap import UMAP

        # Exact neighbours are cheap at this size, and spare compiling the approximate search.
        distances = 1 - values @ values.T
        np.fill_diagonal(distances, 0)
        model = UMAP(metric="precomputed", random_state=seed % 2**32, compatibility_layout=True)
        return np.nan_to_num(model.fit_transform(distances.clip(0)))
