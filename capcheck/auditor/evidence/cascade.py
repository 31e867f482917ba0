"""Dearer sources look only where they could change a decision."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice

import polars as pl

from capcheck.auditor.evidence.fusion import SAME_QUESTION, SEEN, Evidence
from capcheck.core.progress import track
from capcheck.core.types import Claim, Picture
from capcheck.detectors.judge import EVEN_ODDS
from capcheck.detectors.protocols import Item
from capcheck.detectors.source import Source

Pictures = Callable[[Sequence[str]], Sequence[Picture]]
"""From images' keys to the pictures."""


def open_claims(
    evidence: Evidence, claims: pl.DataFrame, kinds: Collection[str], settled_too: bool = False
) -> pl.DataFrame:
    """One claim for each question, the most worth asking first, and an image's together.

    A claim is open unless it is very likely true. That takes in the likely false ones, since a
    false finding is the worst mistake. An answer is worth most where the outcome is least sure,
    as it is where nothing has looked yet.
    """
    cuts = evidence.profile.cuts
    p = pl.col("p_false").fill_null(EVEN_ODDS)
    ranked = (
        claims.filter(pl.col("kind").is_in(list(kinds)), (p >= cuts.open) | settled_too)
        .with_columns(worth=p * (1 - p), settled=p < cuts.open)
        .sort("worth", "kind", "sample_id", descending=[True, False, False])
        .unique(SAME_QUESTION, keep="first", maintain_order=True)
    )
    image = pl.col("worth").mean().over("image_key", "settled").round(6)
    return ranked.sort("settled", -image, "image_key", -pl.col("worth"), "concept")


def look_again(
    evidence: Evidence, source: Source, pictures: Pictures, most_images: int | None = None
) -> None:
    """Show a source the images that have open claims. It then looks for all of their claims.

    `most_images` limits second looks, and never a claim's first.
    """
    kinds = set(source.kinds)
    if source.features:  # they mean nothing without a step
        kinds &= evidence.stepped_kinds(source.name)
    if not kinds:
        return
    claims = evidence.claims()
    wanted = open_claims(evidence, claims, kinds)
    keys = wanted["image_key"].unique(maintain_order=True).to_list()[:most_images]
    keys += wanted.filter(pl.col("p_false").is_null())["image_key"].to_list()
    evidence.add(source.name, observe(source, claims, keys, pictures))


def observe(
    source: Source, claims: pl.DataFrame, keys: Sequence[str], pictures: Pictures
) -> pl.DataFrame:
    """What a source sees of the claims on these images."""
    own = claims.filter(
        pl.col("image_key").is_in(pl.Series(keys, dtype=pl.String).implode()),
        pl.col("kind").is_in(list(source.kinds)),
    ).unique(SAME_QUESTION, keep="first", maintain_order=True)
    by_image = own.select("image_key", "concept", "kind", "subject", "value").rows_by_key(
        "image_key"
    )
    rows = []
    with track(f"Looking again with {source.name}", len(by_image)) as advance:
        shown = dict(zip(by_image, pictures(list(by_image)), strict=True))
        for batch in _batches(list(by_image), source.batch_size):
            items = [
                Item.about(shown[key], [Claim("", 0, 0, *fields) for fields in by_image[key]])
                for key in batch
            ]
            rows += [
                (batch[one.item], items[one.item].parsed.claims[one.claim].concept, *one[2:4])
                for one in source.observe(items)
                if one.claim is not None
            ]
            advance(len(batch))
    return pl.DataFrame(rows, schema=SEEN, orient="row")


def _batches(keys: Sequence[str], size: int | None) -> Iterator[list[str]]:
    stream = iter(keys)
    while batch := list(islice(stream, size)):
        yield batch
