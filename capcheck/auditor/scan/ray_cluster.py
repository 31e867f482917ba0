"""Finding or starting a Ray cluster, and fitting workers onto it."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from capcheck.core.environment import environment
from capcheck.core.errors import CapcheckError

# Each worker holds a copy of the model and keeps this many cores busy.
CPUS_PER_WORKER = 4
LOOPBACK = "127.0.0.1"
QUIET = {"logging_level": logging.ERROR, "log_to_driver": False}


@contextmanager
def connected() -> Iterator[None]:
    """Use the caller's own Ray session, else the cluster at RAY_ADDRESS, else this machine."""
    with environment(RAY_USAGE_STATS_ENABLED="0"), ExitStack() as held:
        try:
            import ray
        except ImportError as error:
            raise CapcheckError(
                "--engine ray needs Ray. Run: pip install 'capcheck[ray]'"
            ) from error
        if ray.is_initialized():
            yield
            return
        address = os.environ.get("RAY_ADDRESS") or "local"
        try:
            if address == "local":
                _start_here(held.enter_context(dead_end()))
            else:
                ray.init(address, **QUIET)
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
def dead_end() -> Iterator[str]:
    """A URL that refuses every connection. Its port is held, so no other program can take it."""
    with socket.socket() as port:
        port.bind((LOOPBACK, 0))
        yield f"http://{LOOPBACK}:{port.getsockname()[1]}"


def _start_here(proxy: str) -> None:
    """Start a cluster that listens on loopback, and whose own HTTP requests all go to `proxy`.

    Even with usage statistics off, Ray's API server asks the cloud vendors' metadata addresses
    where it is running. Ray has no setting for that, but it obeys the proxy variables. Their
    lower-case names outrank the upper-case ones, which often exempt those very addresses.
    """
    import ray

    proxies = {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": LOOPBACK}
    users_own = {name: os.environ.get(name) for name in proxies}

    def restore_proxies() -> None:
        """Workers fetch the models and data that the user named, so they keep the user's route."""
        for name, value in users_own.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    # The variable below keeps Ray's processes on loopback, but each reads it only as it imports
    # Ray. This one may have done so long ago, and ray.init has no argument that does the same.
    find_address, ray.util.get_node_ip_address = ray.util.get_node_ip_address, lambda: LOOPBACK
    try:
        with environment(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", **proxies):
            workers = {"worker_process_setup_hook": restore_proxies}
            ray.init("local", include_dashboard=False, runtime_env=workers, **QUIET)
    finally:
        ray.util.get_node_ip_address = find_address


def plan_workers(
    nodes: list[dict[str, float]], own_runtime: str | None
) -> tuple[str | None, dict[str, int]]:
    """The workers' runtime, and what each one takes. This machine need not be like them."""
    with_gpu = [node for node in nodes if node.get("GPU", 0) >= 1]
    if with_gpu and os.environ.get("CAPCHECK_RUNTIME", "cuda") in ("cuda", ""):
        cpus = min(CPUS_PER_WORKER, *(node.get("CPU", 0) / node["GPU"] for node in with_gpu))
        return "cuda", {"num_cpus": int(cpus), "num_gpus": 1}
    cpus = min(CPUS_PER_WORKER, *(node["CPU"] for node in nodes if node.get("CPU", 0) >= 1))
    return "cpu-int8" if own_runtime == "cuda" else own_runtime, {"num_cpus": int(cpus)}


def room_for(nodes: list[dict[str, float]], resources: dict[str, int]) -> int:
    """How many such workers fit on these nodes."""
    scarcest, each = ("GPU", 1) if "num_gpus" in resources else ("CPU", resources["num_cpus"])
    return sum(int(node.get(scarcest, 0) // each) for node in nodes)


def last_line(error: BaseException) -> str:
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return lines[-1][:300].rstrip(".") + "."
