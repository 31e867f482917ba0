"""A toy world for sides, colours, counts and quotations: a picture is a grid of 4 by 4 cells.

The encoder sees what each cell holds and its colour, but no deed and no number. The judge counts.
"""

import json
import random
import re

import numpy as np
from PIL import Image

from capcheck.core.text import digest
from capcheck.core.types import ModelInfo
from capcheck.models.chat import ChatModel, Reply
from capcheck.models.encoder import Encoder
from capcheck.models.ocr import Line

THINGS = ("dog", "cat", "horse", "boat", "lamp", "chair")
COLOURS = ("red", "green", "blue", "yellow", "white", "black")
SIGNS = ("BAKERY", "EXIT", "MUSEUM", "OPEN", "HOTEL", "TAXI", "PHARMACY", "STOP", "LIBRARY")
WORDS = (*THINGS, *COLOURS)
WIDTH = 64

scenes = {}
"""By a picture's pixels: its (cell, thing, colour) triples, and its lines of text."""


def draw(path, cells, lines=()):
    pixels = np.random.default_rng(int(digest(path.name, cells), 16)).integers(0, 256, (8, 8, 3))
    image = Image.fromarray(pixels.astype(np.uint8))
    scenes[image.tobytes()] = cells, lines
    image.save(path)
    return path


def _scene(picture):
    return scenes.get(picture.load().tobytes(), ((), ()))


def _vector(words, salt, noise):
    vector = noise * np.random.default_rng(int(digest(salt), 16)).normal(size=WIDTH) / WIDTH**0.5
    vector[[WORDS.index(word) for word in words]] += 1
    return vector / np.linalg.norm(vector)


class GridEncoder(Encoder):
    def __init__(self, spec, cache):
        super().__init__(ModelInfo(spec, "grid"), cache)

    def _encode_images(self, pictures):
        for index, picture in enumerate(pictures):
            held = {cell: words for cell, *words in _scene(picture)[0]}
            whole = [word for words in held.values() for word in words]
            views = [whole, *(held.get(cell, []) for cell in range(16))]
            vectors = [_vector(one, (picture.key, at), 1) for at, one in enumerate(views)]
            yield index, np.array(vectors)

    def _encode_texts(self, texts):
        named = [[word for word in WORDS if re.search(rf"\b{word}s?\b", one)] for one in texts]
        yield texts, np.array([_vector(n, t, not n) for n, t in zip(named, texts, strict=True)])


class GridChat(ChatModel):
    """It counts, and otherwise says yes if the things in a question are there, wherever."""

    writes_json = False

    def __init__(self, spec, cache):
        super().__init__(ModelInfo(spec, "grid"), cache)

    def _run(self, requests):
        for index, request in enumerate(requests):
            there = [thing for _, thing, _ in _scene(request.pictures[0])[0]]
            named = [thing for thing in THINGS if thing in request.prompt]
            if request.prompt.startswith("How many"):
                said = str(sum(map(there.count, named)))
            else:
                said = "Yes" if named and set(named) <= set(there) else "No"
            odds = tuple(0.9 if one == said else 0.01 for one in request.choices)
            yield index, Reply(said, odds)


def install(monkeypatch):
    monkeypatch.setattr("capcheck.models.local_encoder.LocalEncoder", GridEncoder)
    monkeypatch.setattr("capcheck.models.local_chat.LocalChat", GridChat)
    monkeypatch.setattr("capcheck.models.ocr.is_installed", lambda: True)
    monkeypatch.setattr(
        "capcheck.models.ocr.TextReader._read",
        lambda reader, picture: [Line(*line) for line in _scene(picture)[1]],
    )


def write_labels(folder, count=120):
    """Pictures with their boxes, true captions and words. Gives the options that name them."""
    rng, files = random.Random(0), {"boxes": [], "captions": [], "signs": []}
    for number in range(count):
        (lone, other, herd), colours = rng.sample(THINGS, 3), rng.sample(COLOURS, 3)
        places = rng.sample(range(16), rng.randint(4, 7))
        cells = [(places[0], lone, colours[0]), (places[1], other, colours[1])]
        cells += [(cell, herd, colours[2]) for cell in places[2:]]
        words = rng.sample(SIGNS, 2)
        name = draw(folder / f"{number}.png", cells, [(word, 0.99) for word in words]).name
        boxes = [
            {
                "label": thing,
                "box": [(v + more) / 4 for more in (0, 1) for v in divmod(at, 4)[::-1]],
            }
            for at, thing, _ in cells
        ]
        deed = rng.choice(["sitting", "standing"])
        captions = [f"A {colours[0]} {lone}.", f"A man is {deed}."]
        files["boxes"].append({"file_name": name, "boxes": boxes})
        files["captions"].append({"file_name": name, "caption": captions})
        files["signs"].append({"image": name, "words": [{"text": word} for word in words]})
    for name, rows in files.items():
        (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return [part for name in files for part in (f"--{name}", folder / f"{name}.jsonl")]
