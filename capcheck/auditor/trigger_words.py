"""The trigger words of a LoRA folder, which the audit then treats as `--ignore` terms."""

from collections import defaultdict
from dataclasses import replace
from itertools import islice
from pathlib import PurePosixPath

from capcheck.auditor.settings import Settings
from capcheck.claims.defects import inspect
from capcheck.claims.english.subjects import find_triggers
from capcheck.datasets import Dataset
from capcheck.datasets.layouts.sidecar import Sidecars
from capcheck.datasets.names import listed
from capcheck.runs.record import Note

# A fine-tuning set is small. In a larger one, a first tag that a folder shares is its class.
MOST_ROWS = 2000


def with_trigger_words(settings: Settings, dataset: Dataset) -> tuple[Settings, list[Note]]:
    if dataset.layout != Sidecars.layout:
        return settings, []
    samples = list(islice((s for part in dataset.shards() for s in part.samples()), MOST_ROWS + 1))
    folders = defaultdict(list)
    for sample in samples if len(samples) <= MOST_ROWS else ():
        if caption := not sample.problem and inspect(sample.caption or "").mended:
            folder = PurePosixPath(sample.image).parent.name or PurePosixPath(dataset.data[0]).name
            folders[folder].append(caption)
    known = {term.lower() for term in settings.ignore}
    found = {
        term.lower(): term
        for folder, captions in folders.items()
        for term in find_triggers(folder, captions)
        if term.lower() not in known
    }
    if not (terms := list(found.values())):
        return settings, []
    text = f"Taken for trigger words, and so never checked or cut: {listed(terms)}."
    return replace(settings, ignore=(*settings.ignore, *terms)), [Note(code="triggers", text=text)]
