"""`audit` and `load`: the auditor and the report, put together."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, Literal

from capcheck.auditor.model_roles import load_models
from capcheck.auditor.pipeline import Audit
from capcheck.auditor.scan.shelf import shelf_for
from capcheck.auditor.settings import Settings
from capcheck.auditor.trigger_words import with_trigger_words
from capcheck.core.errors import CapcheckError
from capcheck.core.forks import when_gone
from capcheck.core.progress import showing_progress
from capcheck.datasets import ReadOptions, open_dataset
from capcheck.datasets.storage import is_url
from capcheck.detectors.protocols import Detector, Judge
from capcheck.models.cache import Cache
from capcheck.models.hosted import Hosted
from capcheck.reports.first_report import reporting_meanwhile
from capcheck.reports.html import write_report
from capcheck.reports.thumbnails import Thumbnails
from capcheck.runs.folder import Run
from capcheck.runs.writing import check_destination, retract, save_run, writing_run
from capcheck.summarizers.protocols import Summarizer

PathLike = str | os.PathLike[str]


def audit(
    data: PathLike | Iterable[Any],
    out: PathLike | None = None,
    *,
    encoder: str = Settings.encoder,
    judge: str | Judge | None = Settings.judge,
    summarizer: str | Summarizer | None = None,
    detector: str | Detector = Settings.detector,
    extractor: str | None = None,
    images: PathLike | None = None,
    image_column: str | None = None,
    caption_column: str | Sequence[str] | None = None,
    reference_column: str | None = None,
    id_column: str | None = None,
    group_by: str | Sequence[str] = (),
    encoding: str | None = None,
    limit: int | None = None,
    sample: int | None = None,
    seed: int = Settings.seed,
    judge_budget: int = Settings.judge_budget,
    row_budget: int | Literal["all"] | None = None,
    floor: float = Settings.floor,
    caption_threshold: float | None = None,
    claim_threshold: float | None = None,
    trusted: PathLike | None = None,
    profile: PathLike | None = None,
    ignore: Iterable[str] = (),
    engine: str = Settings.engine,
    parts: PathLike | None = None,
    hosted: Hosted | None = None,
    thumbnails: bool = True,
    progress: bool = True,
) -> Run:
    """Audit a dataset, write the run to the folder `out`, and return it.

    `data` is a path, glob or URL, a list of those, or an iterable of (image, caption) pairs.
    Without `out`, the run's folder is temporary, and goes when the returned object does. The other
    arguments are the options of `capcheck audit`; a detector, judge or summarizer may also be an
    object of your own.

    Raises `CapcheckError` for anything that you can fix. A bad row raises nothing: it is unscored.
    """
    retract(out)
    options = ReadOptions(
        images=None if images is None else os.fspath(images),
        image_column=image_column,
        caption_column=caption_column,
        reference_column=reference_column,
        id_column=id_column,
        group_by=group_by,
        encoding=encoding,
        limit=limit,
        sample=sample,
        seed=seed,
    )
    settings = Settings(
        encoder=encoder,
        judge=judge,
        summarizer=summarizer,
        detector=detector,
        extractor=extractor,
        judge_budget=judge_budget,
        row_budget=row_budget,
        floor=floor,
        caption_threshold=caption_threshold,
        claim_threshold=claim_threshold,
        trusted=None if trusted is None else os.fspath(trusted),
        profile=None if profile is None else os.fspath(profile),
        ignore=(ignore,) if isinstance(ignore, str) else tuple(ignore),
        seed=seed,
        engine=engine,
        parts=None if parts is None else os.fspath(parts),
        hosted=hosted or Hosted(),
    )
    with showing_progress(progress):
        return run_audit(data, out, options, settings, thumbnails)


def load(run: PathLike) -> Run:
    """Open the folder of an earlier audit. No model is loaded, and the dataset is not needed."""
    return Run(run)


def run_audit(
    data: PathLike | Iterable[Any],
    out: PathLike | None,
    options: ReadOptions,
    settings: Settings,
    thumbnails: bool = True,
    policy: PathLike | None = None,
) -> Run:
    """Whatever is quick to check is checked first: the folder, the data, and then the models."""
    if out is not None:
        check_destination(Path(out))
    with open_dataset(data, options) as dataset, Cache() as cache:
        if out is not None:
            dataset.check_run_folder(Path(out))
        if settings.parts is not None and not is_url(settings.parts):
            dataset.check_run_folder(Path(settings.parts), "--parts")
        if settings.detector == "reference" and dataset.data and not options.reference_column:
            raise CapcheckError(
                "--detector reference needs the trusted captions: add --reference-column C."
            )
        settings, notes = with_trigger_words(settings, dataset)
        started = time.perf_counter()
        work = Audit(dataset, load_models(settings, cache), settings)
        work.record.timings["loading"] = round(time.perf_counter() - started, 3)
        work.record.notes += notes
        pictures = Thumbnails(dataset.read_image) if thumbnails else None
        with _run_folder(out) as folder, writing_run(folder):
            with shelf_for(folder, settings.parts) as shelf:
                with nullcontext() if out is None else reporting_meanwhile(work, folder, pictures):
                    work.run(shelf)
                run = save_run(folder, work.record, work.tables | work.streamed)
            if pictures:
                pictures.save(run)
            write_report(run, thumbnails, policy)
    if out is None:
        when_gone(run, partial(shutil.rmtree, folder, ignore_errors=True))
    return run


@contextmanager
def _run_folder(out: PathLike | None) -> Iterator[Path]:
    """`out`, or a temporary folder, which goes if the audit fails."""
    folder = Path(tempfile.mkdtemp(prefix="capcheck-run-") if out is None else out)
    try:
        yield folder
    except BaseException:
        if out is None:
            shutil.rmtree(folder, ignore_errors=True)
        raise
