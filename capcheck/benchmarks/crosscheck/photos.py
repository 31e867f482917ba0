"""A drawn product photo: the product and its code, a brand plate, a price tag and a sticker."""

from collections.abc import Mapping

from PIL import Image, ImageDraw, ImageFont

from capcheck.benchmarks.crosscheck.marks import QUARTERS
from capcheck.benchmarks.drawing import COLOURS, INK, SIDE, THINGS, WHITE, Pen, Point

SCALE = 2
LOGOS: dict[str, list[Point]] = {
    "square": [(-40, -40), (40, -40), (40, 40), (-40, 40)],
    "triangle": [(0, -46), (50, 42), (-50, 42)],
    "diamond": [(0, -52), (38, 0), (0, 52), (-38, 0)],
    "star": [(0, -50), (13, -16), (50, -15), (21, 8), (31, 44),
             (0, 23), (-31, 44), (-21, 8), (-50, -15), (-13, -16)],
}  # fmt: skip


def quarters(facts: Mapping[str, str]) -> dict[str, str]:
    """Which quarter of the photo each part is in."""
    names = list(QUARTERS)
    first = names.index(facts["place"])
    parts = ("product", "brand", "price", "sticker")
    return dict(zip(parts, names[first:] + names[:first], strict=True))


def regions(facts: Mapping[str, str]) -> list[dict[str, object]]:
    names = {
        "product": ["product", "toy", "code", facts["kind"], facts["code"]],
        "brand": ["brand", "logo", facts["brand"]],
        "price": ["price", "tag", facts["price"]],
        "sticker": ["sticker", "shop", facts["shop code"]],
    }
    found: list[dict[str, object]] = []
    where = {quarter: part for part, quarter in quarters(facts).items()}
    for quarter, (left, top, right, bottom) in QUARTERS.items():
        box = [left + 0.01, top + 0.01, right - 0.01, bottom - 0.01]
        found.append({"box": box, "names": [*names[where[quarter]], quarter]})
    return found


def draw_photo(facts: Mapping[str, str]) -> Image.Image:
    image = Image.new("RGB", (SIDE * SCALE,) * 2, "#dfe8f1")
    page = Pen(ImageDraw.Draw(image), scale=SCALE)
    product, brand, price, sticker = (
        page.at((QUARTERS[name][0] + 0.25) * SIDE, (QUARTERS[name][1] + 0.25) * SIDE, SIDE / 2)
        for name in quarters(facts).values()
    )
    THINGS[facts["kind"]](product.at(0, -12, 68), COLOURS[facts["colour"]])
    _write(product, facts["code"], 0, 35, 19)
    brand.box(WHITE, -43, -34, 43, 34, 6)
    brand.at(0, -13, 30).shape(INK, *LOGOS[facts["logo"]])
    _write(brand, facts["brand"], 0, 18, 21)
    price.shape("#ffe9a8", (-42, 0), (-26, -20), (40, -20), (40, 20), (-26, 20))
    price.disc(INK, -30, 0, 2.5)
    _write(price, facts["price"], 7, 0, 26)
    sticker.disc(WHITE, 0, 0, 41)
    sticker.at(0, -14, 30).shape(INK, *LOGOS[facts["sticker logo"]])
    _write(sticker, f"Shop {facts['shop code']}", 0, 14, 14)
    return image.reduce(SCALE)


def _write(pen: Pen, text: str, x: float, y: float, size: float) -> None:
    spot, font = pen.at(x, y, 100), ImageFont.load_default(size * pen.scale)
    pen.draw.text((spot.x, spot.y), text, INK, font, "mm", stroke_width=1)
