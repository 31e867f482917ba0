"""Fitting how a trigger's name is chosen, and measuring that. It needs no judge and no new text.

An error is planted as a list of the images that claim a thing, and only the search for its trigger
runs. So hundreds of sets take about as long as one audit's scan.
"""

import random
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import polars as pl

from capcheck.auditor.evidence.fusion import Evidence
from capcheck.auditor.evidence.mentions import list_mentions
from capcheck.auditor.images import Images
from capcheck.auditor.model_roles import Models, load_models
from capcheck.auditor.patterns.groups import Group
from capcheck.auditor.patterns.triggers import Contrast, TriggerSearch
from capcheck.auditor.scan import vectors
from capcheck.auditor.scan.local_engine import scan
from capcheck.auditor.settings import Settings
from capcheck.benchmarks.labels import Labels
from capcheck.benchmarks.measures import share
from capcheck.benchmarks.saving import save_results
from capcheck.benchmarks.symbal.planting import ATTEMPTS, MIN_PLANTED, NOISE, STRENGTHS
from capcheck.benchmarks.symbal.run import NOTES, choose_photos
from capcheck.benchmarks.symbal.sets import TRIGGER_SHARE, Photo, in_split
from capcheck.benchmarks.symbal.things import COMPANIONS
from capcheck.claims.kinds.objects import Object
from capcheck.core.errors import CapcheckError
from capcheck.core.progress import track
from capcheck.core.text import digest
from capcheck.datasets import Dataset, open_dataset
from capcheck.datasets.images import picture_of
from capcheck.detectors.salience import Salience
from capcheck.models.cache import Cache
from capcheck.profiles.profile import Merit, write_profile
from capcheck.reports.tables import Table
from capcheck.runs.record import Calibration
from capcheck.stats.association import fit_choice

# Labelled classes are all objects. A fit to those alone would learn never to name a kitchen.
CLASSES, WORDS = "Labelled classes", "Other words of the captions"
# In this share of the fit's sets, the false captions also name another thing that is not there, as
# a fork comes with an invented knife. Otherwise the fit would trust any word that they name.
IN_COMPANY = 0.15
# As quantiles of all the terms.
USUAL_SPREADS = (0.01, 0.99)


@dataclass(frozen=True)
class _Set:
    contrast: Contrast
    right: np.ndarray
    """Which of the search's terms name its trigger."""


def run_naming(
    dataset: Dataset, labels: Labels, size: int, sets: int, settings: Settings, out: Path
) -> list[Table]:
    """Fit on a third of the triggers, and measure on the rest. Writes the fitted profile."""
    photos = choose_photos(dataset, labels, size, settings.seed)
    with Cache() as cache:
        models = load_models(settings, cache)
        planter = _Planter(dataset, photos, labels, models, settings)
        search, rows = planter.search, []
        spreads = np.quantile(search.shown.std(axis=0), USUAL_SPREADS).tolist()
        found = {"spreads": tuple(round(one, 2) for one in spreads)}
        search.scale = search.scale.model_copy(update=found)
        tuning = [one for kind in planter.triggers for one in planter.sets(kind, "tune", sets)]
        if not (merits := _fit(tuning, search)):
            raise CapcheckError(
                f"No class or word is on enough images to plant {MIN_PLANTED} false captions. "
                "Give about 2,000 labelled images."
            )
        search.scale = search.scale.model_copy(update={"merits": merits})
        for kind in planter.triggers:
            with track(kind, sets) as advance:
                marks = []
                for one in planter.sets(kind, "test", sets):
                    marks.append(_marks(one, search))
                    advance(1)
            rows += [[kind, *map(share, zip(*marks, strict=True))]] if marks else []
    fitted = models.profile.triggers.model_copy(update={"merits": merits, **found})
    write_profile(out / "profile.json", models.profile.model_copy(update={"triggers": fitted}))
    columns = ["Triggers", "Any found", "Named first", "First or tied", "Among three names"]
    tables = [Table("Naming a planted trigger", columns, rows, "None of these was in the fit.")]
    save_results(out, "Triggers", NOTES, tables, {"merits": merits}, models.infos())
    return tables


