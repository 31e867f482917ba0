"""A two-dimensional layout of the images, and the clusters of doubtful ones in it."""

import warnings

import numpy as np

from capcheck.core.progress import say
from capcheck.core.text import digest
from capcheck.models.cache import Cache
from capcheck.runs.record import MapMethod

# UMAP takes a minute to compile, and has little to add to principal components on a few images.
MIN_UMAP_IMAGES = 200
MIN_CLUSTERED, MIN_CLUSTER = 40, 6


def method_for(images: int) -> MapMethod:
    return "PCA" if images < MIN_UMAP_IMAGES else "UMAP"


def lay_out(vectors: np.ndarray, cache: Cache, seed: int) -> np.ndarray:
    values = vectors.astype(np.float32)
    if method_for(len(values)) == "PCA":
        left, sizes, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
        return np.pad(left * sizes, ((0, 0), (0, 2)))[:, :2]
    key = digest("umap", seed, vectors.tobytes())
    stored = cache.get(key)
    if stored is None:
        say("Laying out the images with UMAP")
        stored = _umap(values, seed).astype(np.float32).tobytes()
        cache.put("layout", key, stored)
    return np.frombuffer(stored, np.float32).reshape(-1, 2)


def _umap(values: np.ndarray, seed: int) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        from umap import UMAP

        # Exact neighbours are cheap at this size, and spare compiling the approximate search.
        distances = 1 - values @ values.T
        np.fill_diagonal(distances, 0)
        model = UMAP(metric="precomputed", random_state=seed % 2**32, compatibility_layout=True)
        return np.nan_to_num(model.fit_transform(distances.clip(0)))


def clusters(points: np.ndarray) -> np.ndarray:
    """A cluster number for each point, or -1."""
    if len(points) < MIN_CLUSTERED:
        return np.full(len(points), -1)
    with warnings.catch_warnings(action="ignore"):
        from hdbscan import HDBSCAN

        model = HDBSCAN(min_cluster_size=MIN_CLUSTER, min_samples=3, core_dist_n_jobs=1)
        return model.fit_predict(points.astype(np.float64))
