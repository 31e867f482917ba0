"""Flat illustrations drawn by code, so that what each one shows is known by construction."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from random import Random

from PIL import Image, ImageColor, ImageDraw

SIDE = 512
SUPERSAMPLING = 3
"""Pillow does not smooth the edges of shapes, so draw large and shrink."""

COLOURS = {
    "red": "#e0393e",
    "orange": "#f7882f",
    "yellow": "#ffcf2e",
    "green": "#2fa457",
    "blue": "#2b6fdb",
    "purple": "#8a4fc9",
    "pink": "#f776b4",
}
INK, WHITE, GLASS, WOOD, LEAF, STEEL = (
    "#2b2d42",
    "#ffffff",
    "#cdeefb",
    "#85553a",
    "#3f9b52",
    "#aab2c0",
)

Point = tuple[float, float]


def mix(first: str, second: str, share: float) -> str:
    """The colour that lies `share` of the way from the first to the second."""
    pairs = zip(ImageColor.getrgb(first), ImageColor.getrgb(second), strict=True)
    return "#" + "".join(f"{round(a + (b - a) * share):02x}" for a, b in pairs)


@dataclass(frozen=True)
class Pen:
    """Draws shapes around an origin, with y pointing down. A thing spans -50 to 50 each way."""

    draw: ImageDraw.ImageDraw
    x: float = 0
    y: float = 0
    scale: float = SUPERSAMPLING
    facing: int = 1

    def at(self, x: float, y: float, size: float, facing: int = 1) -> "Pen":
        left, top = self._place((x, y))
        return replace(self, x=left, y=top, scale=self.scale * size / 100, facing=facing)

    def shape(self, colour: str, *points: Point) -> None:
        self.draw.polygon([self._place(point) for point in points], fill=colour)

    def box(self, colour: str, x0: float, y0: float, x1: float, y1: float, r: float = 0) -> None:
        self.draw.rounded_rectangle(self._frame(x0, y0, x1, y1), r * self.scale, fill=colour)

    def disc(self, colour: str, x: float, y: float, r: float, tall: float | None = None) -> None:
        tall = tall or r
        self.draw.ellipse(self._frame(x - r, y - tall, x + r, y + tall), fill=colour)

    def line(self, colour: str, width: float, *points: Point) -> None:
        placed = [self._place(point) for point in points]
        self.draw.line(placed, fill=colour, width=round(width * self.scale), joint="curve")
        for end in (points[0], points[-1]):
            self.disc(colour, *end, width / 2)

    def _place(self, point: Point) -> Point:
        return self.x + point[0] * self.scale * self.facing, self.y + point[1] * self.scale

    def _frame(self, x0: float, y0: float, x1: float, y1: float) -> list[int]:
        (left, top), (right, bottom) = self._place((x0, y0)), self._place((x1, y1))
        return [round(edge) for edge in (min(left, right), top, max(left, right), bottom)]


def curve(start: Point, pull: Point, end: Point) -> list[Point]:
    """Points along a quadratic Bezier curve."""

    def along(t: float, axis: int) -> float:
        return (1 - t) ** 2 * start[axis] + 2 * t * (1 - t) * pull[axis] + t**2 * end[axis]

    return [(along(step / 20, 0), along(step / 20, 1)) for step in range(21)]


def _around(count: int, radius: float, turn: float = 0) -> list[Point]:
    angles = [turn + math.tau * step / count for step in range(count)]
    return [(radius * math.cos(angle), radius * math.sin(angle)) for angle in angles]


def _wheel(pen: Pen, x: float, radius: float, hub: str = STEEL) -> None:
    pen.disc(INK, x, 50 - radius, radius)
    pen.disc(hub, x, 50 - radius, radius * 0.55)
    pen.disc(INK, x, 50 - radius, radius * 0.15)


def _house(pen: Pen, colour: str) -> None:
    pen.box("#9c5a46", 18, -42, 29, -15)
    pen.box(colour, -38, -8, 38, 50)
    pen.shape("#4a4560", (-50, -4), (0, -46), (50, -4))
    pen.disc(GLASS, 0, -20, 6)
    pen.box(WHITE, -10, 15, 10, 50, 1)
    pen.box(WOOD, -8, 17, 8, 50, 1)
    pen.disc("#ffd966", 4, 35, 1.3)
    for x in (-24, 24):
        pen.box(WHITE, x - 9, 7, x + 9, 27, 1)
        for left, top in ((x - 7, 9), (x + 1, 9), (x - 7, 18), (x + 1, 18)):
            pen.box("#8fd0ee", left, top, left + 6, top + 7)


def _tree(pen: Pen, colour: str) -> None:
    pen.shape(WOOD, (-8, 50), (-4, 0), (4, 0), (8, 50))
    for x, y, r in ((-22, -4, 19), (22, -4, 19), (0, -2, 20), (-16, -24, 19), (16, -24, 19)):
        pen.disc(mix(LEAF, INK, 0.2 if y > -10 else 0), x, y, r)
    pen.disc(mix(LEAF, "#d7f27a", 0.25), -2, -31, 19)
    pen.line(WOOD, 3.5, (-13, 2), (0, 20), (12, -2))


def _pine(pen: Pen, colour: str) -> None:
    pen.box(WOOD, -5, 30, 5, 50)
    for base, half, light in ((36, 34, 0.0), (14, 27, 0.12), (-10, 20, 0.24)):
        pen.shape(mix("#1f6b4a", "#8fd694", light), (-half, base), (0, base - 40), (half, base))
    pen.shape(WHITE, (-8, -34), (0, -50), (8, -34), (3, -37), (0, -32), (-3, -37))


def _palm(pen: Pen, colour: str) -> None:
    pen.shape("#a5703f", *curve((-14, 50), (-12, 5), (0, -26)), *curve((4, -26), (-4, 5), (-4, 50)))
    for x, y in ((-38, -8), (42, -6), (-40, -32), (44, -30), (-20, -50), (24, -50)):
        top = curve((2, -26), (x * 0.6, y / 2 - 33), (x, y))
        under = curve((x, y), (x * 0.5, y / 2 - 15), (2, -24))
        pen.shape(mix(LEAF, INK, 0.25 if y > -20 else 0), *top, *under)
    for x in (-2, 5):
        pen.disc("#5d3b26", x, -22, 3.6)


def _car(pen: Pen, colour: str) -> None:
    pen.shape(colour, *curve((-40, 22), (-32, 0), (-18, 0)), *curve((6, 0), (18, 0), (30, 22)))
    pen.box(colour, -50, 19, 50, 42, 8)
    pen.shape(GLASS, *curve((-32, 19), (-27, 4), (-17, 4)), (-7, 4), (-7, 19))
    pen.shape(GLASS, (-3, 19), (-3, 4), *curve((5, 4), (14, 4), (22, 19)))
    pen.line(mix(colour, INK, 0.4), 1.4, (-1, 25), (4, 25))
    pen.box("#fff3b0", 43, 24, 50, 30, 2)
    pen.box(STEEL, -51, 36, 51, 40, 2)
    for x in (-29, 29):
        _wheel(pen, x, 10)


def _bus(pen: Pen, colour: str) -> None:
    pen.box(colour, -50, 0, 50, 43, 6)
    pen.box(WHITE, -50, 25, 50, 28)
    for x in range(-45, 16, 15):
        pen.box(GLASS, x, 6, x + 12, 20, 2)
    pen.box(GLASS, 32, 6, 47, 22, 2)
    pen.box("#fff3b0", 45, 31, 50, 36, 1)
    for x in (-29, 27):
        _wheel(pen, x, 8.5)


def _tractor(pen: Pen, colour: str) -> None:
    pen.line(INK, 3.5, (28, 6), (28, -14), (25, -17))
    pen.box(colour, -34, -28, 4, 24, 3)
    pen.box(INK, -38, -31, 8, -26, 2)
    pen.box(GLASS, -29, -22, -1, 1, 2)
    pen.box(colour, 0, 4, 46, 31, 5)
    for slat in (29, 34, 39):
        pen.line(INK, 1.5, (slat, 10), (slat, 19))
    for x, y in _around(16, 23):
        pen.disc(INK, x - 22, y + 25, 3)
    _wheel(pen, -22, 24, "#ffcf2e")
    _wheel(pen, 32, 14, "#ffcf2e")


def _sailboat(pen: Pen, colour: str) -> None:
    pen.line(WOOD, 2.5, (0, -49), (0, 34))
    pen.shape(WHITE, *curve((-3, -44), (-32, -12), (-40, 24)), (-3, 24))
    pen.shape(mix(colour, WHITE, 0.15), *curve((3, -36), (28, -8), (36, 24)), (3, 24))
    pen.shape(colour, (1, -50), (14, -46), (1, -42))
    pen.shape(colour, *curve((-46, 30), (-42, 46), (-30, 50)), *curve((26, 50), (40, 46), (50, 30)))
    pen.line(WHITE, 2, (-42, 35), (44, 35))


def _airplane(pen: Pen, colour: str) -> None:
    pen.shape(mix(colour, INK, 0.3), (10, -4), (-8, -22), (-15, -22), (-8, -4))
    pen.shape(colour, (-30, -4), (-43, -25), (-50, -25), (-45, -2))
    body = [(-48, -7), *curve((30, -7), (74, 7), (28, 8)), (-28, 8), (-48, -7)]
    pen.line("#55627d", 1.6, *body)
    pen.shape(WHITE, *body)
    pen.shape(colour, (14, 3), (-14, 30), (-23, 30), (-7, 3))
    pen.shape(colour, (-35, -1), (-47, 10), (-52, 10), (-45, -1))
    pen.box(STEEL, -3, 12, 11, 18, 3)
    pen.shape(INK, (33, -4.5), (43, -0.5), (33, -0.5))
    for x in range(-26, 28, 7):
        pen.disc("#39648f", x, -2, 1.7)


def _balloon(pen: Pen, colour: str) -> None:
    for x in (-1, 1):
        pen.line(INK, 1, (9 * x, 26), (6 * x, 40))
    pen.box(WOOD, -8, 38, 8, 50, 2)
    for half, fill in ((36, colour), (25, "#fff6e0"), (11, colour)):
        side = curve((0, -50), (half, -50), (half, -18))
        side += curve((half, -18), (half, 4), (half / 4, 27))
        pen.shape(fill, *side, *[(-x, y) for x, y in reversed(side)])
    pen.box(mix(colour, INK, 0.4), -10, 25, 10, 29, 1)


def _umbrella(pen: Pen, colour: str) -> None:
    pen.line(INK, 2.5, (0, -47), (0, 49))
    ribs = [(-48.0, -6.0), (-26.0, -6.0), (0.0, -6.0), (26.0, -6.0), (48.0, -6.0)]
    for index, (left, right) in enumerate(pairwise(ribs)):
        outline = curve((0, -43), (left[0] * 0.85, -42), left)
        outline += curve(left, ((left[0] + right[0]) / 2, -14), right)
        outline += curve(right, (right[0] * 0.85, -42), (0, -43))
        pen.shape(mix(colour, WHITE, 0.7) if index % 2 else colour, *outline)


def _snowman(pen: Pen, colour: str) -> None:
    for side in (-1, 1):
        pen.line(WOOD, 2, (14 * side, -2), (38 * side, -16))
        pen.line(WOOD, 1.5, (31 * side, -12), (32 * side, -20))
    for y, r in ((27, 23), (-1, 17.5), (-24, 13)):
        pen.disc("#9db7d6", 0, y, r + 1)
        pen.disc(WHITE, -0.5, y - 0.5, r)
    pen.box(colour, -13, -15, 13, -9, 3)
    pen.box(colour, 5, -12, 11, 5, 2)
    pen.box(INK, -15, -36, 15, -33, 1)
    pen.box(INK, -9, -50, 9, -34, 1)
    for x, y in ((-5, -27), (5, -27), (-1, -2), (-1, 7), (-1, 22), (-1, 32)):
        pen.disc(INK, x, y, 1.8)
    pen.shape(COLOURS["orange"], (0, -25), (15, -21), (0, -20))


def _fish(pen: Pen, colour: str) -> None:
    fin = mix(colour, INK, 0.25)
    pen.shape(fin, (-24, 0), *curve((-50, -22), (-40, 0), (-50, 22)))
    pen.shape(fin, *curve((-14, -14), (-16, -44), (20, -20)))
    pen.shape(fin, *curve((-8, 16), (-12, 40), (14, 20)))
    pen.shape(colour, *curve((-32, 0), (16, -48), (50, 0)), *curve((50, 0), (16, 48), (-32, 0)))
    for x, tall in ((-8, 16), (8, 21)):
        pen.line(mix(colour, WHITE, 0.7), 4, *curve((x, -tall), (x + 8, 0), (x, tall)))
    pen.disc(WHITE, 30, -5, 6)
    pen.disc(INK, 31, -5, 3.2)


def _flower(pen: Pen, colour: str) -> None:
    pen.line("#23703a", 3.5, (0, -10), (0, 48))
    for x, y in ((-26.0, 18.0), (26.0, 10.0)):
        edge = curve((0, y + 20), (x * 0.2, y), (x, y))
        pen.shape("#23703a", *edge, *curve((x, y), (x * 0.9, y + 20), (0, y + 20)))
    for x, y in _around(7, 18, turn=-math.pi / 2):
        pen.disc(colour, x, y - 21, 10)
    pen.disc("#fff1b8", 0, -21, 11.5)
    pen.disc("#e9a620", 0, -21, 8.5)


def _lighthouse(pen: Pen, colour: str) -> None:
    for index, top in enumerate(range(-22, 44, 13)):
        upper, lower = 9 + index * 1.4, 10.4 + index * 1.4
        corners = (-upper, top), (upper, top), (lower, top + 13), (-lower, top + 13)
        pen.shape(WHITE if index % 2 else colour, *corners)
    pen.box(INK, -8, -38, 8, -23)
    pen.box("#ffe873", -6, -36, 6, -26)
    pen.box(INK, -13, -25, 13, -21, 1)
    pen.shape(colour, (-12, -38), (0, -50), (12, -38))
    pen.box(INK, -3, 8, 3, 15, 2)
    for x, r in ((-20, 15), (21, 14), (0, 20)):
        pen.disc(mix("#6d7385", WHITE, 0.15 if x else 0), x, 50, r, r * 0.5)


def _sun(pen: Pen, colour: str) -> None:
    for inner, outer in zip(_around(12, 35), _around(12, 47), strict=True):
        pen.line("#ffb627", 5, inner, outer)
    pen.disc("#ffb627", 0, 0, 29)
    pen.disc("#ffd93b", 0, 0, 26)


THINGS: dict[str, Callable[[Pen, str], None]] = {
    "airplane": _airplane,
    "bus": _bus,
    "car": _car,
    "fish": _fish,
    "flower": _flower,
    "hot air balloon": _balloon,
    "house": _house,
    "lighthouse": _lighthouse,
    "palm tree": _palm,
    "pine tree": _pine,
    "sailboat": _sailboat,
    "snowman": _snowman,
    "sun": _sun,
    "tractor": _tractor,
    "tree": _tree,
    "umbrella": _umbrella,
}

_SKIES = [
    ("#4fb0ee", "#d6f1ff"),
    ("#6ec6e8", "#fdf3d7"),
    ("#7f9cf0", "#ffd9cf"),
    ("#f59f8b", "#ffe9b8"),
    ("#45bfd1", "#e2fbf1"),
    ("#a48be0", "#ffd6e4"),
    ("#3c86d8", "#b5e0fa"),
]


def _swell(random: Random, level: float, height: float, length: float) -> list[Point]:
    phase = random.uniform(0, math.tau)
    return [(x, level + height * math.sin(phase + x / length)) for x in range(-8, SIDE + 9, 4)]


def _fill_below(pen: Pen, colour: str, edge: Sequence[Point]) -> None:
    pen.shape(colour, *edge, (SIDE + 8, SIDE), (-8, SIDE))


def _sky(pen: Pen, random: Random, horizon: float) -> None:
    top, bottom = random.choice(_SKIES)
    for y in range(0, SIDE, 4):
        pen.box(mix(top, bottom, min(y / horizon, 1)), 0, y, SIDE, y + 4)
    for _ in range(random.randint(1, 3)):
        cloud = pen.at(random.uniform(0, SIDE), random.uniform(40, 170), random.uniform(80, 150))
        pale = mix(bottom, WHITE, 0.6)
        cloud.box(pale, -50, 0, 50, 22, 11)
        cloud.disc(pale, -16, 0, 19)
        cloud.disc(pale, 14, -4, 24)


def _sea(pen: Pen, random: Random, horizon: float) -> None:
    deep = mix("#1668b8", "#0e9bb0", random.random())
    pen.box(deep, 0, horizon, SIDE, SIDE)
    for band in range(1, 6):
        edge = _swell(random, horizon + band * 40, 3 + band, 9 + band * 3)
        _fill_below(pen, mix(deep, "#7fdbea", band * 0.11), edge)


def _beach(pen: Pen, random: Random, horizon: float) -> None:
    _sea(pen, random, horizon)
    sand = mix("#f7dfa5", "#efc583", random.random())
    shore = _swell(random, horizon + random.uniform(60, 85), 12, random.uniform(50, 110))
    _fill_below(pen, WHITE, shore)
    _fill_below(pen, mix(sand, WOOD, 0.12), [(x, y + 10) for x, y in shore])
    _fill_below(pen, sand, [(x, y + 24) for x, y in shore])
    for _ in range(40):
        x, y = random.uniform(0, SIDE), random.uniform(horizon + 125, SIDE)
        pen.disc(mix(sand, WOOD, 0.25), x, y, random.uniform(1, 2.2))


def _street(pen: Pen, random: Random, horizon: float) -> None:
    kerb, left = horizon / 2 + 235, random.uniform(-40, 0)
    while left < SIDE:
        width, top = random.choice((70, 92, 114)), kerb - random.uniform(90, 165)
        wall = mix(random.choice(list(COLOURS.values())), "#b9c2d6", 0.8)
        pen.box(wall, left, top, left + width, kerb)
        for x in range(8, width - 14, 22):
            for y in range(14, int(kerb - top) - 24, 28):
                pen.box(mix(wall, WHITE, 0.6), left + x, top + y, left + x + 11, top + y + 16)
        left += width + 4
    pen.box("#cfd3dc", 0, kerb, SIDE, SIDE)
    pen.box(mix("#4c5266", "#666a78", random.random()), 0, 438, SIDE, SIDE)
    for x in range(random.randint(-60, 0), SIDE, 90):
        pen.box(WHITE, x, 474, x + 50, 480, 2)


def _field(pen: Pen, random: Random, horizon: float) -> None:
    grass = mix("#8ed05f", "#b5cf55", random.random())
    for drop, shade in (
        (0, mix(grass, "#5fae9b", 0.5)),
        (45, mix(grass, LEAF, 0.25)),
        (110, grass),
    ):
        _fill_below(pen, shade, _swell(random, horizon + drop, 18, random.uniform(70, 130)))
    for _ in range(16):
        x, y = random.uniform(0, SIDE), random.uniform(horizon + 140, SIDE)
        pen.line(mix(grass, LEAF, 0.7), 2, (x - 4, y - 8), (x, y), (x + 4, y - 9))


def _mountains(pen: Pen, random: Random, horizon: float) -> None:
    rock, foot = mix("#6f84ad", "#8a80ad", random.random()), horizon / 2 + 215
    for centre in random.sample((60, 256, 450), 3):
        x, tall = centre + random.uniform(-50, 50), random.uniform(130, 175)
        peak = pen.at(x, foot - tall, tall)
        peak.shape(rock, (0, 0), (95, 110), (-95, 110))
        peak.shape(mix(rock, INK, 0.2), (0, 0), (95, 110), (18, 110))
        peak.shape(WHITE, (0, 0), (33, 38), (18, 32), (8, 44), (-4, 32), (-17, 42), (-29, 33.5))
    for drop, snow in ((-5, "#d9e8f8"), (45, "#f1f7fe")):
        _fill_below(pen, snow, _swell(random, foot + drop, 12, random.uniform(70, 130)))
    for _ in range(45):
        pen.disc(WHITE, random.uniform(0, SIDE), random.uniform(0, foot), random.uniform(1.5, 3))


SCENES: dict[str, Callable[[Pen, Random, float], None]] = {
    "beach": _beach,
    "field": _field,
    "mountains": _mountains,
    "sea": _sea,
    "street": _street,
}


@dataclass(frozen=True)
class Figure:
    """One of `THINGS`, with its centre and size in pixels."""

    thing: str
    x: float
    y: float
    size: float
    colour: str = "red"
    facing: int = 1


def draw_scene(scene: str, figures: Sequence[Figure], seed: int) -> Image.Image:
    """The seed alone sets the backdrop, so two calls can differ in one figure and nothing else."""
    image = Image.new("RGB", (SIDE * SUPERSAMPLING,) * 2)
    pen, random = Pen(ImageDraw.Draw(image)), Random(seed)
    horizon = random.uniform(235, 290)
    _sky(pen, random, horizon)
    SCENES[scene](pen, random, horizon)
    for figure in figures:
        placed = pen.at(figure.x, figure.y, figure.size, figure.facing)
        THINGS[figure.thing](placed, COLOURS[figure.colour])
    return image.reduce(SUPERSAMPLING)
