"""What an audit would read and spend, found without a model."""

import textwrap

from capcheck.auditor.cost import estimate_cost
from capcheck.auditor.scan.parts import ROWS_PER_CHUNK
from capcheck.auditor.settings import Settings
from capcheck.core.text import printable
from capcheck.datasets import Dataset
from capcheck.datasets.preview import preview
from capcheck.models.cache import cache_folder
from capcheck.models.upkeep import size_cap

# With the default models: an image's 17 vectors; a caption's sentences and new concepts; the
# judge's features of one image; a row of the run's tables; the report with its thumbnails.
IMAGE_BYTES, CAPTION_BYTES, JUDGED_BYTES, ROW_BYTES, REPORT_BYTES = (
    29_000,
    6_000,
    125_000,
    400,
    20e6,
)
# The sketch of an image's vectors, in a part.
SKETCH_BYTES = 2_500
CAPTION_WIDTH = 160


def print_dry_run(dataset: Dataset, settings: Settings) -> None:
    found = preview(dataset)
    judged = min(found.images, settings.most_questions)
    cache = found.images * IMAGE_BYTES + found.rows * CAPTION_BYTES + judged * JUDGED_BYTES
    run = found.rows * ROW_BYTES + min(REPORT_BYTES, found.images * IMAGE_BYTES)
    parts = min(found.images, ROWS_PER_CHUNK) * IMAGE_BYTES
    parts += found.images * SKETCH_BYTES + found.rows * ROW_BYTES
    lines = [f"Layout: {found.layout}", *(f"Note: {note}" for note in found.notes)]
    lines += [f"Rows: {found.rows:,}, with {found.images:,} images in {_size(found.source_bytes)}"]
    lines += [f"Would be unscored: {cause} ({rows:,})" for cause, rows in found.causes.items()]
    lines += [f"Not read: {problem}" for problem in found.problems]
    for pair in found.pairs:
        caption = textwrap.shorten(pair.caption or "", CAPTION_WIDTH, placeholder=" ...")
        lines += ["", f"  {pair.image}", f"  {caption}"]
    lines += [
        "",
        f"Disk needed: about {_size(min(cache, size_cap()))} in {cache_folder()}, {_size(run)} "
        f"for the run, and {_size(parts)} for its parts while it works",
    ]
    lines += estimate_cost(dataset, settings).describe().splitlines()
    for line in lines:
        print(printable(line).replace("\n", " "))


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{max(count / 1e6, 0.1):.1f} MB"
