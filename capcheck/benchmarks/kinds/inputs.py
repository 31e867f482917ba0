"""The files that one run is given, and the claims of known truth that come from them."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from capcheck.benchmarks.kinds import facts
from capcheck.benchmarks.kinds.files import Boxed, Captioned, Part, Photo, Row, Signs, read_photos


@dataclass(frozen=True)
class Inputs:
    part: Part
    size: int
    """The most photos to use from each file."""
    seed: int
    boxes: Path | None = None
    captions: Path | None = None
    signs: Path | None = None
    languages: Path | None = None
    labelled: Sequence[Path] = ()

    def read(self, path: Path | None, model: type[Row]) -> list[Row]:
        return read_photos(path, model, self.part, self.size) if path else []

    def lots(self, photo: Photo) -> random.Random:
        return random.Random(f"{self.seed} {photo.image.name}")

    def twins(self) -> list[facts.Twins]:
        """A photo's stand together."""
        found: list[tuple[Photo, facts.Twins]] = []
        for boxed in self.read(self.boxes, Boxed):
            found += ((boxed, one) for one in facts.from_boxes(boxed, self.lots(boxed)))
        for said in self.read(self.captions, Captioned):
            found += ((said, one) for one in facts.from_captions(said, self.lots(said)))
        signs = self.read(self.signs, Signs)
        words = [w.text for sign in signs for w in sign.words if facts.WORD.fullmatch(w.text)]
        for sign in signs:
            found += ((sign, one) for one in facts.from_signs(sign, words, self.lots(sign)))
        return [one for _, one in sorted(found, key=lambda pair: pair[0].lot)]
