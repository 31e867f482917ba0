"""The work on a Ray cluster. This process hands out tasks, and adds up what they report."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import accumulate
from typing import Any

import ray

from capcheck.auditor.scan import parts
from capcheck.auditor.scan.engine import Result, Site, Work
from capcheck.auditor.scan.parts import Chunk, Part
from capcheck.auditor.scan.pieces import Piece, cut
from capcheck.auditor.scan.ray_cluster import last_line, plan_workers
from capcheck.auditor.scan.ray_pool import Pool
from capcheck.auditor.scan.ray_settings import for_workers, why_limited, why_unsendable
from capcheck.auditor.scan.ray_worker import Job, Ledger, Worker
from capcheck.auditor.scan.resumable import method_of, slot_of
from capcheck.auditor.scan.shelf import Shelf
from capcheck.auditor.settings import Settings
from capcheck.core.errors import CapcheckError
from capcheck.core.progress import say, track


@contextmanager
def on_ray(site: Site, settings: Settings) -> Iterator["RayEngine"]:
    """Ray must be connected."""
    if problem := why_unsendable(for_workers(settings)):
        raise CapcheckError(problem)
    try:
        runtime, resources = plan_workers(_nodes(), own := site.models.encoder.info.runtime)
        if runtime != own:
            say(f"Ray's workers run the models in {runtime}, and this machine in {own}.")
        hire = partial(ray.remote(**resources)(Worker).remote, runtime)
        with closing(Pool(hire, resources)) as pool:
            yield RayEngine(site, settings, pool)
    except ray.exceptions.RayError as error:
        raise CapcheckError(
            f"The audit failed on Ray: {last_line(error)} Check that every node has capcheck "
            "and enough memory, then run the command again. Finished parts are kept."
        ) from error


class RayEngine:
    def __init__(self, site: Site, settings: Settings, pool: Pool) -> None:
        self._site, self._settings, self._pool = site, settings, pool
        self._method = method_of(site.models, settings)

    def scan(self, whole_rows: int) -> list[Part]:
        dataset, (shards, pieces) = self._site.dataset, self._cut()
        starts = list(accumulate((piece.rows for piece in pieces), initial=0))
        tasks = [
            (
                shards[piece.shard],
                piece,
                slot_of(dataset, self._method, f"{piece.shard} {piece.start}", start < whole_rows),
            )
            for piece, start in zip(pieces, starts, strict=False)
        ]
        ledger = ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=-1)(Ledger).remote()
        work, found = partial(Worker.scan, ledger=ledger), {}
        with track("Scanning on Ray", starts[-1]) as advance:
            for number, part in self._run(work, tasks, lambda task: [task[2].name]):
                found[number] = part
                advance(part.rows)
        return [found[number] for number in range(len(tasks))]

    def map(
        self, work: Work[Result], chunks: Sequence[Chunk], judged: bool = False
    ) -> Iterator[Result]:
        settings = for_workers(self._settings, judged)
        if problem := why_limited(settings) or why_unsendable(settings):
            say(f"This machine asks the judge itself. {problem}")
            yield from (work(chunk, self._site) for chunk in chunks)
            return
        do = partial(Worker.do, work=work, dataset=ray.put(self._site.dataset))
        early, turn = {}, 0
        for number, result in self._run(do, chunks, _part_names, judged):
            early[number] = result
            while turn in early:
                yield early.pop(turn)
                turn += 1

    def _cut(self) -> tuple[list[Any], list[Piece]]:
        """Cut each shard on the cluster, and tell the dataset what reading it would have."""
        dataset, size = self._site.dataset, parts.ROWS_PER_PART
        shards = dataset.shards()
        stored = [ray.put(shard) for shard in shards]
        tasks = [(shard, number, size) for number, shard in enumerate(stored)]
        found = dict(self._run(Worker.cut, tasks, lambda _: []))
        counted = dataset.options.limit or dataset.options.sample  # by shards()
        every: list[Piece] = []
        for number, shard in enumerate(shards):
            pieces, problems, tally = found[number]
            if problems:
                cut(shard, number, size)
                if not shard.problems:
                    raise CapcheckError(
                        f"A Ray worker cannot read what this machine can: {problems[0]}. Put the "
                        "data where every node finds it at the same path, or give a URL."
                    )
            every += pieces
            if not counted:
                dataset.tally.merge(tally)
            dataset.problems += [one for one in problems if one not in dataset.problems]
        if not counted:
            dataset.total_rows = sum(piece.rows for piece in every)
        return stored, every

    def _run(
        self,
        work: Callable[[Worker, Any, Shelf], Any],
        tasks: Sequence[Any],
        reads: Callable[[Any], list[str]],
        judged: bool = False,
    ) -> Iterator[tuple[int, Any]]:
        """Where no storage is shared, the files that a task `reads` and writes travel with it."""
        job = ray.put(Job(for_workers(self._settings, judged), self._method, work))
        shelf, infos = self._site.shelf, self._site.models.infos()

        def submit(actor: Any, number: int) -> Any:
            if shelf.shared:
                return actor.run.remote(job, tasks[number], shelf)
            files = {name: file for name in reads(tasks[number]) if (file := shelf.get(name))}
            return actor.run.remote(job, tasks[number], Shelf(files))

        for number, outcome in self._pool.run(submit, len(tasks)):
            if isinstance(outcome, CapcheckError):
                raise outcome
            for name, file in outcome.files.items():
                shelf.put(name, file)
            for role, usage in outcome.usage.items():
                for name, amount in usage.items():
                    setattr(infos[role], name, (getattr(infos[role], name) or 0) + amount)
            yield number, outcome.result


def _part_names(chunk: Chunk) -> list[str]:
    return [part.name for part in chunk.parts]


def _nodes() -> list[dict[str, float]]:
    """Waits for the first that can work. The demand makes an autoscaler start one."""
    if ray.cluster_resources().get("CPU", 0) < 1:
        say("The Ray cluster has no CPU to work on yet. Waiting for a node to join.")
        ray.get(ray.remote(num_cpus=1)(lambda: None).remote())
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]
