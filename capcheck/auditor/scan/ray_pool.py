"""Ray actors that take tasks in turn. More are hired as room appears, or as some die."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from typing import Any

import ray

from capcheck.auditor.scan.ray_cluster import last_line, room_for
from capcheck.core.errors import CapcheckError

# A deadly row costs three deaths. This many in one task mean that the fault is not in the rows.
MOST_DEATHS = 30
_DEATHS = (
    ray.exceptions.RayActorError,
    ray.exceptions.OutOfMemoryError,
    ray.exceptions.ObjectLostError,
)

Submit = Callable[[Any, int], Any]
"""Gives an actor the task of this number, and returns the reference to its result."""


class Pool:
    def __init__(self, hire: Callable[[], Any], resources: dict[str, int]) -> None:
        """`hire` starts an actor that takes `resources`, and has a method `ready`."""
        self._hire, self._resources = hire, resources
        self._idle: list[Any] = []
        self._busy: dict[Any, tuple[Any, int | None]] = {}
        """By the awaited reference: its actor, and its task. None for one that is starting."""

    def run(self, submit: Submit, count: int) -> Iterator[tuple[int, Any]]:
        """Each task's number and result, as they finish."""
        waiting, deaths = deque(range(count)), Counter[int | None]()
        while waiting or any(task is not None for _, task in self._busy.values()):
            while waiting and self._idle:
                actor, number = self._idle.pop(), waiting.popleft()
                self._busy[submit(actor, number)] = actor, number
            self._grow(len(waiting))
            (finished,), _ = ray.wait(list(self._busy))
            actor, task = self._busy.pop(finished)
            try:
                result = ray.get(finished)
            except _DEATHS as error:
                ray.kill(actor)
                deaths[task] += 1
                _stop_if_endless(deaths[task], error)
                waiting.extendleft([] if task is None else [task])
                continue
            self._idle.append(actor)
            del deaths[task]
            if task is not None:
                yield task, result
        self._dismiss_busy()

    def close(self) -> None:
        self._dismiss_busy()
        for actor in self._idle:
            ray.kill(actor)

    def _grow(self, waiting: int) -> None:
        """One more than there is room for. It starts when a node joins, or makes one be added."""
        starting = sum(task is None for _, task in self._busy.values())
        if waiting and not starting:
            nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
            room = room_for(nodes, self._resources) - len(self._busy)
            for _ in range(min(max(room, 0) + 1, waiting)):
                actor = self._hire()
                self._busy[actor.ready.remote()] = actor, None

    def _dismiss_busy(self) -> None:
        for actor, _ in self._busy.values():
            ray.kill(actor)
        self._busy.clear()


def _stop_if_endless(deaths: int, error: BaseException) -> None:
    if deaths >= MOST_DEATHS:
        raise CapcheckError(
            f"Ray's workers died {deaths} times in one part of the work: {last_line(error)} Check "
            "that the nodes have capcheck and memory for the model, and try it with --engine local "
            "--limit 100."
        )
