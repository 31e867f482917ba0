"""Open a dataset, or say why it cannot be audited, before any model loads."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from capcheck.core.errors import BadImage, CapcheckError
from capcheck.core.types import Sample
from capcheck.datasets import arguments, storage
from capcheck.datasets.dataset import Dataset
from capcheck.datasets.errors import READ_ERRORS, describe_damage
from capcheck.datasets.images import decode_image
from capcheck.datasets.labelling import check_labels
from capcheck.datasets.layouts.chat import Conversation
from capcheck.datasets.layouts.pairs import Pairs
from capcheck.datasets.options import ReadOptions
from capcheck.datasets.recognise import Recogniser
from capcheck.datasets.source import Source
from capcheck.datasets.strays import Surroundings

# After this many bad images in a row, the rest of a file is taken to be the same.
IMAGES_TRIED = 50_000
REMOTE_IMAGES_TRIED = 200
# Each file of a large dataset can bring a note of its own.
MAX_NOTES = 20
_NOTHING = object()

Data = str | os.PathLike[str] | Iterable[Any]


def open_dataset(data: Data, options: ReadOptions = ReadOptions()) -> Dataset:  # noqa: B008
    """Open a path, glob or URL, a list of them, or an iterable of (image, caption) pairs."""
    if options.images is not None:
        options = replace(options, images=_image_folder(options.images))
    if isinstance(data, str | os.PathLike):
        data = [data]
    if hasattr(data, "columns") or not (isinstance(data, Iterable) or hasattr(data, "__getitem__")):
        raise CapcheckError(
            f"Cannot read data of type {type(data).__name__}. Give a path, a list of paths, or "
            "(image, caption) pairs such as zip(table['image'], table['caption'])."
        )
    items = iter(data)
    first = next(items, _NOTHING)
    if first is _NOTHING:
        raise CapcheckError("No usable pair: the data is empty.")
    if isinstance(first, str | os.PathLike):
        return _open_files([first, *items], options)
    return _open_pairs(chain([first], items), options)


def _image_folder(argument: str) -> str:
    folder = arguments.absolute(argument)
    # Web servers do not say what is a folder.
    is_folder = storage.is_web(folder) or storage.kind_of(folder) == "directory"
    if not is_folder and not storage.is_zip(folder):
        raise CapcheckError(f"--images {folder} is not a folder or a zip. Check the path.")
    return folder


def _open_files(given: list[Any], options: ReadOptions) -> Dataset:
    if not all(isinstance(item, str | os.PathLike) for item in given):
        raise CapcheckError("The data mixes paths with other things. Give paths or pairs.")
    data = [arguments.absolute(item) for item in given]
    sources: dict[str, Source] = {}
    notes = []
    around = Surroundings()
    try:
        for root, locations in arguments.by_root(arguments.expand(data), options.images).items():
            recogniser = Recogniser(root, options)
            sources |= {source.location: source for source in recogniser.sources(locations)}
            notes += recogniser.notes
            around.folders += [(root, folder) for folder in recogniser.folders]
            around.explained.update(recogniser.explained)
    except OSError as error:
        raise CapcheckError(f"Cannot read the data: {error}. Check your access to it.") from error
    _require_pair(list(sources.values()), ", ".join(data[:3]), options)
    check_labels(sources.values(), options)
    notes = list(dict.fromkeys(chain(notes, *(source.notes for source in sources.values()))))
    if len(notes) > MAX_NOTES:
        notes[MAX_NOTES:] = [f"{len(notes) - MAX_NOTES:,} more notes like these are left out."]
    return Dataset(list(sources.values()), data, options, notes, around)


def _open_pairs(pairs: Iterable[Any], options: ReadOptions) -> Dataset:
    spool = TemporaryDirectory(prefix="capcheck-pairs-")
    try:
        # One more than the limit shows whether the limit left anything out.
        source = Pairs(
            islice(pairs, options.limit and options.limit + 1), Path(spool.name), options
        )
        _require_pair([source], "the data", options)
        check_labels([source], options)
    except BaseException:
        spool.cleanup()
        raise
    return Dataset([source], [], options, [], spool=spool)


def _require_pair(sources: list[Source], name: str, options: ReadOptions) -> None:
    causes: Counter[str] = Counter()
    first: dict[str, tuple[Source, Sample, str]] = {}
    damage = []
    limit = options.limit and options.limit * max(len(options.caption_columns), 1)
    for source in sources:
        tries = REMOTE_IMAGES_TRIED if storage.is_url(source.location) else IMAGES_TRIED
        try:
            for sample in islice(source.samples(), limit and limit - causes.total()):
                if not (reason := sample.problem or _image_problem(sample)):
                    return
                cause = reason.partition(":")[0]
                causes[cause] += 1
                first.setdefault(cause, (source, sample, reason))
                if not (tries := tries - (not sample.problem)):
                    break
        except READ_ERRORS as error:
            damage.append(f"{describe_damage(source.name, error)}.")
    lines = [f"No usable pair in {name}.", *damage[:3]]
    if causes:
        source, sample, reason = first[causes.most_common(1)[0][0]]
        counts = ", ".join(f"{cause} ({count:,})" for cause, count in causes.most_common())
        lines += [
            f"It was read as {source.layout}, and no row that was tried can be scored: {counts}.",
            _advice(source, sample, reason),
        ]
        if causes.total() == limit:
            lines.append("A higher --limit may reach usable rows.")
    elif not damage:
        lines.append("It has no rows.")
    raise CapcheckError(" ".join(lines))


def _image_problem(sample: Sample) -> str | None:
    try:
        decode_image(sample.read(), min_side=1)
    except BadImage as error:
        return str(error)
    return None


def _advice(source: Source, sample: Sample, reason: str) -> str:
    example = f"For example, row {sample.id}: {reason}."
    if reason.startswith("image is a URL"):
        return f"{example} Download the images with img2dataset, then audit its output."
    talk = getattr(source, "captions", None)
    if reason.startswith("not a caption") and isinstance(talk, Conversation):
        return f"{example} If the answers are captions, add --caption-column {talk.key}."
    if "caption" in reason.partition(":")[0]:
        return f"{example} {source.captions_hint()}"
    if sample.image and not sample.image.startswith(f"{source.name}#"):
        example += f" The path tried was {source.root.locate(sample.image)}."
    return f"{example} {source.images_hint()}" if reason.startswith("missing image") else example
