"""Stage one on Ray Data. Workers read and score parts; this process keeps what they send back."""

from __future__ import annotations

import logging
from collections.abc import Generator, Mapping
from contextlib import closing
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from capcheck.auditor.scan import resumable
from capcheck.auditor.scan.ray_cluster import connected, fit_workers, last_line
from capcheck.auditor.scan.resumable import Finished, Part
from capcheck.auditor.scan.scanner import Scanner
from capcheck.auditor.scan.scores import Scores, join_scores
from capcheck.auditor.settings import Settings
from capcheck.core.errors import CapcheckError
from capcheck.core.progress import say, track
from capcheck.core.text import digest
from capcheck.datasets import Dataset
from capcheck.datasets.ledger import Tally
from capcheck.models.hosted import Hosted

if TYPE_CHECKING:
    from capcheck.auditor.scan.ray_worker import Job, Outcome

# A deadly row costs three deaths. This many in one part mean that the fault is not in the rows.
MOST_DEATHS = 30


def scan_on_ray(dataset: Dataset, scanner: Scanner, settings: Settings) -> Scores:
    settings = _for_workers(settings)
    with connected():
        import ray

        try:
            return _scan(dataset, scanner, settings)
        except ray.exceptions.RayError as error:
            raise CapcheckError(
                f"The scan failed on Ray: {last_line(error)} Check that every node has capcheck "
                "and enough memory, then run the command again. Finished parts are kept."
            ) from error


def _for_workers(settings: Settings) -> Settings:
    """Workers get the judge only if it is the detector."""
    if settings.detector != "judge":
        return replace(settings, judge=None, summarizer="template", hosted=Hosted())
    if settings.hosted.max_cost is not None or settings.hosted.max_requests is not None:
        raise CapcheckError(
            "Ray's workers cannot share one --max-cost or --max-requests. Use --engine local, "
            "with a higher --concurrency for speed."
        )
    return replace(settings, summarizer="template")


def _scan(dataset: Dataset, scanner: Scanner, settings: Settings) -> Scores:
    import ray

    from capcheck.auditor.scan.ray_worker import Job, Ledger

    _require_portable(settings)
    runtime, cache = scanner.encoder.info.runtime, scanner.encoder.cache
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    workers, resources = fit_workers(nodes, runtime == "cuda")
    shards, every = _cut(dataset)
    ledger = ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=-1)(Ledger).remote()
    method = resumable.method_of(scanner)
    job = Job(settings, runtime, method, shards, ledger, MOST_DEATHS)
    keys = {part: digest("part", method, part.fingerprint) for part in every}
    # Nothing tells whether a user's own detector has changed, so its scores are never kept.
    named = isinstance(settings.detector, str)
    done = {part: old for part in every if named and (old := resumable.recall(cache, keys[part]))}
    skipped = 0
    with (
        track("Scanning on Ray", sum(part.rows for part in every)) as advance,
        closing(_outcomes(job, every, done, workers, resources)) as outcomes,
    ):
        for part, outcome in outcomes:
            if outcome.scores is None:
                skipped += 1
            else:
                _take_in(outcome, scanner)
                vectors = list(outcome.entries.get("image", ()))
                done[part] = Finished(outcome.scores, outcome.images, vectors)
                if named and _is_final(outcome.scores, settings):
                    resumable.keep(cache, keys[part], done[part])
            advance(part.rows)
    if skipped:
        say(f"{skipped:,} of {len(every):,} parts were already scanned, and have not changed.")
    return join_scores([done[part].scores for part in every])


def _require_portable(settings: Settings) -> None:
    import ray

    try:
        ray.cloudpickle.dumps(settings)
    except Exception as error:  # an object's own pickling code may raise anything
        raise CapcheckError(
            f"The detector cannot be sent to Ray's workers: {last_line(error)} Have it open its "
            "models and connections on first use, or use the local engine."
        ) from error


def _cut(dataset: Dataset) -> tuple[list[Any], list[Part]]:
    """Find each shard's parts on the cluster, and tell the dataset what reading it would have."""
    import ray

    shards = dataset.shards()
    stored = [ray.put(shard) for shard in shards]
    cut = ray.remote(_cut_shard).remote
    found = ray.get(
        [cut(shard, index, resumable.ROWS_PER_PART) for index, shard in enumerate(stored)]
    )
    every: list[Part] = []
    for index, (pieces, problems, tally) in enumerate(found):
        if problems and not resumable.cut(shards[index], index, resumable.ROWS_PER_PART)[1]:
            raise CapcheckError(
                f"A Ray worker cannot read what this machine can: {problems[0]}. Put the data "
                "where every node finds it at the same path, or give a URL."
            )
        every += pieces
        if not (dataset.options.limit or dataset.options.sample):
            dataset.tally.merge(tally)
        dataset.problems += [problem for problem in problems if problem not in dataset.problems]
    if not (dataset.options.limit or dataset.options.sample):  # with those, shards() has counted
        dataset.total_rows = sum(part.rows for part in every)
    return stored, every


def _cut_shard(shard: Dataset, number: int, size: int) -> tuple[list[Part], list[str], Tally]:
    return *resumable.cut(shard, number, size), shard.tally


def _outcomes(
    job: Job,
    every: list[Part],
    done: Mapping[Part, Finished],
    workers: int,
    resources: Mapping[str, Any],
) -> Generator[tuple[Part, Outcome], None, None]:
    """Finished parts go to the workers too, which check that their images have not changed."""
    import ray.data

    from capcheck.auditor.scan.ray_worker import Worker

    if not every:
        return
    rows = [{**asdict(part), "images": done[part].images if part in done else ""} for part in every]
    work = ray.data.from_items(rows, override_num_blocks=len(rows))
    work.context.enable_progress_bars = work.context.print_on_execution_start = False
    # A part is long work, so none should queue behind a slow or dying worker.
    pool = ray.data.ActorPoolStrategy(size=min(workers, len(rows)), max_tasks_in_flight_per_actor=1)
    results = work.map(Worker, fn_constructor_args=(job,), compute=pool, **resources)
    log = logging.getLogger("ray.data")
    level = log.level
    log.setLevel(logging.CRITICAL)
    try:
        for row in results.iter_rows():
            part, outcome = ray.cloudpickle.loads(row["outcome"])
            if isinstance(outcome, CapcheckError):
                raise outcome
            yield part, outcome
    finally:
        log.setLevel(level)


def _take_in(outcome: Outcome, scanner: Scanner) -> None:
    """Stage two then finds the workers' vectors in this machine's cache."""
    from capcheck.auditor.scan.ray_worker import infos_of

    cache = scanner.encoder.cache
    for kind, values in outcome.entries.items():
        held = cache.get_many(values)
        cache.put_many(kind, {key: value for key, value in values.items() if key not in held})
    for role, info in infos_of(scanner).items():
        for name, amount in outcome.usage.get(role, {}).items():
            setattr(info, name, (getattr(info, name) or 0) + amount)


def _is_final(scores: Scores, settings: Settings) -> bool:
    """A crash, or a question that a model did not answer, deserves another try next time."""
    from capcheck.auditor.scan.ray_worker import CRASHED

    if settings.detector == "judge":
        asked = scores.samples.drop_nulls("image_key")
        if asked["score"].has_nulls() or scores.claims["score"].has_nulls():
            return False
    return CRASHED not in scores.samples["reason"]
