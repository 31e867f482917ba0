"""What a dataset holds, found without a model."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from capcheck.core.errors import BadImage
from capcheck.core.progress import track
from capcheck.core.types import Sample
from capcheck.datasets.dataset import Dataset
from capcheck.datasets.images import decode_image

PAIRS_SHOWN = 3


@dataclass(frozen=True, slots=True)
class Preview:
    layout: str
    notes: list[str]
    problems: list[str]
    """Files that could not be read to their end."""
    rows: int
    images: int
    """Distinct by name."""
    causes: dict[str, int]
    """Rows with a bad caption or a missing image, by cause, the commonest first.

    An image that fails to decode is not seen.
    """
    pairs: list[Sample]
    """The first usable ones, each of another image."""
    source_bytes: int
    """Of the caption files, the archives, and the image files that the rows name."""


def preview(dataset: Dataset) -> Preview:
    sizes: dict[int, int | str] = {}  # By the hash of the name, to keep millions of them small.
    causes: Counter[str] = Counter()
    pairs: list[Sample] = []
    rows = 0
    for sample in _counted(dataset):
        rows += 1
        key = hash(sample.image)
        is_new = bool(sample.image) and key not in sizes
        if is_new:
            sizes[key] = _size_or_cause(dataset, sample.image)
        problem = sample.problem or sizes.get(key)
        if isinstance(problem, str):
            causes[problem.partition(":")[0]] += 1
        elif len(pairs) < PAIRS_SHOWN and _is_another(sample, pairs):
            pairs.append(sample)
    image_bytes = sum(size for size in sizes.values() if isinstance(size, int))
    return Preview(
        layout=dataset.layout,
        notes=list(dataset.notes),
        problems=list(dataset.problems),
        rows=rows,
        images=len(sizes),
        causes=dict(causes.most_common()),
        pairs=pairs,
        source_bytes=dataset.source_bytes() + image_bytes,
    )


def _counted(dataset: Dataset) -> Iterator[Sample]:
    with track("Reading", dataset.size_hint) as advance:
        for sample in dataset.samples():
            yield sample
            advance(1)


def _size_or_cause(dataset: Dataset, image: str) -> int | str:
    try:
        return dataset.image_file_bytes(image)
    except BadImage as error:
        return str(error).partition(":")[0]


def _is_another(sample: Sample, pairs: list[Sample]) -> bool:
    if any(sample.image == pair.image for pair in pairs):
        return False
    try:
        return bool(decode_image(sample.read(), min_side=1))
    except BadImage:
        return False
