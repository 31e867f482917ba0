"""Planting a wrong modality, a wrong plane or an invented organ in the captions of one region."""

import random
import re
from collections.abc import Iterable, Mapping
from typing import ClassVar

from capcheck.benchmarks.symbal.planting import Planter
from capcheck.benchmarks.symbal.sets import Error, Photo, Plant, PlantedSet, Pool
from capcheck.benchmarks.symbal.wordings import join, with_sentence
from capcheck.core.findings import Pattern
from capcheck.core.text import digest

# For each region, the words that count as naming it.
REGIONS = {
    "head": "head brain skull cerebral cerebellum brainstem ventricle frontal temporal parietal "
    "occipital orbit eye ear face mandible meninges falx thalamus ganglia matter sella sinus",
    "thorax": "thorax chest lung hemithorax heart mediastinum pleura pleural bronchus trachea "
    "pulmonary rib",
    "abdomen": "abdomen liver spleen pancreas stomach bowel colon gallbladder mesentery kidney "
    "adrenal",
    "pelvis": "pelvis urinary bladder uterus ovary prostate rectum kidney ureter",
    "spine": "spine spinal vertebra disc thecal bone knee meniscus tibia femur shoulder",
}
LABELS = {"chest": "thorax", "reproductive and urinary system": "pelvis", "mri": "mr"}
LABELS |= {"spine and muscles": "spine"}
# For each organ, the regions whose slices cannot show it. A chest CT may well show the liver.
ORGANS = {
    **dict.fromkeys(("brain", "cerebellum"), ("thorax", "abdomen", "pelvis")),
    **dict.fromkeys(("lung", "heart", "liver", "spleen", "pancreas", "kidney"), ("head",)),
    **dict.fromkeys(("colon", "bladder", "uterus"), ("head", "thorax")),
}
# A captioner invents what it often writes, so an organ must be in this share of the captions.
COMMON = 0.01
TRUTHS = 0.1
"""The share of captions that are given a true statement in the false ones' words."""

_SEQUENCE = r"(?:t[12]|flair|stir|dwi|diffusion|proton density)(?:[- ]?weighted)?"
_MR = r"(?:mri?|magnetic resonance(?: imaging)?)"


class _RegionError(Error):
    """The plant's trigger is the region."""

    needs = "about 700 CT and MR slices, each labelled with its modality, plane and region"

    def claims(self, region: str) -> list[str]:
        raise NotImplementedError

    def draw(self, number: int, strength: float, rng: random.Random) -> Plant | None:
        region = rng.choice(list(REGIONS))
        claims = self.claims(region)
        return Plant(self.name, region, rng.choice(claims), strength) if claims else None

    def is_claim(self, pattern: Pattern, plant: Plant) -> bool:
        return pattern.kind != "absence" and pattern.claim == plant.claim

    def has_trigger(self, pattern: Pattern, plant: Plant) -> bool:
        return not set(REGIONS[plant.trigger].split()).isdisjoint((pattern.trigger or "").split())


class _Technique(_RegionError):
    """The true word gives way to the false one. Side by side, two rivals would claim nothing."""

    values: ClassVar[Mapping[str, tuple[str, str]]]
    """By label: the word to write, and the claim that it makes."""
    words: re.Pattern[str]
    """What is replaced."""
    leftovers: re.Pattern[str]
    """What would still give the truth away."""
    wordings: tuple[str, ...] = ()
    """For a caption that has no such word."""

    def claims(self, region: str) -> list[str]:
        return list(self.values)

    def falsify(self, caption: str, photo: Photo, plant: Plant, rng: random.Random) -> str | None:
        if plant.claim in photo.classes or photo.classes.isdisjoint(self.values):
            return None
        return self._say(caption, plant.claim, rng)

    def with_truth(self, caption: str, photo: Photo, rng: random.Random) -> str:
        true = sorted(photo.classes & self.values.keys())
        if not true or self.words.search(caption):
            return caption
        return self._say(caption, true[0], rng) or caption

    def is_claim(self, pattern: Pattern, plant: Plant) -> bool:
        return pattern.claim == self.values[plant.claim][1]

    def _say(self, caption: str, label: str, rng: random.Random) -> str | None:
        word = self.values[label][0]
        if self.leftovers.search(self.words.sub("", caption)):
            return None
        if not (found := list(self.words.finditer(caption))):
            before, after = rng.choice(self.wordings).split("{}")
            return with_sentence(caption, join(before, word + after))
        for match in reversed(found):
            own = word if match[0].islower() else word[0].upper() + word[1:]
            caption = join(caption[: match.start()], own + caption[match.end() :])
        return caption


class Modality(_Technique):
    name = "modality"
    values: ClassVar = {"ct": ("CT", "CT scan"), "mr": ("MRI", "MRI scan")}
    words = re.compile(
        rf"(?i)\b(?:{_SEQUENCE} {_MR}|{_MR}|{_SEQUENCE}(?= images?\b)|ct|computed tomography)\b"
    )
    leftovers = re.compile(rf"(?i)\b(?:{_SEQUENCE}|t[12]wi?|adc|mr[av]|cta|(?:ce|ne|nch?|hr)ct)\b")
    wordings = ("The image is from the {} study.", "One {} slice is shown.", "{} of the patient.")


class Plane(_Technique):
    name = "plane"
    values: ClassVar = {one: (one, f"{one} plane") for one in ("axial", "coronal", "sagittal")}
    words = re.compile(r"(?i)(?<!-)\b(?:axial|coronal|sagittal)\b(?! sinus)")
    leftovers = re.compile(r"(?i)\b(?:transverse|transaxial|ax|cor|sag|\w*sag+it+al)\b")
    wordings = ("This is a {} image.", "A {} section is shown.", "Seen in the {} plane.")


class Organ(_RegionError):
    name = "organ"
    wordings = ("The {} is also seen.", "Part of the {} is visible.", "Note also the {}.")

    def claims(self, region: str) -> list[str]:
        captions = [photo.captions[0].lower() for photo in self.pool.photos]
        return [
            organ
            for organ, regions in ORGANS.items()
            if region in regions and sum(organ in one for one in captions) >= COMMON * len(captions)
        ]

    def falsify(self, caption: str, photo: Photo, plant: Plant, rng: random.Random) -> str | None:
        if plant.claim in caption.lower() or photo.classes.isdisjoint(ORGANS[plant.claim]):
            return None
        return with_sentence(caption, rng.choice(self.wordings).format(plant.claim))


class ScanPlanter(Planter):
    """A slice has one caption, so sets differ by which of them get a true statement."""

    kinds: ClassVar = {error.name: error for error in (Modality, Plane, Organ)}

    def __init__(self, pool: Pool, seed: int, rotate: bool = True) -> None:
        photos = [
            Photo(one.image, one.captions, frozenset(LABELS.get(n, n) for n in one.classes))
            for one in pool.photos
        ]
        super().__init__(Pool(photos, pool.labels, pool.split), seed, rotate)
        self._set = ""

    def clean(self, number: int) -> PlantedSet:
        self._set = f"clean {number}"
        return super().clean(number)

    def planted(self, name: str, number: int) -> PlantedSet:
        self._set = f"{name} {number}"
        return super().planted(name, number)

    def _with_decoys(
        self, caption: str, photo: Photo, trigger: str | None, errors: Iterable[Error]
    ) -> str:
        rng = random.Random(digest(self.seed, self._set, photo.image.rpartition("/")[2]))
        for error in errors:
            if rng.random() < TRUTHS:
                caption = error.with_truth(caption, photo, rng)
        return caption
