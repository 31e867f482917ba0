"""`export`: the clean copy and the model that rewrites captions for it, put together."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Literal

from capcheck.decisions.export.clean_copy import clean_copy
from capcheck.decisions.export.options import Options
from capcheck.decisions.export.rewriting import Rewriter
from capcheck.decisions.export.summary import Export
from capcheck.models.hosted import Hosted
from capcheck.runs.folder import Run
from capcheck.runs.review import RunLike, as_run


def export(
    run: RunLike,
    out: str | os.PathLike[str] | None = None,
    *,
    drop: Literal["flagged", "patterns"] = "flagged",
    patterns: Sequence[str] = (),
    repair: bool = False,
    cut_above: float | None = None,
    keep_tags: int = 0,
    never_drop: bool = False,
    rewrite: str | None = None,
    hosted: Hosted | None = None,
    best: bool = False,
    lists: bool = False,
    texts_only: bool = False,
    review: str | os.PathLike[str] | None = None,
    dry_run: bool = False,
) -> Export:
    """Write the rows that are fit to train on to the new folder `out`, in the source's layout.

    `drop` picks the flagged rows or only the rows of confirmed patterns; `patterns` picks only the
    rows of these ids. `repair` mends them and cuts their false claims instead, where it can. The
    next four imply it: a claim is cut if it is `cut_above` likely to be false and not among the
    first `keep_tags` tags; `never_drop` keeps the rows that no repair can save; and the chat model
    `rewrite` may replace a cut with something better. `best` keeps only each image's best caption.
    `lists` writes `keep.jsonl` and `drop.jsonl` in place of a copy, and `texts_only` just the
    sidecar files that a repair changes. Unscored and unaudited rows are left out.
    """
    options = Options(
        drop=drop,
        patterns=[patterns] if isinstance(patterns, str) else list(patterns),
        repair=repair,
        cut_above=cut_above,
        keep_tags=keep_tags,
        never_drop=never_drop,
        rewrite=rewrite,
        best=best,
        lists=lists,
        texts_only=texts_only,
        review=review,
        dry_run=dry_run,
    )
    run, folder = as_run(run), None if out is None else Path(out)
    return clean_copy(run, folder, options, partial(_rewriter, run, hosted or Hosted()))


def _rewriter(run: Run, hosted: Hosted, spec: str) -> Rewriter:
    from capcheck.auditor.rewriter import ChatRewriter  # Slow, and no other export needs it.

    return ChatRewriter(spec, run.record, hosted)
