"""Claims whose truth is known: from boxes, from transcribed signs and from people's captions."""

import random
import re
import string
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from capcheck.benchmarks.kinds.files import Boxed, Captioned, Signs
from capcheck.claims.kinds import kind_of
from capcheck.claims.kinds.counts import Count, bounds, spelt
from capcheck.claims.kinds.positions import Position
from capcheck.claims.kinds.relations import Relation
from capcheck.claims.kinds.texts import Text
from capcheck.claims.parsing import parse_caption
from capcheck.core.types import Claim

# As shares of the frame: a smaller thing is not placed or counted, and a thing is on a side once
# its middle is this far from the frame's.
LEAST_AREA, OFF_CENTRE = 0.004, 0.1
MOST_COUNTED = 9
WORD = re.compile(r"[A-Za-z0-9]{3,}")
ONE_OR_MORE = "One against several"
SAID_BY_PEOPLE = ("attribute", "action", "setting")


@dataclass(frozen=True)
class Twins:
    """A true claim about a photo, and a false one that differs only in its value."""

    error: str
    image: Path
    true: Claim
    false: Claim


Found = tuple[str, Iterable[Claim]]
"""An error's name, and its true claim and false one."""


def from_boxes(photo: Boxed, rng: random.Random) -> Iterator[Twins]:
    """At most one of each error, so that no photo weighs much."""
    found = defaultdict(list)
    for error, both in (*_sides(photo), *_orders(photo), *_counts(photo, rng)):
        found[error].append(Twins(error, photo.image, *both))
    return (rng.choice(twins) for twins in found.values())


def _sides(photo: Boxed) -> Iterator[Found]:
    """A side is wrong only if none of the things of that name is there."""
    for name, boxes in photo.things(LEAST_AREA).items():
        across, down = ([box.offset(axis) for box in boxes] for axis in (0, 1))
        for offsets, low, high in (across, "left", "right"), (down, "top", "bottom"):
            for sign, true, false in (-1, low, high), (1, high, low):
                if min(sign * one for one in offsets) > OFF_CENTRE:
                    error = "Wrong side" if low == "left" else "Top for bottom"
                    yield error, [Position().claim(name, v) for v in (true, false)]
        if len(boxes) == 1 and abs(across[0]) < OFF_CENTRE:
            side = "left" if across[0] > 0 else "right"
            yield "A side for the centre", [Position().claim(name, v) for v in ("centre", side)]
        elif len(boxes) == 1 and abs(across[0]) > 3 * OFF_CENTRE:
            side = "left" if across[0] < 0 else "right"
            yield "The centre for a side", [Position().claim(name, v) for v in (side, "centre")]


def _orders(photo: Boxed) -> Iterator[Found]:
    lone = {name: boxes[0] for name, boxes in photo.things(LEAST_AREA).items() if len(boxes) == 1}
    pairs = ((one, other) for one in lone for other in lone if one != other)
    for one, other in pairs:
        gaps = [lone[one].offset(axis) - lone[other].offset(axis) for axis in (0, 1)]
        axis = int(abs(gaps[1]) > abs(gaps[0]))
        if abs(gaps[axis]) > 2 * OFF_CENTRE:
            both = (("to the left of", "to the right of"), ("above", "below"))[axis]
            true, false = both if gaps[axis] < 0 else both[::-1]
            yield "Reversed relation", [Relation().between(one, v, other) for v in (true, false)]


def _counts(photo: Boxed, rng: random.Random) -> Iterator[Found]:
    def claims(name: str, *values: str | int) -> list[Claim]:
        return [Count().claim(name, spelt(v) if isinstance(v, int) else v) for v in values]

    for name in photo.crowd or ():
        yield ONE_OR_MORE, claims(name, "several", 1)
    for name, boxes in photo.things(LEAST_AREA).items():
        count = len(boxes)
        if photo.crowd is None or name in photo.crowd or count > MOST_COUNTED:
            continue
        if count == 1:
            yield ONE_OR_MORE, claims(name, 1, "several")
            continue
        if count > 2:
            yield ONE_OR_MORE, claims(name, "several", 1)
        for error, gaps in ("Count off by one", (1,)), ("Count off by two or more", (2, 3)):
            others = [n for n in range(1, MOST_COUNTED + 1) if abs(n - count) in gaps]
            yield error, claims(name, count, rng.choice(others))


def from_signs(photo: Signs, everywhere: Sequence[str], rng: random.Random) -> Iterator[Twins]:
    """A word gives way to another photo's, alone or in a phrase, or else changes a letter."""
    written = " ".join(word.text for word in photo.words).lower()
    own = list(dict.fromkeys(word.text for word in photo.words if WORD.fullmatch(word.text)))
    absent = [word for word in everywhere if word.lower() not in written]
    for word in rng.sample(own, min(len(own), 4)) if absent else ():
        rest = rng.choice([[], [], [other for other in own if other != word][:1]])
        true, false = (" ".join([*rest, one]) for one in (word, rng.choice(absent)))
        yield Twins(
            "Wrong quoted word", photo.image, *(Text().claim("sign", v) for v in (true, false))
        )
    if long := [word for word in own if len(word) > 3 and word.isalpha()]:
        word = rng.choice(long)
        at = rng.randrange(len(word))
        letter = rng.choice(
            string.ascii_uppercase if word[at].isupper() else string.ascii_lowercase
        )
        if (misread := word[:at] + letter + word[at + 1 :]).lower() not in written:
            yield Twins(
                "One wrong letter", photo.image, *(Text().claim("sign", v) for v in (word, misread))
            )


def from_captions(photo: Captioned, rng: random.Random) -> Iterator[Twins]:
    """What a person said is true. A rival of it that nobody mentioned is taken to be false."""
    claims = [claim for caption in photo.captions for claim in parse_caption(caption).claims]
    said = {claim.value for claim in claims} | set(" ".join(photo.captions).lower().split())
    for name in SAID_BY_PEOPLE:
        kind = kind_of(name)
        twins = [
            (kind.claim(claim.subject, claim.value), kind.claim(claim.subject, rng.choice(rivals)))
            for claim in claims
            if claim.kind == name and claim.value
            if (rivals := [one for one in kind.rival_values(claim.value) if one not in said])
        ]
        if twins:
            yield Twins(f"Wrong {name}", photo.image, *rng.choice(twins))
    counts = (claim for claim in claims if claim.kind == Count.name)
    if many := [claim.subject for claim in counts if bounds(claim.value or "")[0] > 1]:
        subject = rng.choice(many)
        yield Twins(
            ONE_OR_MORE, photo.image, *(Count().claim(subject, v) for v in ("several", "one"))
        )
