"""Measuring how the detector, the judge and the finder err together, for confirming patterns."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from capcheck.auditor.evidence.cascade import observe
from capcheck.auditor.evidence.fusion import SAME_QUESTION, Evidence, against
from capcheck.auditor.model_roles import Models
from capcheck.auditor.scan.local_engine import scan
from capcheck.auditor.settings import Settings
from capcheck.benchmarks.claims.rows import Row, absent_class, list_mentions
from capcheck.benchmarks.labels import Labels
from capcheck.benchmarks.symbal.wordings import ADDED, state
from capcheck.claims.kinds.objects import Object
from capcheck.core.errors import CapcheckError
from capcheck.core.progress import say
from capcheck.core.text import digest
from capcheck.core.types import Picture
from capcheck.datasets import open_dataset
from capcheck.datasets.images import picture_of
from capcheck.detectors.adapters import JudgeSource
from capcheck.detectors.finder import FEATURES, Finder
from capcheck.detectors.judge import EVEN_ODDS
from capcheck.profiles.errors import (
    ANSWERS,
    CALIBRATED_ANSWERS,
    DOUBTS,
    ErrorRates,
    Hidden,
    measure_errors,
)
from capcheck.profiles.fitting import fit_step_at
from capcheck.profiles.fusion import logit, sigmoid
from capcheck.profiles.profile import Profile, default_profile
from capcheck.runs.record import Calibration

# This share of the judged photos' thorough captions also name an absent thing.
WITH_ABSENT = 0.6
# A scene is the photos of one class. It needs so many, and its rates are shrunk by a third of that.
SCENE_PHOTOS = 30


def with_measured_errors(
    datasets: Mapping[str, Sequence[Row]],
    labels: Labels,
    models: Models,
    settings: Settings,
    finder_only: bool = False,
) -> Profile:
    """True claims are those of captions that name every labelled thing, however small.

    False ones are the captioners' own, and absent things. The judge sees the captioners' photos.
    """
    profile, judge = models.profile, models.judge
    written = [row for rows in datasets.values() for row in rows if not row.reference]
    if judge is None or judge.info.spec != profile.judge.spec or not written:
        return profile
    say("Measuring the judge's errors")
    judged = {row.photo for row in written}
    photos = {row.photo: replace(row, caption="") for row in written}
    photos |= {row.photo: row for rows in datasets.values() for row in rows if row.reference}
    thorough = [_thorough(row, labels, row.photo in judged) for row in photos.values()]
    own, theirs = (_observed(rows, labels, models, settings) for rows in (thorough, written))
    claims = pl.concat(
        [own.filter(pl.col("photo").is_in(judged) | ~pl.col("false")), theirs.filter("false")]
    )
    pictures = {one.key: one for one in (picture_of(photos[name].image) for name in judged)}
    claims, doubted = _answered(claims, pictures, models), _doubted(own, thorough)

    def measured(answered: pl.DataFrame, levels: tuple[float, ...]) -> ErrorRates | None:
        if (rates := measure_errors(answered.with_columns(concept="name"), levels)) is None:
            return None
        hidden = _hidden(answered.filter(~pl.col("false")), thorough, models) or rates.hidden
        return rates.model_copy(update={"hidden": hidden.model_copy(update={"doubted": doubted})})

    if not finder_only and (rates := measured(claims, ANSWERS)):
        errors = {"errors": profile.errors(judge.info) | {Object.name: rates}}
        profile = profile.model_copy(update={"judge": profile.judge.model_copy(update=errors)})
    finder = profile.finder or default_profile().finder
    assert finder is not None
    say("Fitting the finder")
    try:
        claims = _with_finder(claims, pictures, Finder(finder.spec, profile, models.encoder.cache))
    except CapcheckError as error:
        if finder_only:
            raise
        say(f"The finder's numbers stay as they were. {error}")
        return profile
    step = fit_step_at(claims, [against(judge.name), *FEATURES], prior=0)
    both = step and measured(
        claims.with_columns(answer=sigmoid(-step.log_odds)), CALIBRATED_ANSWERS
    )
    if both is None:
        return profile
    finder = finder.model_copy(update={"step": step, "errors": both})
    return profile.model_copy(update={"finder": finder})


def _thorough(row: Row, labels: Labels, with_absent: bool) -> Row:
    rng = random.Random(digest("absent", row.photo))
    names = []
    if with_absent and rng.random() < WITH_ABSENT:
        names = absent_class(replace(row, caption=""), labels, rng, likely=rng.random() < 0.5)
    names += sorted(row.classes - {name for name, _ in labels.mentions(row.caption)})
    caption = row.caption.strip()
    for name in rng.sample(names, len(names)):
        caption = state(caption, name, rng.choice(ADDED))
    return replace(row, caption=caption)


def _observed(
    rows: Sequence[Row], labels: Labels, models: Models, settings: Settings
) -> pl.DataFrame:
    """The mentions that the labels decide, with the probability from the detector's first look."""
    rows = [row for row in rows if row.caption]
    with open_dataset((row.image, row.caption) for row in rows) as dataset:
        scores = scan(dataset, models.scanner(settings))
    fitted = Calibration(caption=0, claim=0, doubt=0, source="detector", fitted=True)
    claims = Evidence(scores, models.profile, fitted).claims()
    return claims.join(list_mentions(rows, labels, scores.claims), on="claim_id").select(
        *SAME_QUESTION,
        *("kind", "subject", "value", "name", "p_false"),
        photo=pl.col("row").replace_strict(dict(enumerate(row.photo for row in rows))),
        false=~pl.col("true"),
    )


