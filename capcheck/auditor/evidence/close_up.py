"""Which side a thing is on, from a judge that is poor at sides: it is shown one side at a time."""

from functools import partial

from PIL.Image import Image

from capcheck.claims.kinds.positions import Position
from capcheck.core.text import digest
from capcheck.core.types import Claim, Picture
from capcheck.detectors.protocols import Answer, Item

# Each side's left, top, right and bottom, as shares. They leave a gap, so that a thing which
# reaches a little past the middle is seen on one side only.
SIDES = {
    "left": (0, 0, 0.45, 1),
    "right": (0.55, 0, 1, 1),
    "top": (0, 0, 1, 0.45),
    "bottom": (0, 0.55, 1, 1),
}
# A thing that is this plain on the claimed side is there, whatever the other side holds.
PLAIN = 0.9
_SUREST = 1e-4


def has_halves(kind: str, value: str | None) -> bool:
    return kind == Position.name and value in SIDES


def halves(picture: Picture, claim: Claim) -> list[Item]:
    """The subject, on the claimed side and then on the other."""
    assert claim.subject and claim.value
    sides = claim.value, *Position().rival_values(claim.value)
    parts = (Picture(digest(picture.key, one), partial(_load, picture, one)) for one in sides)
    return [Item.about(part, [Claim("", 0, 0, claim.subject)]) for part in parts]


def side_by_side(claimed: Answer, other: Answer) -> Answer:
    """The odds of the claimed side against the other."""
    if claimed.probability is None or other.probability is None:
        return Answer(None, claimed.reason or other.reason)
    here, there = (
        min(max(one, _SUREST), 1 - _SUREST) for one in (claimed.probability, other.probability)
    )
    odds = here * (1 - there) / (here * (1 - there) + there * (1 - here))
    return Answer(max(odds, here) if here >= PLAIN else odds)


def _load(picture: Picture, side: str) -> Image:
    image = picture.load()
    left, top, right, bottom = (
        share * size for share, size in zip(SIDES[side], 2 * image.size, strict=True)
    )
    return image.crop((int(left), int(top), int(right) + (right < 1), int(bottom) + (bottom < 1)))
