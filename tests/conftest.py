import math
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from capcheck.cli.main import main
from tests import world

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_collection_modifyitems(items):
    """A worker takes a whole file, so that its fixtures are made once, or a whole `xdist_group`.

    The groups are the longest jobs, so they start first and no worker is left alone at the end.
    """
    items.sort(key=lambda item: not item.get_closest_marker("xdist_group"))
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(item.nodeid.partition("::")[0]))


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("CAPCHECK_CACHE", str(folder))
    monkeypatch.delenv("CAPCHECK_DEBUG", raising=False)
    return folder


@pytest.fixture(autouse=True)
def no_forecasts(request, monkeypatch):
    """They would cost every audit a second page, and make its model calls depend on the clock."""
    if not request.node.get_closest_marker("forecasts"):
        monkeypatch.setattr("capcheck.api.reporting_meanwhile", lambda *_: nullcontext())
        monkeypatch.setattr("capcheck.auditor.expected_time.MEASURED_SECONDS", math.inf)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the real test data in ../shared/data is absent")
    return SHARED


@pytest.fixture
def cli():
    return lambda *arguments: CliRunner().invoke(main, [str(argument) for argument in arguments])


@pytest.fixture
def toy_models(monkeypatch):
    """Local models are the toy world's. Gives a function that blinds them to some words."""

    def install(encoder_blind=(), judge_blind=(), confusion=0):
        encoder = partial(world.ToyEncoder, blind=encoder_blind, confusion=confusion)
        monkeypatch.setattr("capcheck.models.local_encoder.LocalEncoder", encoder)
        monkeypatch.setattr("capcheck.models.local_encoder.LocalFinder", world.ToyFinder)
        judge = partial(world.ToyChat, blind=judge_blind)
        monkeypatch.setattr("capcheck.models.local_chat.LocalChat", judge)

    install()
    world.calls.clear()
    return install