def _with_finder(
    claims: pl.DataFrame, pictures: Mapping[str, Picture], finder: Finder
) -> pl.DataFrame:
    asked = claims.drop_nulls("answer").select(SAME_QUESTION).unique().sort(SAME_QUESTION)
    seen = finder.look([pictures[key] for key in asked["image_key"]], asked["concept"].to_list())
    claims = claims.with_columns((-logit(pl.col("answer"))).alias(against(JudgeSource.name)))
    return claims.join(asked.hstack(seen), on=SAME_QUESTION, how="left", maintain_order="left")


def _answered(
    claims: pl.DataFrame, pictures: Mapping[str, Picture], models: Models
) -> pl.DataFrame:
    assert models.judge is not None
    seen = observe(models.judge, claims, sorted(pictures), lambda keys: [pictures[k] for k in keys])
    answer = sigmoid(logit(pl.col("value")) + models.judge.trust.offset)
    return claims.join(seen.select(*SAME_QUESTION, answer=answer), on=SAME_QUESTION, how="left")


def _hidden(true: pl.DataFrame, rows: Sequence[Row], models: Models) -> Hidden | None:
    """A claim that the judge was not asked about counts by its band's share of noes."""
    no, p = (pl.col("answer") < EVEN_ODDS).cast(pl.Float64), pl.col("p_false")
    band = pl.sum_horizontal(p >= cut for cut in DOUBTS)
    true = true.with_columns(unseen=(no.fill_null(no.mean().over(band)) * (band > 0)).fill_null(0))
    unseen = np.zeros((len(rows), len(names := true["name"].unique().sort().to_list())))
    places = {row.photo: at for at, row in enumerate(rows)}
    for photo, name, value in true.select("photo", "name", "unseen").iter_rows():
        unseen[places[photo], names.index(name)] = value
    photos_of = defaultdict(list)
    for at, row in enumerate(rows):
        for name in row.classes:
            photos_of[name].append(at)
    scenes = {name: own for name, own in sorted(photos_of.items()) if len(own) >= SCENE_PHOTOS}
    rates = [
        unseen[own].sum(axis=0) / (len(own) + SCENE_PHOTOS / 3) * (np.array(names) != name)
        for name, own in scenes.items()
    ]
    if not np.any(rates):
        return None
    vectors = models.encoder.embed_images([picture_of(row.image) for row in rows]).whole
    broad, *narrow = (
        (vectors[own].mean(axis=0) ** 2).sum() for own in (list(places.values()), *scenes.values())
    )
    believed = true.group_by("name").agg((band == 0).sum()).sort("name").to_series(1).to_numpy()
    anywhere, per_believed = _geometric_fit(unseen.sum(axis=0), len(rows), believed)
    return Hidden(
        anywhere=max(round(anywhere, 4), 1e-4),
        per_believed=round(per_believed, 4),
        with_trigger=round(np.max(rates, axis=0).mean(), 4),
        likeness=(round(float(broad), 3), round(float(np.median(narrow)), 3)),
    )


def _doubted(claims: pl.DataFrame, rows: Sequence[Row]) -> float | None:
    """How many true things are in doubt for each photo that people captioned."""
    photos = [row.photo for row in rows if row.reference]
    own = claims.filter(pl.col("photo").is_in(photos), ~pl.col("false"))
    doubted = own.filter(pl.col("p_false") >= DOUBTS[0]).n_unique(["photo", "name"])
    return round(doubted / len(photos), 3) if doubted else None


def _geometric_fit(unseen: np.ndarray, photos: int, believed: np.ndarray) -> list[float]:
    """What each photo, and each believed claim, adds to the mean of a thing's unseen claims."""
    from scipy.optimize import minimize

    def loss(logs: np.ndarray) -> float:
        means = np.exp(logs[0]) * photos + np.exp(logs[1]) * believed
        return float((np.log1p(means) + unseen * np.log1p(1 / means)).sum())

    return np.exp(minimize(loss, [-5, -3], bounds=[(-12, 0)] * 2).x).tolist()
