"""`calibrate`: the calibrator and its page, put together."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from capcheck.auditor.model_roles import load_models
from capcheck.auditor.settings import Settings
from capcheck.calibrator.labels import LabelColumns, LabelFile
from capcheck.calibrator.learning import Options, learn
from capcheck.calibrator.trusted import Trusted, check_size
from capcheck.core.errors import CapcheckError
from capcheck.core.files import write_atomic
from capcheck.core.progress import showing_progress
from capcheck.datasets import Dataset, ReadOptions, open_dataset
from capcheck.datasets.errors import NotCaptions
from capcheck.decisions.export.audited_data import reopen
from capcheck.detectors.protocols import Judge
from capcheck.models.cache import Cache
from capcheck.models.hosted import Hosted
from capcheck.profiles.profile import write_profile
from capcheck.reports.sight import Calibrated
from capcheck.runs.review import RunLike, as_run

PathLike = str | os.PathLike[str]

FALSE_SHARE = 0.2
JUDGE_BUDGET = 1000


def calibrate(
    data: PathLike | Iterable[Any],
    out: PathLike,
    *,
    encoder: str = Settings.encoder,
    judge: str | Judge | None = Settings.judge,
    extractor: str | None = None,
    hold_out_by: str | None = None,
    label_column: str | Sequence[str] = (),
    labels: PathLike | None = None,
    reviews: Iterable[tuple[RunLike, PathLike]] = (),
    false_share: float = FALSE_SHARE,
    judge_budget: int = JUDGE_BUDGET,
    images: PathLike | None = None,
    image_column: str | None = None,
    caption_column: str | Sequence[str] | None = None,
    encoding: str | None = None,
    limit: int | None = None,
    sample: int | None = None,
    ignore: Iterable[str] = (),
    seed: int = Settings.seed,
    hosted: Hosted | None = None,
    progress: bool = True,
) -> Calibrated:
    """Learn what the models can see in trusted pairs, and write a profile to the file `out`.

    `data` is as in `audit`, and the other arguments are the options of `capcheck calibrate`.
    `reviews` are (run, review file) pairs. A page with the figures goes beside the profile.

    Raises `CapcheckError` for anything that you can fix. A bad row is left out, and counted.
    """
    path = Path(out)
    _check_destination(path)
    if not 0 < false_share < 1:
        raise CapcheckError(f"--false-share is {false_share}: give more than 0 and less than 1.")
    settings = Settings(
        encoder=encoder,
        judge=judge if judge_budget else None,
        summarizer="template",
        extractor=extractor,
        judge_budget=judge_budget,
        ignore=(ignore,) if isinstance(ignore, str) else tuple(ignore),
        seed=seed,
        hosted=hosted or Hosted(),
    )
    columns = [label_column] if isinstance(label_column, str) else list(label_column)
    file = None if labels is None else LabelFile(labels, columns)
    reading = ReadOptions(
        images=None if images is None else os.fspath(images),
        image_column=image_column,
        caption_column=caption_column,
        group_by=[*filter(None, [hold_out_by]), *([] if file else columns)],
        encoding=encoding,
        limit=limit,
        sample=sample,
        seed=seed,
    )
    with showing_progress(progress), ExitStack() as stack:
        dataset = stack.enter_context(_open(data, reading, [] if file else columns))
        check_size(dataset)
        models = load_models(settings, stack.enter_context(Cache()))
        trusted = Trusted()
        trusted.add_dataset(dataset, hold_out_by, file or LabelColumns(dataset, columns))
        for run, review in ((as_run(run), review) for run, review in reviews):
            trusted.add_review(run, review, stack.enter_context(reopen(run)), hold_out_by)
        options = Options(path.stem, hold_out_by, false_share, judge_budget, seed)
        trusted.read_captions(models.scanner(settings).extractor)
        asked = models.judge.judge if models.judge else None
        profile = learn(trusted, models.encoder, asked, options)
        causes = Counter(reason.partition(":")[0] for reason in trusted.skipped)
        result = Calibrated(path, profile, dict(causes.most_common()), dataset.notes)
    write_profile(path, profile)
    write_atomic(result.page, result.html())
    return result


def _open(data: PathLike | Iterable[Any], reading: ReadOptions, labels: Sequence[str]) -> Dataset:
    """A table of labels needs no captions."""
    try:
        return open_dataset(data, reading)
    except NotCaptions:
        if reading.caption_column or not labels:
            raise
        return open_dataset(data, replace(reading, caption_column=labels[0]))


def _check_destination(path: Path) -> None:
    """Only an earlier profile and its page are ever replaced."""
    page = Calibrated.page_of(path)
    if path.is_dir() or path == page:
        raise CapcheckError(f"-o {path} cannot be the profile. Name a file, such as domain.json.")
    for file, marks in ((path, ('"domain":', '"encoder":')), (page, (" · capcheck</title>",))):
        if file.exists() and file.stat().st_size:
            with file.open(errors="replace") as opened:
                head = opened.read(1 << 16)
            if not all(mark in head for mark in marks):
                raise CapcheckError(
                    f"{file} exists, and is not from an earlier calibration. Choose another -o."
                )
