"""Finding images that are copies of each other, in time that grows about linearly."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from voyager import Index, RecallError, Space

from capcheck.profiles.profile import EncoderProfile

# Up to this many images, every pair is compared.
EXACT_LIMIT = 4096
# Later ones are compared with the rest of their block, and with their neighbours in an index.
BLOCK, NEIGHBOURS = 512, 16
# The index holds this many principal components. On whole vectors it is slower and misses more.
COMPONENTS = 48
# Each image's links in the index's graph, and the candidates kept while walking it.
LINKS, BREADTH = 16, 64
CENTRE_SAMPLE = 20_000


def near_duplicates(vectors: np.ndarray, profile: EncoderProfile) -> np.ndarray:
    """For each unit vector, the index of the first one that it is a copy of, or its own."""
    first = np.arange(len(vectors))
    centre = vectors[:CENTRE_SAMPLE].astype(np.float32).mean(axis=0)
    for image, close in _close_images(vectors, centre, profile.same_image, first):
        # Joining only unjoined images stops a chain of small steps from making one group.
        earlier = close[first[close] == close]
        moved, others = (vectors[at].astype(np.float32) - centre for at in (image, earlier))
        reach = np.linalg.norm(moved) * np.linalg.norm(others, axis=1)
        if len(copies := earlier[others @ moved >= profile.same_image_centred * reach]):
            first[image] = copies.min()
    return first


def _close_images(
    vectors: np.ndarray, centre: np.ndarray, cosine: float, first: np.ndarray
) -> Iterator[tuple[int, np.ndarray]]:
    """Images, each with earlier ones that are this close. The caller fills `first` as they come."""
    block = np.arange(min(len(vectors), EXACT_LIMIT))
    yield from _close_within(vectors, block, cosine)
    if len(vectors) <= EXACT_LIMIT:
        return
    sample = vectors[:CENTRE_SAMPLE].astype(np.float32) - centre
    axes = np.linalg.eigh(sample.T @ sample).eigenvectors[:, -COMPONENTS:]
    index = Index(Space.Cosine, axes.shape[1], LINKS, BREADTH, max_elements=len(vectors))
    for start in range(EXACT_LIMIT, len(vectors), BLOCK):
        # Copies stay out, so a much-copied image crowds out no other. With several threads
        # adding, the index would differ from run to run.
        if len(unjoined := block[first[block] == block]):
            points = (vectors[unjoined].astype(np.float32) - centre) @ axes
            index.add_items(points, unjoined.tolist(), num_threads=1)
        block = np.arange(start, min(start + BLOCK, len(vectors)))
        values = vectors[block].astype(np.float32)
        near = _neighbours(index, (values - centre) @ axes).astype(int)
        close = np.einsum("iw,inw->in", values, vectors[near].astype(np.float32)) >= cosine
        for row in np.flatnonzero(close.any(axis=1)):
            yield block[row], near[row, close[row]]
        yield from _close_within(vectors, block[first[block] == block], cosine)


def _neighbours(index: Index, points: np.ndarray) -> np.ndarray:
    """The index refuses to give more than it can reach from every point, which is at least one."""
    for count in range(NEIGHBOURS, 1, -1):
        with suppress(RecallError):
            return index.query(points, count, query_ef=BREADTH)[0]
    return index.query(points, 1, query_ef=BREADTH)[0]


def _close_within(
    vectors: np.ndarray, members: np.ndarray, cosine: float
) -> Iterator[tuple[int, np.ndarray]]:
    values = vectors[members].astype(np.float32)
    close = np.tril(values @ values.T >= cosine, -1)
    for row in np.flatnonzero(close.any(axis=1)):
        yield members[row], members[close[row]]
