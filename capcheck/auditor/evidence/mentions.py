"""The checked claims as the search for patterns sees them: each with its image and its unit."""

import numpy as np
import polars as pl

from capcheck.auditor.evidence.fusion import Evidence
from capcheck.auditor.images import Images
from capcheck.auditor.scan.scores import Scores
from capcheck.claims.kinds import columns
from capcheck.claims.kinds.counts import Count
from capcheck.detectors.salience import Salience
from capcheck.detectors.tiles import TileSource
from capcheck.profiles.fusion import FIRST

MERGED_CONCEPTS = 3000
_SIDED = r"\b(left|right|upper|middle|lower|bilateral)\b"  # encoders barely tell these apart
_COLUMNS = (
    "claim_id",
    "sample_id",
    "image_key",
    "concept",
    "kind",
    "subject",
    "value",
    "start",
    "p_false",
    "unseen",
)


def list_mentions(scores: Scores, images: Images, evidence: Evidence) -> pl.DataFrame:
    """Sorted by seed and content, so the first rows of any selection are a random sample of it.

    The probabilities are those of the first look, beside which the witnesses' errors were measured.
    Tiles reach only some of a large dataset's images. An exact number is `unseen` by the encoder,
    and so just in doubt.
    """
    places = images.table.select(
        "image_key", "position", unit=pl.Series(images.unit, dtype=pl.Int64)
    )
    samples = scores.samples.filter(pl.col("score").is_not_null()).select(
        "image_key", sample_id="id", caption_rank=pl.col("caption").rank("dense")
    )
    mentions = searchable(evidence).drop("image_key")
    mentions = mentions.join(samples.join(places, on="image_key"), on="sample_id")
    return (
        _merge_synonyms(mentions, images.salience)
        .with_columns(denied=columns.denies())
        .sort("unit", "position", "caption_rank", "start", "kind", "sample_id")
        .drop("caption_rank")
    )


def searchable(evidence: Evidence) -> pl.DataFrame:
    """The claims that can be in a pattern."""
    stepped, cut = list(evidence.stepped_kinds(FIRST)), evidence.profile.cuts.supported
    # The fit believes "a person" on little evidence, since captioners seldom invent one. That is
    # no reason to believe a captioner that does.
    faint = pl.col("fitted") & (pl.col("lowest") < evidence.calibration.doubt)
    least = pl.when(faint, pl.col("backdrop") == 0).then(cut).otherwise(0)
    mentions = (
        evidence.claims(without=[TileSource.name])
        .with_columns(unseen=pl.col("p_false").is_null())
        .filter(~pl.col("unseen") | (pl.col("kind") == Count.name))
        .with_columns(pl.col("p_false").fill_null(cut).clip(least))
        .select(*_COLUMNS, pl.col("fitted") | (pl.col("kind").is_in(stepped) & ~columns.is_thing()))
    )
    # "Red bus" says nothing about colour where there is no bus.
    missing = mentions.filter(
        pl.col("p_false") >= evidence.profile.cuts.unsupported, ~columns.denies()
    )
    missing = missing.select("sample_id", subject="concept")
    return mentions.join(missing, on=["sample_id", "subject"], how="anti")


def _merge_synonyms(mentions: pl.DataFrame, salience: Salience) -> pl.DataFrame:
    """Add `name`: the commonest spelling of each concept, so that "sofa" and "couch" add up."""
    things = columns.is_thing() & ~pl.col("concept").str.contains(_SIDED)
    counts = mentions.filter(things).group_by("concept").len()
    common = counts.sort("len", "concept", descending=[True, False])["concept"][:MERGED_CONCEPTS]
    names: dict[str, str] = {}
    if concepts := common.to_list():
        close = salience.synonyms(concepts, concepts)
        heads = np.ones(len(concepts), bool)
        for index, concept in enumerate(concepts):
            if len(earlier := np.flatnonzero(close[index, :index] & heads[:index])):
                names[concept], heads[index] = concepts[earlier[0]], False
    return mentions.with_columns(name=pl.col("concept").replace(names))