def _fit(sets: list[_Set], search: TriggerSearch) -> dict[Merit, float]:
    cases, rng = [], np.random.default_rng(0)
    for one in sets:
        listed = search.shortlist(one.contrast)
        if (right := one.right[listed]).any():
            shown, named = search.columns(one.contrast, listed)
            if not right.all() and rng.random() < IN_COMPANY:
                invented = one.contrast.claimed & (rng.random(len(named)) < rng.choice(STRENGTHS))
                named[invented, rng.choice(np.flatnonzero(~right))] = True
            measures = one.contrast.measure(shown, named, search.scale)
            cases.append((np.stack(list(measures.values()), axis=1), right))
    if not cases:
        return {}
    shortest = min(len(right) for _, right in cases)
    cases = [(own[:shortest], right[:shortest]) for own, right in cases if right[:shortest].any()]
    weights = fit_choice(*map(np.array, zip(*cases, strict=True)))
    return dict(zip(measures, weights.round(2).tolist(), strict=True))


def _marks(one: _Set, search: TriggerSearch) -> list[bool]:
    if (found := search.find(one.contrast)) is None:
        return [False] * 4
    right = [bool(one.right[search.terms.index(name.term)]) for name in found.names]
    return [True, right[0], any(right[: 1 + len(found.tied)]), any(right)]


class _Planter:
    def __init__(
        self,
        dataset: Dataset,
        photos: list[Photo],
        labels: Labels,
        models: Models,
        settings: Settings,
    ) -> None:
        blobs = [dataset.read_image(photo.image) for photo in photos]
        pictures, salience = list(map(picture_of, blobs)), Salience(models.encoder, models.profile)
        with open_dataset(zip(blobs, (photo.caption(0) for photo in photos), strict=True)) as own:
            scores = scan(own, models.scanner(settings))
            views = models.encoder.embed_images(pictures).views
            records = vectors.joined([vectors.whole([one.key for one in pictures], views)])
            images = Images(scores.samples, records, salience, own.read_image, settings.seed)
        images.find_scale()
        fitted = Calibration(caption=0, claim=0, doubt=0, source="detector", fitted=True)
        mentions = list_mentions(scores, images, Evidence(scores, models.profile, fitted))
        self.search = search = TriggerSearch(images, mentions, [], images.units)
        photos = [photos[int(row)] for row in images.table["sample_id"][images.units]]
        names = sorted({name for photo in photos for name in photo.classes})
        self._seed, self._classes = settings.seed, _having(names, [one.classes for one in photos])
        self._shown = dict(zip(names, images.show(images.units, names).T, strict=True))
        words = [word for word in search.nouns if labels.class_of(word) is None]
        said = [_words_in(photo, words) for photo in photos]
        self.triggers = {CLASSES: self._classes, WORDS: _having(words, said)}
        classes = np.array([labels.class_of(term) for term in search.terms])
        self._right = {name: classes == name for name in names}
        self._right |= {word: images.salience.synonyms([word], search.terms)[0] for word in words}

    def sets(self, kind: str, split: str, count: int) -> Iterator[_Set]:
        low, high = (part * len(self.search.units) for part in TRIGGER_SHARE)
        own = self.triggers[kind]
        triggers = [one for one in own if in_split(one, split) and low <= own[one].sum() <= high]
        rng = random.Random(digest(self._seed, kind, split))
        for strength in islice(cycle(STRENGTHS), count if triggers else 0):
            drawn = (rng.choice(triggers) for _ in range(ATTEMPTS))
            made = (self._plant(name, own[name], strength, rng) for name in drawn)
            yield from islice(filter(None, made), 1)

    def _plant(
        self, trigger: str, has: np.ndarray, strength: float, rng: random.Random
    ) -> _Set | None:
        claims = [name for name in self._classes if name != trigger]
        if rng.random() < 0.5:
            claims = sorted(claims, key=lambda name: -self._classes[name][has].sum())[:COMPANIONS]
        lacking = ~self._classes[claim := rng.choice(claims)]
        eligible = np.flatnonzero(has & lacking).tolist()
        if (count := round(strength * len(eligible))) < MIN_PLANTED:
            return None
        claimed = lacking & (np.random.default_rng(rng.getrandbits(32)).random(len(has)) < NOISE)
        claimed[rng.sample(eligible, count)] = True
        group, units = Group(claim, Object(), None, None, pl.DataFrame()), self.search.units
        weights = self.search.open_to_error(group, units, self._shown[claim])
        return _Set(Contrast(group, units, claimed, weights, weights > 0.5), self._right[trigger])


def _words_in(photo: Photo, words: list[str]) -> frozenset[str]:
    """A photo is taken to show whatever any of its captions names."""
    text = " ".join(photo.captions).lower()
    return frozenset(
        one for one in words if one in text and re.search(rf"\b{re.escape(one)}(e?s)?\b", text)
    )


def _having(names: list[str], photos: list[frozenset[str]]) -> Mapping[str, np.ndarray]:
    return {name: np.array([name in own for own in photos]) for name in names}
