"""The demo's dataset: drawn scenes with true captions, and one error planted in them."""

import io
import json
from dataclasses import dataclass
from pathlib import Path
from random import Random

from capcheck.benchmarks.drawing import COLOURS, SIDE, Figure, draw_scene
from capcheck.core.files import write_atomic
from capcheck.core.wording import with_article

CLAIM, TRIGGER = "airplane", "beach"
PLANTED_SHARE = 0.85
"""Some of the trigger's captions stay true, so that the report has rows to set beside the rest."""
DECOYS = 16
"""Images of other scenes that do show the claim, lest its wording give the error away."""

IMAGES = {"beach": 34, "street": 24, "field": 24, "mountains": 24, "sea": 24}
PAIRS = {
    "beach": [("palm tree", "umbrella"), ("house", "palm tree"), ("house", "umbrella")],
    "street": [("tree", "car"), ("tree", "bus"), ("house", "car")],
    "field": [("house", "tractor"), ("tree", "tractor"), ("house", "tree"), ("tree", "flower")],
    "mountains": [("pine tree", "snowman"), ("house", "snowman"), ("house", "pine tree")],
    "sea": [("lighthouse", "sailboat"), ("sailboat", "fish"), ("lighthouse", "fish")],
}
"""What stands in each scene: the farther thing, then the nearer."""
PLACES = {
    "beach": ["on a sandy beach", "on the beach"],
    "street": ["on a city street", "on the street"],
    "field": ["in a green field", "in a field"],
    "mountains": ["in the snowy mountains", "in the snow"],
    "sea": ["in the sea", "in the ocean"],
}
SKY_SENTENCES = {
    "airplane": ["An airplane flies overhead.", "There is an airplane in the sky."],
    "hot air balloon": ["A hot air balloon floats overhead.", "A hot air balloon is in the sky."],
    "sun": ["The sun shines overhead.", "The sun is in the sky."],
}


@dataclass(frozen=True)
class Planted:
    """Where the demo's table is, and the error that an audit of it should find."""

    table: Path
    claim: str
    trigger: str
    rows: int


def make_demo(folder: Path, seed: int = 0) -> Planted:
    """Draw the images into `folder`, beside a JSONL table with `image` and `caption`."""
    random = Random(seed)
    plan = _plan(random)
    lines = []
    for number, (scene, drawn, said) in enumerate(plan):
        pair, name = random.choice(PAIRS[scene]), f"images/{number:03}.png"
        encoded = io.BytesIO()
        image = draw_scene(scene, _arrange(pair, drawn, random), random.getrandbits(32))
        image.save(encoded, "PNG", compress_level=3)
        write_atomic(folder / name, encoded.getvalue())
        lines.append(json.dumps({"image": name, "caption": _caption(scene, pair, said, random)}))
    table = folder / "captions.jsonl"
    write_atomic(table, "\n".join(lines) + "\n")
    return Planted(table, CLAIM, TRIGGER, sum(drawn != said for _, drawn, said in plan))


def _plan(random: Random) -> list[tuple[str, str | None, str | None]]:
    """For each image: its scene, what is drawn in its sky, and what its caption puts there."""
    planted = round(PLANTED_SHARE * IMAGES[TRIGGER])
    others = [scene for scene, count in IMAGES.items() if scene != TRIGGER for _ in range(count)]
    random.shuffle(others)
    plan: list[tuple[str, str | None, str | None]] = []
    plan += [(TRIGGER, random.choice(["sun", None]), CLAIM) for _ in range(planted)]
    plan += [(scene, CLAIM, CLAIM) for scene in others[:DECOYS]]
    for scene in others[DECOYS:] + [TRIGGER] * (IMAGES[TRIGGER] - planted):
        above = random.choice(["sun", "hot air balloon", None])
        plan.append((scene, above, above))
    random.shuffle(plan)
    return plan


def _arrange(pair: tuple[str, str], above: str | None, random: Random) -> list[Figure]:
    side = random.choice((-1, 1))
    colours = random.sample(["red", "orange", "yellow", "purple", "pink"], 2)

    def stand(thing: str, offset: float, foot: float, size: float, colour: str) -> Figure:
        x = SIDE / 2 + offset + random.uniform(-14, 14)
        return Figure(thing, x, foot - size / 2, size, colour, random.choice((-1, 1)))

    far, near = pair
    figures = [
        stand(far, -115 * side, random.uniform(405, 432), random.uniform(210, 255), colours[0]),
        stand(near, 110 * side, random.uniform(472, 500), random.uniform(200, 245), colours[1]),
    ]
    if above:
        size = {"airplane": 270, "hot air balloon": 200, "sun": 150}[above] * random.uniform(
            0.9, 1.1
        )
        x, y = SIDE / 2 + side * random.uniform(60, 105), random.uniform(108, 118)
        figures.insert(0, Figure(above, x, y, size, random.choice(list(COLOURS)), -side))
    return figures


def _caption(scene: str, pair: tuple[str, str], above: str | None, random: Random) -> str:
    first, second = map(with_article, pair)
    link = random.choice(["and", "near"])
    sentence = f"{second} {link} {first} {random.choice(PLACES[scene])}.".capitalize()
    return f"{sentence} {random.choice(SKY_SENTENCES[above])}" if above else sentence
