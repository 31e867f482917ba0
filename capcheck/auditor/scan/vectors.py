"""What the scan keeps of each image for stage two: a record of its key and its vectors.

A small audit keeps them whole. A large one keeps a *sketch*, a tenth of the size: the whole
image's vector in 8 bits, and for each region only the signs of its difference from the rest.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
import polars as pl
from scipy.fft import dct, idct

IMAGES_AT_ONCE = 512
_KEY = ("key", "S32")
NONE = np.empty(0, [_KEY])


def whole(keys: Sequence[str], views: np.ndarray) -> np.ndarray:
    """`views` is (images, views, width)."""
    records = np.empty(len(keys), [_KEY, ("views", np.float16, views.shape[1:])])
    records["key"], records["views"] = keys, views
    return records


def is_whole(records: np.ndarray) -> bool:
    return "views" in (records.dtype.names or ())


def sketched(records: np.ndarray) -> np.ndarray:
    if not is_whole(records):
        return records
    if len(records) > IMAGES_AT_ONCE:
        return np.concatenate(list(map(sketched, np.array_split(records, 2))))
    count, views, width = records["views"].shape
    mixed = dct(records["views"] * _flips(width), norm="ortho")
    step = np.abs(mixed[:, :1]).max(axis=-1, keepdims=True) / 127 + 1e-12
    first = (mixed[:, :1] / step).round()
    offsets = mixed[:, 1:] - first * step
    if views > 1:  # the regions' mean comes first, and each region is told by its distance from it
        mean = offsets.mean(axis=1, keepdims=True)
        offsets = np.concatenate([mean, offsets - _signs(mean > 0) * _size(mean)], axis=1)
    fields = {
        "key": records["key"],
        "first": first[:, 0].astype(np.int8),
        "step": step[:, 0].astype(np.float32),
        "signs": np.packbits(offsets > 0, axis=-1),
        "sizes": _size(offsets).astype(np.float16),
    }
    sketches = np.empty(count, [(name, one.dtype, one.shape[1:]) for name, one in fields.items()])
    for name, values in fields.items():
        sketches[name] = values
    return sketches


def views_of(records: np.ndarray, regions: bool = True) -> np.ndarray:
    if is_whole(records):
        return records["views"][:, : None if regions else 1].astype(np.float32)
    mixed, width = (records["first"] * records["step"])[:, None], records["first"].shape[1]
    if regions:
        offsets = _signs(np.unpackbits(records["signs"], -1, width)) * records["sizes"]
        mixed = np.concatenate([mixed, mixed + offsets[:, :1] + offsets[:, 1:]], axis=1)
    views = idct(mixed, norm="ortho") * _flips(width)
    return views / np.linalg.norm(views, axis=-1, keepdims=True)


def keys_of(records: np.ndarray) -> pl.Series:
    return pl.Series("image_key", records["key"].tolist(), pl.Binary).cast(pl.String)


def whole_by_key(records: np.ndarray) -> dict[str, np.ndarray]:
    """Empty for sketches."""
    return dict(zip(keys_of(records), records["views"], strict=True)) if is_whole(records) else {}


def joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Each image once, and all as sketches if any is one."""
    parts = [part for part in parts if len(part)]
    if not all(map(is_whole, parts)):
        parts = list(map(sketched, parts))
    records = np.concatenate(parts or [NONE])
    firsts = keys_of(records).is_first_distinct()
    return records if firsts.all() else records[firsts.to_numpy()]


@cache
def _flips(width: int) -> np.ndarray:
    """With the cosine transform, they spread an encoder's few large values evenly over all."""
    return _signs(np.random.RandomState(0).rand(width) > 0.5)


def _signs(positive: np.ndarray) -> np.ndarray:
    return 2 * positive.astype(np.float32) - 1


def _size(offsets: np.ndarray) -> np.ndarray:
    """Signs of this size make a vector of the same length."""
    return np.sqrt((offsets**2).mean(axis=-1, keepdims=True))
