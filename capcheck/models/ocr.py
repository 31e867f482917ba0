"""Reading the words in a picture with rapidocr, whose models come in its wheel."""

import json
from functools import cached_property
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any, NamedTuple

from PIL import ImageOps

from capcheck.core.text import digest
from capcheck.core.types import Picture
from capcheck.models.cache import Cache

PACKAGE = "rapidocr"
# Small letters are found only when enlarged. This is the longer side, in pixels.
SIDE, MOST_ENLARGED = 1920, 3
# A true word that is missed looks false, so faint lines are read too. Nor is a line turned over
# where it seems upside down, which spoils more lines than it saves.
PARAMETERS = {
    "Det.limit_type": "max",
    "Det.limit_side_len": SIDE,
    "Det.thresh": 0.15,
    "Det.box_thresh": 0.2,
    "Global.text_score": 0,
    "Global.use_cls": False,
    "Global.log_level": "error",
}


class Line(NamedTuple):
    text: str
    confidence: float


def is_installed() -> bool:
    return find_spec(PACKAGE) is not None


class TextReader:
    """The models are loaded only when a picture's lines are missing from the cache."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache

    def read(self, picture: Picture) -> list[Line]:
        """Every line that was found, however badly it could be read. Raises `BadImage`."""
        key = digest("lines", version(PACKAGE), repr(PARAMETERS), picture.key)
        stored = self._cache.get(key)
        if stored is None:
            stored = json.dumps(self._read(picture)).encode()
            self._cache.put("lines of text", key, stored)
        return [Line(*line) for line in json.loads(stored)]

    def _read(self, picture: Picture) -> list[Line]:
        image = picture.load()
        scale = min(SIDE / max(image.size), MOST_ENLARGED)
        found = self._engine(ImageOps.scale(image, max(scale, 1 / min(image.size))))
        texts, scores = (getattr(found, name, None) or () for name in ("txts", "scores"))
        return [
            Line(text, round(float(sure), 3)) for text, sure in zip(texts, scores, strict=False)
        ]

    @cached_property
    def _engine(self) -> Any:
        import torch
        from rapidocr import RapidOCR

        threads = {"EngineConfig.onnxruntime.intra_op_num_threads": torch.get_num_threads()}
        return RapidOCR(params=PARAMETERS | threads)
