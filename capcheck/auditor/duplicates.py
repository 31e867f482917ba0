"""Finding images that are copies of each other, in time that grows linearly."""

from collections.abc import Iterator

import numpy as np

from capcheck.profiles.profile import EncoderProfile

# Up to this many images, every pair is compared.
EXACT_LIMIT = 4096
# Beyond it, images are sorted by random projections and compared in blocks, several times over.
BLOCK, PASSES, BITS = 256, 6, 24
CENTRE_SAMPLE = 20_000


def near_duplicates(vectors: np.ndarray, profile: EncoderProfile) -> np.ndarray:
    """For each unit vector, the index of the first one that it is a copy of, or its own."""
    first = np.arange(len(vectors))
    centre = vectors[:CENTRE_SAMPLE].astype(np.float32).mean(axis=0)
    for block in _blocks(vectors, centre):
        members = np.sort(block[first[block] == block])
        values = vectors[members].astype(np.float32)
        close = np.tril(values @ values.T >= profile.same_image, -1)
        for row in np.flatnonzero(close.any(axis=1)):
            # Joining only unjoined images stops a chain of small steps from making one group.
            earlier = np.flatnonzero(close[row] & (first[members] == members))
            moved, others = values[row] - centre, values[earlier] - centre
            reach = np.linalg.norm(moved) * np.linalg.norm(others, axis=1)
            if len(copies := earlier[others @ moved >= profile.same_image_centred * reach]):
                first[members[row]] = members[copies[0]]
    while not np.array_equal(first, first[first]):
        first = first[first]
    return first


def _blocks(vectors: np.ndarray, centre: np.ndarray) -> Iterator[np.ndarray]:
    if len(vectors) <= EXACT_LIMIT:
        yield np.arange(len(vectors))
        return
    planes = np.random.default_rng(0).normal(size=(len(centre), PASSES * BITS)).astype(np.float32)
    codes = np.concatenate(
        [
            ((part - centre) @ planes > 0).reshape(-1, PASSES, BITS) @ (1 << np.arange(BITS))
            for part in np.array_split(vectors, len(vectors) // EXACT_LIMIT)
        ]
    )
    for code in codes.T:
        yield from np.array_split(np.argsort(code, kind="stable"), len(vectors) // BLOCK)
