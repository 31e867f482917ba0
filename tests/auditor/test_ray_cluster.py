"""The cluster that capcheck starts by itself."""

import os
import socket
import tempfile
from contextlib import nullcontext
from urllib.parse import urlsplit

import pytest

from capcheck.auditor.scan import ray_cluster

pytestmark = pytest.mark.xdist_group("ray")
USERS_OWN = {"http_proxy": None, "https_proxy": None, "no_proxy": "*", "NO_PROXY": "*"}


def test_the_dead_end_refuses_and_keeps_its_port():
    with ray_cluster.dead_end() as url, socket.socket() as other:
        address = urlsplit(url).hostname, urlsplit(url).port
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(address)
        with pytest.raises(OSError):
            other.bind(address)


def test_rays_own_requests_stay_on_loopback_and_workers_keep_the_users_route(monkeypatch):
    ray = pytest.importorskip("ray")
    from requests.utils import get_environ_proxies

    def start_only_if_guarded(*arguments, start=ray.init, **options):
        for scheme in ("http", "https"):
            assert get_environ_proxies(f"{scheme}://example.invalid")[scheme] == proxy
        start(*arguments, num_cpus=1, **options)

    def seen(environ):
        return {name: environ.get(name) for name in USERS_OWN}

    for name, value in (USERS_OWN | {"RAY_ADDRESS": None}).items():
        monkeypatch.setenv(name, value) if value else monkeypatch.delenv(name, raising=False)
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as short,  # it holds sockets
    ):
        proxy = f"http://127.0.0.1:{listener.getsockname()[1]}"
        monkeypatch.setenv("HOME", short)
        monkeypatch.setenv("RAY_TMPDIR", short)
        monkeypatch.setattr(ray_cluster, "dead_end", lambda: nullcontext(proxy))
        monkeypatch.setattr(ray, "init", start_only_if_guarded)
        with ray_cluster.connected():
            assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
            assert ray.get_runtime_context().gcs_address.startswith("127.0.0.1:")
            in_worker = ray.get(ray.remote(lambda: dict(os.environ)).remote())
            assert seen(in_worker) == seen(os.environ) == USERS_OWN
            listener.settimeout(60)
            for _ in ("Azure", "Google", "AWS"):
                with listener.accept()[0] as request:
                    assert b"meta" in request.recv(4096)
