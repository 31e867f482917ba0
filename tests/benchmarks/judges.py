"""Scripted models for the judge benchmarks, and a way to run one and read its results."""

import json
from dataclasses import dataclass

import numpy as np
from click.testing import CliRunner
from PIL import Image

from capcheck.benchmarks.runner import asking
from capcheck.cli.main import main
from capcheck.core.errors import BadImage
from capcheck.core.text import digest
from capcheck.core.types import ModelInfo
from capcheck.models.chat import ChatModel, Reply
from capcheck.models.encoder import Encoder


class ScriptedChat(ChatModel):
    def __init__(self, spec, cache, answer, asked):
        super().__init__(ModelInfo(spec), cache)
        self.answer, self.asked = answer, asked

    def _run(self, requests):
        for index, request in enumerate(requests):
            self.asked.append(request)
            reply = self.answer(request)
            yield index, Reply(reply) if isinstance(reply, str) else reply


class ScriptedEncoder(Encoder):
    """`vectors` maps a picture's key, or a text in lower case, to a vector of eight or fewer."""

    def __init__(self, spec, cache, vectors):
        super().__init__(ModelInfo(spec), cache)
        self.vectors = vectors

    def _vector(self, name):
        given = self.vectors.get(name, [0] * 7 + [1])
        return np.pad(given, (0, 8 - len(given))) / np.linalg.norm(given)

    def _encode_images(self, pictures):
        for index, picture in enumerate(pictures):
            try:
                picture.load()
            except BadImage as error:
                yield index, error
            else:
                yield index, self._vector(picture.key)[None]

    def _encode_texts(self, texts):
        yield texts, np.array([self._vector(text) for text in texts])


def always_first(request):
    """The first option, which is yes where the question is yes or no."""
    return request.choices[0] if request.choices else "Answer: A"


def swatch(path, colour):
    """Write a small image, and return its key."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (64, 64), colour).save(path, "PNG")
    return digest(path.read_bytes())


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@dataclass
class Outcome:
    exit_code: int
    output: str
    folder: object

    @property
    def results(self):
        assert self.exit_code == 0, self.output
        return json.loads((self.folder / "results.json").read_text())

    @property
    def records(self):
        return read_lines(self.folder / "records.jsonl")

    def figures(self, table, **wanted):
        return {
            figure["name"]: figure
            for figure in self.results["figures"]
            if figure["table"] == table and wanted.items() <= figure.items()
        }

    def values(self, table, **wanted):
        figures = self.figures(table, **wanted).items()
        return {name: f["value"] and round(f["value"]["estimate"], 3) for name, f in figures}


class Bench:
    """Runs `capcheck bench` with scripted models: functions are judges, and mappings encoders."""

    def __init__(self, folder, monkeypatch):
        self.out, self.models, self.asked = folder / "out", {}, []
        monkeypatch.setattr(
            asking,
            "load_chat",
            lambda spec, cache, _: ScriptedChat(spec, cache, self.models[spec], self.asked),
        )
        monkeypatch.setattr(
            asking,
            "load_encoder",
            lambda spec, cache: ScriptedEncoder(spec, cache, self.models[spec]),
        )

    def __call__(self, *arguments, **models):
        self.models |= models
        for name, model in models.items():
            arguments += ("--judge" if callable(model) else "--encoder", name)
        result = CliRunner().invoke(main, ["bench", *map(str, arguments), "-o", str(self.out)])
        return Outcome(result.exit_code, result.output, self.out)
