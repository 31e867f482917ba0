"""The self-hosted path, against `transformers serve` on loopback."""

import os
import socket
import subprocess
import sys
import time

import pytest

from capcheck.models.cache import Cache
from capcheck.models.chat import Reply, Request
from capcheck.models.load import load_chat
from tests.models import tiny
from tests.vendors import picture

pytestmark = pytest.mark.xdist_group("local models")
START_SECONDS = 300


@pytest.fixture
def served(built, tmp_path):
    """The SPEC of a tiny thinking model on a real server."""
    folder, log = built(tiny.thinker), tmp_path / "server.log"
    with socket.create_server(("127.0.0.1", 0)) as free:
        host, port = free.getsockname()
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", str(folder)]
    command += ["--device", "cpu", "--host", host, "--port", str(port)]
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1", "OMP_NUM_THREADS": "1"}
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=os.environ | offline, stdout=output, stderr=output) as server,
    ):
        try:
            deadline = time.monotonic() + START_SECONDS
            while not is_listening(host, port):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield f"openai:{folder}@http://{host}:{port}"
        finally:
            server.kill()


def is_listening(host, port):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


def test_a_served_model_sees_the_image_and_answers_without_thinking(served):
    chat = load_chat(served, Cache())
    red, blue = (picture("red"),), (picture("blue"),)
    questions = [Request("a dog", shown, ("Yes", "No")) for shown in (red, blue)]
    replies = chat.complete([*questions, Request("a dog", red)])
    assert replies == [Reply("Yes"), Reply("No"), Reply("Yes , there is a dog")]
    assert chat.info.input_tokens > 0 and 0 < chat.info.output_tokens < 20
