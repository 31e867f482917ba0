"""Observing labelled captions once, and fitting profiles to any part of them."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from capcheck.auditor.evidence.cascade import observe
from capcheck.auditor.evidence.fusion import WORDING, Evidence, against
from capcheck.auditor.model_roles import Models
from capcheck.auditor.scan.local_engine import scan
from capcheck.auditor.settings import Settings
from capcheck.benchmarks.claims.rows import Row, joined, list_mentions, with_swapped_thing
from capcheck.benchmarks.labels import Labels
from capcheck.claims.kinds import columns
from capcheck.core.errors import CapcheckError
from capcheck.core.progress import say
from capcheck.core.text import digest
from capcheck.core.types import Picture
from capcheck.datasets import open_dataset
from capcheck.datasets.images import picture_of
from capcheck.detectors.salience import Salience
from capcheck.profiles import fitting
from capcheck.profiles.fusion import TIMES, Fusion, Photos
from capcheck.profiles.profile import Profile
from capcheck.runs.record import Calibration

MEAN_PHOTOS = 400
JOINED_ONE_IN, SWAPPED_ONE_IN = 5, 16
# What a feature means can depend on another.
PRODUCTS = [
    TIMES.join(pair)
    for pair in [
        ("best region", "lateness"),
        ("best region", "animate"),
        ("lateness", "lateness"),
        ("lateness", "animate"),
        ("lateness", "repeats"),
    ]
]


@dataclass(frozen=True)
class Observed:
    profile: Profile
    """With the photos' means that the features were measured against."""
    claims: pl.DataFrame
    """Every thing that a caption names: its features, `captioner`, `photo` and maybe `false`."""
    features: dict[str, list[str]]

    def fit(self, part: pl.Expr | None = None) -> Profile:
        assert self.profile.fusion is not None
        claims = self.claims if part is None else self.claims.filter(part)
        fusion = Fusion(
            photos=self.profile.fusion.photos,
            steps=fitting.fit_steps(claims, self.features),
            misfit=fitting.misfit(claims, self.features) or self.profile.unfitted.misfit,
            mentions=claims["false"].count(),
            kinds=self.profile.fusion.kinds,
        )
        return self.profile.model_copy(update={"fusion": fusion})


def observe_all(
    datasets: Mapping[str, Sequence[Row]],
    labels: Labels,
    models: Models,
    settings: Settings,
    judged: int,
) -> Observed:
    """Tiles see all of a captioner's photos, and the judge sees `judged` of them."""
    if not (models.detector.features and models.detector.thresholds):
        raise CapcheckError("Only the profile's own encoder can be fitted, as --detector encoder.")
    photos = _mean_photos([row for rows in datasets.values() for row in rows], models)
    kinds = models.profile.fusion.kinds if models.profile.fusion else {}
    blank = Fusion(photos=photos, steps={}, misfit=1, mentions=0, kinds=kinds)
    models = models.under(models.profile.model_copy(update={"fusion": blank}), settings)
    tables: list[pl.DataFrame] = []
    for name, rows in datasets.items():
        say(f"Observing {name}")
        if any(row.reference for row in rows):
            parts = _observe_people(rows, labels, replace(models, second_looks=[]), settings)
        else:
            parts = [_observe(rows, labels, models, settings, judged)]
        for number, part in enumerate(parts):
            own = f"{len(tables)} " + pl.col("sample_id")
            tables.append(
                part.with_columns(
                    pl.lit(not number).alias("as written"), captioner=pl.lit(name), sample_id=own
                )
            )
    features = {
        source.name: list(source.features) for source in (models.detector, *models.second_looks)
    }
    features[models.detector.name] += [*WORDING, *PRODUCTS]
    if models.judge and models.judge.trust.fitted:
        features[models.judge.name] = [against(models.judge.name)]
    return Observed(models.profile, pl.concat(tables, how="diagonal"), features)


def _observe_people(
    rows: Sequence[Row], labels: Labels, models: Models, settings: Settings
) -> list[pl.DataFrame]:
    """Captions by people, several to an image. They also teach what captioners' captions cannot.

    Joined, they show that a long caption can be wholly true, whatever it names. With a thing
    swapped, they show that a short one can be false.
    """
    rng = random.Random(settings.seed)
    long = [joined(row) for row in rows[: len(rows) // JOINED_ONE_IN]]
    wrong = [with_swapped_thing(row, labels, rng) for row in rows[::-SWAPPED_ONE_IN]]
    plain, true, swapped = (
        _observe(own, labels, models, settings, 0) for own in (rows, long, wrong)
    )
    return [
        plain,
        true.with_columns(pl.col("false").fill_null(pl.when("first").then(False))),
        swapped,
    ]


def _mean_photos(rows: Sequence[Row], models: Models) -> Photos:
    images = {row.photo: row.image for row in rows}
    pictures = [picture_of(images[name]) for name in sorted(images, key=digest)[:MEAN_PHOTOS]]
    views = models.encoder.embed_images(pictures).views
    scaled = Salience(models.encoder, models.profile).standardize(views).astype(float)
    if scaled.shape[1] == 1:
        raise CapcheckError("This encoder has no regions, so it cannot be fitted.")
    whole, region = scaled[:, 0].mean(axis=0), scaled[:, 1:].mean(axis=(0, 1))
    return Photos(whole=np.round(whole, 3).tolist(), region=np.round(region, 3).tolist())


def _observe(
    rows: Sequence[Row], labels: Labels, models: Models, settings: Settings, judged: int
) -> pl.DataFrame:
    with open_dataset((row.image, row.caption) for row in rows) as dataset:
        scores = scan(dataset, models.scanner(settings))
    unused = Calibration(caption=0, claim=0, doubt=0, source="detector")
    evidence = Evidence(scores, models.profile, unused)
    mentions = list_mentions(rows, labels, scores.claims).select("claim_id", false=~pl.col("true"))
    pictures = {picture.key: picture for picture in (picture_of(row.image) for row in rows)}
    keys, claims = sorted(pictures), evidence.features().filter(columns.is_thing())

    def by_key(wanted: Sequence[str]) -> list[Picture]:
        return [pictures[key] for key in wanted]

    for source in models.second_looks:
        evidence.add(source.name, observe(source, claims, keys, by_key))
    if (judge := models.judge) and judge.trust.fitted:
        evidence.add(judge.name, observe(judge, claims, keys[:judged], by_key), judge.trust)
    photos = {str(index): row.photo for index, row in enumerate(rows)}
    return (
        evidence.features()
        .filter(columns.is_thing())
        .join(mentions, on="claim_id", how="left", maintain_order="left")
        .with_columns(photo=pl.col("sample_id").replace_strict(photos))
    )
