"""The encoder again, on four overlapping tiles, in which small things are larger."""

from collections.abc import Iterator, Sequence

from capcheck.claims.kinds import KINDS
from capcheck.detectors.crops import crop
from capcheck.detectors.protocols import Item
from capcheck.detectors.salience import Salience
from capcheck.detectors.source import Cost, Observation, Source, Toolkit

# A tile's share of the image's width and height, and where the tiles start.
SIDE, STARTS = 0.6, (0, 0.4)
CORNERS = [(left, top) for top in STARTS for left in STARTS]


class TileSource(Source):
    name = "tiles"
    cost = Cost.PASSES
    kinds = frozenset(name for name, kind in KINDS.items() if kind.is_thing)
    features = ("best tile", "mean tile", "best of all regions")
    batch_size = 16

    def __init__(self, tools: Toolkit) -> None:
        self.salience = Salience(tools.encoder, tools.profile)
        self.info = tools.encoder.info

    def observe(self, items: Sequence[Item]) -> Iterator[Observation]:
        tiles = [crop(item.picture, *corner, SIDE) for item in items for corner in CORNERS]
        embedded = self.salience.encoder.embed_images(tiles)
        for index, item in enumerate(items):
            own = range(index * len(CORNERS), (index + 1) * len(CORNERS))
            claims = {
                at: one for at, one in enumerate(item.parsed.claims) if one.kind in self.kinds
            }
            if not claims or not embedded.errors.keys().isdisjoint(own):
                continue
            texts = self.salience.embed([claim.concept for claim in claims.values()])
            z = self.salience.by_view(self.salience.standardize(embedded.views[own]), texts)
            regions = z[:, 1:] if z.shape[1] > 1 else z
            values = z[:, 0].max(axis=0), z[:, 0].mean(axis=0), regions.max(axis=(0, 1))
            for feature, row in zip(self.features, values, strict=True):
                for number, value in zip(claims, row.tolist(), strict=True):
                    yield Observation(index, number, feature, round(value, 3))
