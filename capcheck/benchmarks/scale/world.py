"""Made-up pairs whose few pixels list what they show, and stand-in models that read them."""

import re
from collections.abc import Iterator, Sequence
from functools import cache as memoize
from hashlib import shake_128
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from capcheck.core.types import ModelInfo, Picture
from capcheck.core.wording import with_article
from capcheck.detectors.protocols import Answer, Question
from capcheck.models.cache import Cache
from capcheck.models.encoder import Encoder

CLAIM, TRIGGER = "bottle", "harbor"
PLANTED_SHARE = 0.001
# Captions that name some absent thing, with no pattern to it.
STRAY_SHARE = 0.05
SCENES = (
    "kitchen", "beach", "street", "farm", "garden", "forest", "office", "bedroom", "park",
    "stadium", "airport", "desert",
)  # fmt: skip
THINGS = (
    "dog", "cat", "chair", "bicycle", "umbrella", "horse", "clock", "boat", "lamp", "sofa", "truck",
    "bench", "bird", "sheep", "cow", "kite", "book", "vase", "laptop", "guitar", "ladder", "basket",
    "bucket", "candle", "pillow", "mirror", "helmet", "backpack", "suitcase", "tent", "fence",
    "flag", "balloon", "drum", "hammer", "towel", "blanket", "camera", "barrel",
)  # fmt: skip
COLOURS = ["red", "blue", "green", "yellow", "black", "white", "brown", "purple"]
WORDS = (*SCENES, TRIGGER, *THINGS, CLAIM, *COLOURS)
# An image's first bytes are its scene, three things and a colour. The rest make it unique.
SHOWN, HEADER, PIXELS = 5, b"P5 4 4 255\n", 16
ROWS_PER_FILE, ROWS_PER_GROUP = 50_000, 1_000

# The default encoder's shape, with noise that leaves a shown thing about five deviations high.
WIDTH, REGIONS = 768, 16
IMAGE_NOISE, TEXT_NOISE = 4.0, 0.3
_FILLER = frozenset(["a", "an", "and", "in", "the", "photo", "of", "there", "is", "also"])


def write_pairs(folder: Path, rows: int, seed: int) -> int:
    """Write parquet files of pairs, and return how many hold the planted error.

    Half of the images with the trigger get the false claim, which elsewhere is as common, and as
    often true, as any other.
    """
    rng = np.random.default_rng(seed)
    planted = round(PLANTED_SHARE * rows)
    triggered = rng.choice(rows, 2 * planted, replace=False).tolist()
    is_planted = {row: place < planted for place, row in enumerate(triggered)}
    for start in range(0, rows, ROWS_PER_FILE):
        numbers = range(start, min(start + ROWS_PER_FILE, rows))
        images, captions = zip(*(_pair(rng, is_planted.get(row)) for row in numbers), strict=True)
        table = pa.table({"image": images, "caption": captions})
        path = folder / f"{start // ROWS_PER_FILE:05}.parquet"
        pq.write_table(table, path, row_group_size=ROWS_PER_GROUP)
    return planted


def _pair(rng: np.random.Generator, planted: bool | None) -> tuple[bytes, str]:
    """`planted` is None for an image without the trigger."""
    pool = [*THINGS, CLAIM] if planted is None else THINGS
    first, second, third, absent = (pool[index] for index in rng.permutation(len(pool))[:4])
    scene = SCENES[rng.integers(len(SCENES))] if planted is None else TRIGGER
    colour = COLOURS[rng.integers(len(COLOURS))]
    opening = with_article(f"{colour} {first}").capitalize()
    caption = f"{opening} and {with_article(second)} in the {scene}."
    if planted or rng.random() < STRAY_SHARE:
        caption += f" There is also {with_article(CLAIM if planted else absent)}."
    shown = bytes(map(WORDS.index, (scene, first, second, third, colour)))
    return HEADER + shown + rng.bytes(PIXELS - SHOWN), caption


def shown_in(file: bytes) -> list[str]:
    return [WORDS[index] for index in file[len(HEADER) :][:SHOWN]]


def _shown(picture: Picture) -> list[str]:
    """Any picture shows something, since the expected time is measured on others."""
    return [WORDS[index % len(WORDS)] for index in picture.load().tobytes()[: 3 * SHOWN : 3]]


def _words(text: str) -> list[str]:
    return [word for word in re.findall("[a-z]+", text) if word not in _FILLER]


def _random(name: str) -> np.ndarray:
    values = np.frombuffer(shake_128(name.encode()).digest(WIDTH), np.int8) + np.float32(0.5)
    return values / np.linalg.norm(values)


_word_vector = memoize(_random)


def _vector(words: Sequence[str], name: str, noise: float) -> np.ndarray:
    vector = sum(map(_word_vector, words), noise * _random(f"noise of {name}"))
    return vector / np.linalg.norm(vector)


def image_vector(shown: Sequence[str], key: str) -> np.ndarray:
    return _vector(shown, key, IMAGE_NOISE)


class StandInEncoder(Encoder):
    def __init__(self, cache: Cache, regions: bool) -> None:
        self.views = 1 + REGIONS * regions
        super().__init__(ModelInfo("python:StandInEncoder", f"{self.views} views"), cache)

    def _encode_images(self, pictures: Sequence[Picture]) -> Iterator[tuple[int, np.ndarray]]:
        for index, picture in enumerate(pictures):
            vector = image_vector(_shown(picture), picture.key)
            yield index, np.broadcast_to(vector, (self.views, WIDTH))

    def _encode_texts(self, texts: Sequence[str]) -> Iterator[tuple[Sequence[str], np.ndarray]]:
        yield texts, np.array([_vector(_words(text), text, TEXT_NOISE) for text in texts])


class StandInJudge:
    def answer(self, questions: Sequence[Question]) -> list[Answer]:
        shown = (set(_words(one.concept)) <= set(_shown(one.picture)) for one in questions)
        return [Answer(0.99 if yes else 0.01) for yes in shown]
