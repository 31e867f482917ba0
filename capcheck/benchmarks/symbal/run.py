"""Running the planted benchmark, a set at a time. Finished sets are kept."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np

from capcheck.auditor.model_roles import Models, load_models
from capcheck.auditor.settings import Settings
from capcheck.benchmarks.labels import Labels
from capcheck.benchmarks.measures import audit_pairs, labelled_captions
from capcheck.benchmarks.saving import save_results
from capcheck.benchmarks.symbal.baselines import baselines
from capcheck.benchmarks.symbal.planting import Planter
from capcheck.benchmarks.symbal.radiology import ScanPlanter
from capcheck.benchmarks.symbal.scoring import SetResult, score_set, summary_tables
from capcheck.benchmarks.symbal.sets import Photo, PlantedSet, Pool
from capcheck.benchmarks.symbal.things import FalseObject
from capcheck.core.errors import CapcheckError
from capcheck.core.files import write_atomic
from capcheck.core.progress import say
from capcheck.core.text import digest
from capcheck.datasets import Dataset
from capcheck.datasets.images import picture_of
from capcheck.detectors.salience import Salience
from capcheck.models.cache import Cache
from capcheck.reports.tables import Table
from capcheck.stats.metrics import auroc

NOTES = (
    "These errors were planted by code. The figures cannot be compared with the Symbal paper's.",
    "Brackets hold 95% intervals over sets. The sets share their photos.",
)


@dataclass(frozen=True)
class Plan:
    sets: dict[str, int]
    """How many of each error."""
    clean_sets: int
    thorough_sets: int
    size: int
    split: str
    baselines: bool = True
    rotate: bool = True

    def __post_init__(self) -> None:
        known = [*Planter.kinds, *ScanPlanter.kinds]
        for name in self.sets.keys() - known:
            raise CapcheckError(f"--plant takes one of {', '.join(known)}, not {name!r}.")
        others = any(self.sets.get(name) for name in Planter.kinds) or self.thorough_sets
        if self.planter is ScanPlanter and others:
            raise CapcheckError(
                f"Scans take only --plant {', '.join(ScanPlanter.kinds)}. Give no other sets: "
                "--sets 0 --attribute-sets 0."
            )

    @property
    def planter(self) -> type[Planter]:
        return ScanPlanter if self.sets.keys() & ScanPlanter.kinds.keys() else Planter


def run_symbal(
    dataset: Dataset, labels: Labels, plan: Plan, settings: Settings, out: Path
) -> list[Table]:
    photos = choose_photos(dataset, labels, plan.size, settings.seed)
    if settings.detector == "reference" and min(len(photo.captions) for photo in photos) < 2:
        raise CapcheckError("--detector reference needs two or more captions for each image.")
    planter = plan.planter(Pool(photos, labels, plan.split), settings.seed, plan.rotate)
    sets = list(_sets(planter, plan))
    results = []
    with Cache() as cache:
        bench = _Bench(dataset, photos, labels, load_models(settings, cache), settings, plan)
        for number, made in enumerate(sets, 1):
            say(f"Set {number} of {len(sets)}: {made.name}")
            results.append(bench.resume(made, out / "sets"))
    tables = summary_tables(results)
    details = {"plan": vars(plan), "sets": [result.model_dump() for result in results]}
    save_results(out, "Planted errors", NOTES, tables, details, bench.models.infos())
    return tables


def choose_photos(dataset: Dataset, labels: Labels, size: int, seed: int) -> list[Photo]:
    photos = [
        Photo(
            image,
            tuple(caption for caption, _ in pairs),
            labels.of(image) or frozenset(),
            labels.boxes_of(image),
        )
        for image, pairs in labelled_captions(dataset, labels).items()
    ]
    return sorted(photos, key=lambda photo: digest(seed, *photo.captions))[:size]


def _sets(planter: Planter, plan: Plan) -> Iterator[PlantedSet]:
    for name, sets in plan.sets.items():
        yield from (planter.planted(name, number) for number in range(sets))
    yield from (planter.clean(number) for number in range(plan.clean_sets))
    yield from (planter.thorough(number) for number in range(plan.thorough_sets))


class _Bench:
    def __init__(
        self,
        dataset: Dataset,
        photos: list[Photo],
        labels: Labels,
        models: Models,
        settings: Settings,
        plan: Plan,
    ) -> None:
        self.baselines = plan.baselines
        self.photos, self.labels, self.models, self.settings = photos, labels, models, settings
        self.images = [dataset.read_image(photo.image) for photo in photos]
        self.pictures = [picture_of(image) for image in self.images]
        self.salience = Salience(models.encoder, models.profile)

    def resume(self, made: PlantedSet, folder: Path) -> SetResult:
        models = [(info.spec, info.revision, info.runtime) for info in self.models.infos().values()]
        set_up = json.dumps([version("capcheck"), models, self.settings.stored(), self.baselines])
        truth = [" ".join(sorted(photo.classes)) for photo in self.photos]
        key = digest(set_up, *made.captions, *truth, *(picture.key for picture in self.pictures))
        path = folder / f"{made.name}-{key[:12]}.json"
        try:
            return SetResult.model_validate_json(path.read_bytes())
        except (OSError, ValueError):
            result = self._run(made)
        write_atomic(path, result.model_dump_json(indent=1))
        return result

    def _run(self, made: PlantedSet) -> SetResult:
        references = (
            "\n".join(text for text in one.captions if text.strip() != one.caption(made.rotation))
            for one in self.photos
        )
        pairs = zip(self.images, made.captions, references, strict=True)
        audit = audit_pairs(pairs, self.models, self.settings, patterns_only=True)
        if made.plant is None or not isinstance(made.error, FalseObject):
            return score_set(made, audit, {}, self.photos, self.labels)
        guesses = {}
        if self.baselines:
            guesses = baselines(self.pictures, made.captions, self.salience, self.settings.seed)
        result = score_set(made, audit, guesses, self.photos, self.labels)
        result.trigger_auroc = self._visibility(made.plant.trigger)
        return result

    def _visibility(self, name: str) -> float:
        views = self.salience.standardize(self.models.encoder.embed_images(self.pictures).views)
        shown = self.salience.of(views, self.salience.embed([name]))[:, 0]
        labelled = np.array([name in photo.classes for photo in self.photos])
        return round(auroc(shown[labelled], shown[~labelled]), 3)
