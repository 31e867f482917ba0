"""Finding or starting a Ray cluster, and fitting workers onto it."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from capcheck.core.errors import CapcheckError
from capcheck.core.progress import say

# Each worker holds a copy of the model and keeps this many cores busy.
CPUS_PER_WORKER = 4


@contextmanager
def connected() -> Iterator[None]:
    """Use the caller's own Ray session, else the cluster at RAY_ADDRESS, else this machine."""
    with patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0"):
        try:
            import ray
            import ray.data
        except ImportError as error:
            raise CapcheckError(
                "--engine ray needs Ray. Run: pip install 'capcheck[ray]'"
            ) from error
        if ray.is_initialized():
            yield
            return
        address = os.environ.get("RAY_ADDRESS") or "local"
        options = {"address": address, "logging_level": logging.ERROR, "log_to_driver": False}
        try:
            if address == "local":
                with on_this_machine_only():
                    ray.init(include_dashboard=False, **options)
            else:
                ray.init(**options)
        except Exception as error:  # Ray raises many types, most of them built in
            raise CapcheckError(
                f"Cannot use Ray at {address}: {last_line(error)} Check that RAY_ADDRESS names a "
                "running cluster with this Python and Ray version, or unset it to start one here."
            ) from error
        try:
            yield
        finally:
            ray.shutdown()


@contextmanager
def on_this_machine_only() -> Iterator[None]:
    """Ray nodes started in this block use the loopback address and contact no other host.

    Even with usage statistics off, Ray's API server asks the cloud vendors' metadata addresses
    where it is running. Ray has no setting for that, and the scan does not need the server.
    """
    with (
        patch.dict(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0"),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        patch("ray._private.node.Node.start_api_server"),
    ):
        yield


def fit_workers(nodes: list[dict[str, float]], on_gpu: bool) -> tuple[int, dict[str, Any]]:
    """How many workers fit on nodes with these resources, and what each one takes."""
    usable = [node for node in nodes if node.get("GPU" if on_gpu else "CPU", 0) >= 1]
    if not usable:
        raise CapcheckError(
            "The Ray cluster has no GPU. Add one, or set CAPCHECK_RUNTIME=cpu-int8."
            if on_gpu
            else "The Ray cluster has no CPU to work on. Start its worker nodes first."
        )
    if on_gpu:
        cpus = int(min(CPUS_PER_WORKER, *(node.get("CPU", 0) / node["GPU"] for node in usable)))
        return sum(int(node["GPU"]) for node in usable), {"num_cpus": cpus, "num_gpus": 1}
    if any(node.get("GPU") for node in nodes):
        say("The cluster's GPUs stay idle. To use them, run this command on a node that has one.")
    cpus = int(min(CPUS_PER_WORKER, *(node["CPU"] for node in usable)))
    return sum(int(node["CPU"] // cpus) for node in usable), {"num_cpus": cpus}


def last_line(error: BaseException) -> str:
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return lines[-1][:300].rstrip(".") + "."
