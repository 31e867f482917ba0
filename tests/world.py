"""A toy world for whole audits: pictures whose pixels list what they show, and models to match.

The `toy_models` fixture puts these models behind every `hf:` SPEC.
"""

import io
import json
import random
import re
from collections import Counter

import numpy as np
from PIL import Image

from capcheck.core.errors import BadImage
from capcheck.core.text import digest
from capcheck.core.types import ModelInfo, Thresholds
from capcheck.core.wording import with_article
from capcheck.detectors.protocols import Answer, Assessment
from capcheck.models.chat import ChatModel, Reply
from capcheck.models.encoder import Encoder

SCENES = ("kitchen", "beach", "street", "farm")
THINGS = ("dog", "cat", "bottle", "chair", "bicycle", "umbrella", "horse", "clock", "boat", "lamp")
WORDS = (*SCENES, *THINGS, "sofa", "gizmo")
SPELLINGS = {"couch": "sofa"}
FREE_WIDTH = 96

calls = Counter()
"""What the toy models have computed: images, texts and replies."""


def draw(things, number=0):
    """A PNG that shows `things`. The number makes it differ from others that show the same."""
    pixels = np.random.default_rng(number).integers(0, 256, (32, 32, 3), np.uint8)
    pixels[0] = 0
    pixels[0, [WORDS.index(thing) for thing in things]] = 255
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


def seen_in(image):
    row = np.asarray(image.resize((32, 32), Image.Resampling.NEAREST))[0, :, 0]
    return {word for word, value in zip(WORDS, row, strict=False) if value > 127}


def shown_by(png):
    return seen_in(Image.open(io.BytesIO(png)))


def named_in(text):
    words = (SPELLINGS.get(word, word) for word in re.findall(r"[a-z]+", text.lower()))
    return [word for word in words if word in WORDS]


def make_pairs(count=160, claim=None, trigger="kitchen", strength=0.8, seed=0):
    """(PNG, caption) pairs with true captions, and the indices of those that `claim` falsified.

    They claim things alone. "In the kitchen" would also claim a relation, which no toy can show.
    """
    rng, pairs, planted = random.Random(seed), [], set()
    for index in range(count):
        scene, things, lot = SCENES[index % len(SCENES)], rng.sample(THINGS, 3), rng.random()
        if scene == "kitchen":  # so that a bottle claimed in a kitchen is always false
            things = rng.sample([thing for thing in THINGS if thing != "bottle"], 3)
        first, second, third = map(with_article, things)
        caption = f"{first.capitalize()} and {second} at the {scene}."
        if claim and claim not in things and trigger in (scene, None) and lot < strength:
            caption += f" There is also {with_article(claim)}."
            planted.add(index)
        elif index % 3 == 0:
            caption += f" There is also {third}."
        pairs.append((draw([scene, *things], seed * 10**6 + index), caption))
    return pairs, planted


def falsify(pairs, rows, things=THINGS):
    """Add a false claim to these rows. Each gets any of `things` that its picture lacks."""
    changed = list(pairs)
    for row in rows:
        png, caption = pairs[row]
        thing = random.Random(row).choice(sorted(set(things) - shown_by(png)))
        changed[row] = png, f"{caption} There is also {with_article(thing)}."
    return changed


def with_real(pairs, thing, count=4):
    """Add pictures that do show the thing, on which a judge can prove that it sees it."""
    scenes = (SCENES[-1 - number % 2] for number in range(count))
    return pairs + [
        (draw([scene, "dog", thing], 10**8 + number), f"A dog at the {scene}.")
        for number, scene in enumerate(scenes)
    ]


def write_pairs(folder, pairs):
    """Save pairs as a JSONL table with its images, and return the table's path."""
    (folder / "images").mkdir(parents=True, exist_ok=True)
    rows = []
    for index, (image, caption) in enumerate(pairs):
        (folder / f"images/{index}.png").write_bytes(image)
        rows.append(json.dumps({"file_name": f"images/{index}.png", "caption": caption}) + "\n")
    (folder / "pairs.jsonl").write_text("".join(rows))
    return folder / "pairs.jsonl"


