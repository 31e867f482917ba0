"""Observing labelled captions once, and fitting profiles to any part of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from capcheck.auditor.evidence.cascade import observe
from capcheck.auditor.evidence.fusion import WORDING, Evidence, against
from capcheck.auditor.model_roles import Models
from capcheck.auditor.scan.local_engine import scan
from capcheck.auditor.settings import Settings
from capcheck.benchmarks.claims.rows import Row, list_mentions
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
from capcheck.profiles.fusion import Fusion, Photos
from capcheck.profiles.profile import Profile
from capcheck.runs.record import Calibration

MEAN_PHOTOS = 400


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
        )
        return self.profile.model_copy(update={"fusion": fusion})


def observe_all(
    datasets: Mapping[str, Sequence[Row]],
    labels: Labels,
    models: Models,
    settings: Settings,
    looked_at: int,
) -> Observed:
    """The dearer sources see `looked_at` photos of each captioner that has only one caption each.

    An image with several captions has them from people, and they are taken to be true throughout.
    """
    if not (models.detector.features and models.detector.thresholds):
        raise CapcheckError("Only the profile's own encoder can be fitted, as --detector encoder.")
    photos = _mean_photos([row for rows in datasets.values() for row in rows], models)
    blank = Fusion(photos=photos, steps={}, misfit=0, mentions=0)
    models = models.under(models.profile.model_copy(update={"fusion": blank}), settings)
    tables = []
    for name, rows in datasets.items():
        say(f"Observing {name}")
        if any(row.reference for row in rows):
            for text, own in ((name, rows), (f"{name}, joined", _joined(rows[:looked_at]))):
                table = _observe(own, labels, models, settings, 0)
                true = pl.col("false").fill_null(pl.when("first").then(False))
                tables.append(
                    table.with_columns(
                        true, captioner=pl.lit(name), sample_id=f"{text} " + pl.col("sample_id")
                    )
                )
        else:
            table = _observe(rows, labels, models, settings, looked_at)
            tables.append(
                table.with_columns(
                    captioner=pl.lit(name), sample_id=f"{name} " + pl.col("sample_id")
                )
            )
    features = {
        source.name: list(source.features) for source in (models.detector, *models.second_looks)
    }
    features[models.detector.name] += WORDING
    if models.judge and models.judge.trust.fitted:
        features[models.judge.name] = [against(models.judge.name)]
    return Observed(models.profile, pl.concat(tables, how="diagonal"), features)


def _joined(rows: Sequence[Row]) -> list[Row]:
    """All of an image's captions as one, which shows that a long caption can be wholly true."""

    def join(row: Row) -> str:
        captions = [row.caption, *(row.reference or "").splitlines()]
        return " ".join(f"{text.strip().rstrip('.')}." for text in captions if text.strip())

    return [replace(row, caption=join(row)) for row in rows]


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
    rows: Sequence[Row], labels: Labels, models: Models, settings: Settings, looked_at: int
) -> pl.DataFrame:
    with open_dataset((row.image, row.caption) for row in rows) as dataset:
        scores = scan(dataset, models.scanner(settings))
    unused = Calibration(caption=0, claim=0, doubt=0, source="detector")
    evidence = Evidence(scores, models.profile, unused)
    mentions = list_mentions(rows, labels, scores.claims).select("claim_id", false=~pl.col("true"))
    pictures = {picture.key: picture for picture in (picture_of(row.image) for row in rows)}
    keys, claims = sorted(pictures)[:looked_at], evidence.features()

    def by_key(wanted: Sequence[str]) -> list[Picture]:
        return [pictures[key] for key in wanted]

    for source in models.second_looks:
        evidence.add(source.name, observe(source, claims, keys, by_key))
    if (judge := models.judge) and judge.trust.fitted:
        labelled = claims.join(mentions, on="claim_id", how="semi")
        evidence.add(judge.name, observe(judge, labelled, keys, by_key), judge.trust)
    photos = {str(index): row.photo for index, row in enumerate(rows)}
    return (
        evidence.features()
        .filter(columns.is_thing())
        .join(mentions, on="claim_id", how="left", maintain_order="left")
        .with_columns(photo=pl.col("sample_id").replace_strict(photos))
    )