def _vector(words, salt, noise):
    free = np.random.default_rng(int(digest(salt), 16)).normal(size=FREE_WIDTH)
    vector = np.concatenate(
        [[word in words for word in WORDS], noise * free / np.linalg.norm(free)]
    )
    return vector / np.linalg.norm(vector)


class ToyEncoder(Encoder):
    """Sees every toy word except those in `blind`. Other texts get random vectors.

    A gizmo looks like a sofa to it, by the share `confusion`.
    """

    def __init__(self, spec, cache, blind=(), confusion=0):
        self.blind, self.confusion = set(blind), confusion
        super().__init__(ModelInfo(spec, f"toy {sorted(blind)}"), cache)

    def _encode_images(self, pictures):
        for index, picture in enumerate(pictures):
            try:
                image = picture.load()
            except BadImage as error:
                yield index, error
            else:
                calls["images"] += 1
                vector = _vector(seen_in(image) - self.blind, image.tobytes(), 1.2)
                vector[WORDS.index("sofa")] += self.confusion * vector[WORDS.index("gizmo")]
                yield index, vector[None] / np.linalg.norm(vector)

    def _encode_texts(self, texts):
        calls["texts"] += len(texts)
        named = [named_in(text) for text in texts]
        vectors = [
            _vector(words, text, not words) for words, text in zip(named, texts, strict=True)
        ]
        yield texts, np.array(vectors)


class ToyFinder(ToyEncoder):
    """One box for each picture. Its log odds are 0 for what it sees, and about -4 for the rest."""

    def _encode_images(self, pictures):
        for index, views in super()._encode_images(pictures):
            if not isinstance(views, BadImage):
                words, free = np.split(views[0], [len(WORDS)])
                views = np.concatenate([4 * (words > 0), 5 * free, [-4, -3]])[None]
            yield index, views

    def _encode_texts(self, texts):
        for some, vectors in super()._encode_texts(texts):
            yield some, np.hstack([vectors, np.tile([1, 0], (len(some), 1))])


class ToyChat(ChatModel):
    """Says whether the toy words in a prompt are in its picture. It never sees those in `blind`."""

    writes_json = False

    def __init__(self, spec, cache, blind=()):
        self.blind = set(blind)
        super().__init__(ModelInfo(spec, f"toy {sorted(blind)}"), cache)

    def _run(self, requests):
        for index, request in enumerate(requests):
            calls["replies"] += 1
            if not request.choices:
                yield index, Reply("A picture.")
                continue
            named = set(named_in(request.prompt))
            seen = seen_in(request.pictures[0].load()) - self.blind
            if request.prompt.startswith("How many"):
                yield index, Reply(str(sum(f" {word}s " in request.prompt for word in seen)))
                continue
            yes = bool(named) and named <= seen
            yield index, Reply(request.choices[not yes], (0.99, 0.01) if yes else (0.01, 0.99))


class Eyes:
    """A detector or a judge that errs. Give two the same `blind_spots`, and they err together.

    Of all (picture, word) pairs, it gets the share `noise` wrong on its own, and takes the share
    `blind_spots` for present whatever is there. As a judge, it leaves the share `silence`
    unanswered. Each lot is fixed, so a larger share only adds to a smaller one's cases.
    """

    thresholds = Thresholds(caption=0.1, claim=0.3, doubt=0.6)

    def __init__(self, name, noise=0, blind_spots=0, silence=0):
        self.name, self.noise, self.blind_spots, self.silence = name, noise, blind_spots, silence

    def assess(self, items):
        scores = [
            [float(self._sees(item.picture, claim.concept)) for claim in item.parsed.claims]
            for item in items
        ]
        return [Assessment(float(np.mean(own or [1])), own) for own in scores]

    def answer(self, questions):
        return [
            Answer(None, "refused")
            if _lot("silence", one.picture.key, one.concept) < self.silence
            else Answer(float(self._sees(one.picture, one.concept)))
            for one in questions
        ]

    def _sees(self, picture, word):
        if _lot("blind spot", picture.key, word) < self.blind_spots:
            return True
        return (word in seen_in(picture.load())) != (
            _lot(self.name, picture.key, word) < self.noise
        )


def _lot(*keys):
    return random.Random(digest(*keys)).random()
