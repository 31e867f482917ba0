"""The Ray engine, on a two-node cluster on loopback in which each node has its own cache."""

import os
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest
from polars.testing import assert_frame_equal

import capcheck
from capcheck.auditor import sampling
from capcheck.auditor.scan import parts, pieces
from capcheck.auditor.scan.ray_cluster import plan_workers, room_for
from capcheck.auditor.scan.shelf import FolderShelf
from capcheck.core.errors import CapcheckError
from capcheck.core.text import digest
from capcheck.datasets import open_dataset
from capcheck.detectors.protocols import Answer
from capcheck.models.hosted import Hosted
from tests import world

pytestmark = pytest.mark.xdist_group("ray")


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    ray = pytest.importorskip("ray")
    from ray.cluster_utils import Cluster

    folder = tmp_path_factory.mktemp("workers")
    with (
        pytest.MonkeyPatch.context() as patch,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as short,  # it holds sockets
    ):
        # On loopback, and without the API server, which would contact other hosts.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)
        patch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
        patch.setenv("HOME", short)
        patch.setenv("RAY_TMPDIR", short)
        patch.setenv("TOY_FOLDER", str(folder))
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
        nodes = Cluster()
        try:
            nodes.add_node(include_dashboard=False)
            nodes.add_node()
            assert nodes.address.startswith("127.0.0.1:")
            assert "dashboard" not in nodes.head_node.all_processes
            hook = {"worker_process_setup_hook": "tests.ray_nodes.set_up"}
            ray.init(nodes.address, runtime_env=hook, log_to_driver=False)
            yield nodes
        finally:
            ray.shutdown()
            nodes.shutdown()


@pytest.fixture
def cluster(nodes):
    """Gives the folder in which the workers log what they do."""
    return Path(os.environ["TOY_FOLDER"])


@pytest.fixture(autouse=True)
def small_parts(toy_models, monkeypatch):
    monkeypatch.setattr(parts, "ROWS_PER_PART", 40)


def logged(folder, name):
    return (folder / name).read_text().split() if (folder / name).exists() else []


def assert_same(first, second):
    assert_frame_equal(first.samples, second.samples)
    assert_frame_equal(first.claims, second.claims)
    assert_frame_equal(first.answers, second.answers)
    assert first.false_claim_share == second.false_claim_share
    assert first.patterns == second.patterns
    assert first.record.dataset == second.record.dataset


def test_a_killed_worker_changes_nothing_and_no_image_is_encoded_here(cluster, tmp_path):
    pairs, _ = world.make_pairs(claim="bottle")
    table = world.write_pairs(tmp_path / "data", pairs)
    (table.parent / "images" / "3.png").unlink()
    (cluster / f"{digest(pairs[60][0])}.once").touch()

    run = capcheck.audit(table, tmp_path / "ray", engine="ray")
    assert logged(cluster, "deaths").count(digest(pairs[60][0])) == 1
    assert world.calls["images"] == 0
    assert run.record.models["encoder"].calls > 100
    assert [(one.claim, one.trigger) for one in run.confirmed] == [("bottle", "kitchen")]
    assert run.counts.unscored == 1
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CAPCHECK_CACHE", str(tmp_path / "cold"))
        assert_same(run, capcheck.audit(table, tmp_path / "local"))


def test_a_large_audit_survives_a_death_in_each_step(cluster, monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(parts, "ROWS_PER_CHUNK", 150)
    monkeypatch.setattr(sampling, "SAMPLED_ROWS", 200)
    pairs, _ = world.make_pairs(400, claim="bottle", seed=5)
    table = world.write_pairs(tmp_path / "data", pairs)
    steps = ["cut", digest(pairs[160][0]), "_drawn", "decide_chunk"]
    for step in steps:
        (cluster / f"{step}.once").touch()
    options = {"judge_budget": 100, "row_budget": 60}
    handled, put = [], FolderShelf.put
    with monkeypatch.context() as patch:
        patch.setattr(FolderShelf, "put", lambda *given: (handled.append(given[1]), put(*given)))
        run = capcheck.audit(
            table, tmp_path / "a", engine="ray", parts=tmp_path / "parts", **options
        )
    assert set(steps) <= set(logged(cluster, "deaths"))
    assert len(list(cluster.glob("cache-*"))) == 2
    assert handled == ["README"]
    assert [(one.claim, one.trigger) for one in run.confirmed] == [("bottle", "kitchen")]
    assert run.record.models["judge"].calls > world.calls["replies"]
    assert_same(run, capcheck.audit(table, tmp_path / "local", **options))
    assert_same(run, capcheck.audit(table, tmp_path / "unshared", engine="ray", **options))

    (table.parent / "images" / "50.png").write_bytes(world.draw(["sofa"]))
    mute = type("Own", (), {"answer": lambda _, asked: [Answer(None)] * len(asked)})()
    mute.lock = threading.Lock()  # a judge that stays here need not be able to travel
    rerun = capcheck.audit(
        table, tmp_path / "a", engine="ray", parts=tmp_path / "parts", judge=mute
    )
    # Besides the new image's batch, the one that was taken a row at a time is scored again.
    assert "320 of 400 rows were already scanned" in capsys.readouterr().err
    assert rerun.samples["status"][50] == "flagged"


def test_a_node_that_joins_later_gets_work(nodes, tmp_path):
    import ray

    from capcheck.auditor.scan.ray_pool import Pool

    @ray.remote(num_cpus=1)
    class Waiting:
        def ready(self):
            pass

        def meet(self):
            (tmp_path / ray.get_runtime_context().get_node_id()).touch()
            deadline = time.monotonic() + 300
            while len(list(tmp_path.iterdir())) < 3 and time.monotonic() < deadline:
                time.sleep(0.2)

    late = []

    def submit(actor, number):
        if number == 1:
            late.append(nodes.add_node())
        return actor.meet.remote()

    with closing(Pool(Waiting.remote, {"num_cpus": 1})) as pool:
        assert sorted(dict(pool.run(submit, 3))) == [0, 1, 2]
    nodes.remove_node(late[0])
    assert (tmp_path / late[0].node_id).exists()


def test_a_deadly_row_is_unscored_and_a_damaged_file_is_reported(cluster, tmp_path):
    pairs, _ = world.make_pairs(30, seed=1)
    table = world.write_pairs(tmp_path / "data", pairs)
    (damaged := table.with_name("more.parquet")).write_bytes(b"PAR1 and no more")
    (cluster / f"{digest(pairs[7][0])}.always").touch()
    run = capcheck.audit([table, damaged], tmp_path / "ray", engine="ray", judge=None)
    assert (run.counts.rows, run.counts.unscored) == (30, 1)
    assert run.samples["reason"][7].startswith("crashed its worker")
    assert logged(cluster, "deaths").count(digest(pairs[7][0])) == 3
    local = capcheck.audit([table, damaged], tmp_path / "local", judge=None)
    assert run.record.dataset == local.record.dataset
    assert not run.complete


def test_endless_deaths_stop_the_scan(cluster, monkeypatch, tmp_path):
    monkeypatch.setattr("capcheck.auditor.scan.ray_pool.MOST_DEATHS", 1)
    pairs, _ = world.make_pairs(2, seed=3)
    (cluster / f"{digest(pairs[0][0])}.always").touch()
    with pytest.raises(CapcheckError, match="workers died 1 times"):
        capcheck.audit(pairs, tmp_path, engine="ray", judge=None)


def test_the_judge_as_detector_on_a_sample(cluster, tmp_path):
    pairs, _ = world.make_pairs(60, seed=2)
    pairs[::4] = [(png, f'"{text} The mood is calm."') for png, text in pairs[::4]]
    options = {"detector": "judge", "sample": 30, "judge_budget": 0}
    run = capcheck.audit(pairs, tmp_path / "ray", engine="ray", **options)
    assert run.samples["defects"].list.len().sum() == run.samples["unchecked"].list.len().sum() > 0
    assert run.record.models["detector"].calls > world.calls["replies"]
    assert_same(run, capcheck.audit(pairs, tmp_path / "local", **options))


def test_a_worker_with_another_model_stops_the_scan(cluster, toy_models, tmp_path):
    toy_models(encoder_blind=["dog"])
    with pytest.raises(CapcheckError, match="another version of capcheck or of a model"):
        capcheck.audit(world.make_pairs(4)[0], tmp_path, engine="ray", judge=None)


def test_a_detector_that_cannot_travel_is_explained(cluster, tmp_path):
    detector = type("Own", (), {"assess": None})()
    detector.lock = threading.Lock()
    with pytest.raises(CapcheckError, match="cannot be sent to Ray's workers"):
        capcheck.audit(world.make_pairs(4)[0], tmp_path, engine="ray", detector=detector)


def test_the_documented_checker_in_map_batches(cluster):
    import ray.data

    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text()
    pairs, planted = world.make_pairs(12, claim="bottle", seed=4)
    rows = [{"n": n, "image": image, "caption": text} for n, (image, text) in enumerate(pairs)]
    table = ray.data.from_items(rows, override_num_blocks=1)
    scope = {"capcheck": capcheck, "ray": ray, "table": table}
    exec(page.split("## Ray Data")[1].split("```")[1].removeprefix("python"), scope)
    flagged = {row["n"] for row in scope["checked"].take_all() if row["status"] == "flagged"}
    assert flagged == planted != set()


def test_a_spending_limit_is_not_multiplied_by_the_workers(tmp_path):
    options = {"engine": "ray", "detector": "judge", "hosted": Hosted(max_requests=5)}
    with pytest.raises(CapcheckError, match="cannot share one --max-cost"):
        capcheck.audit(world.make_pairs(4)[0], tmp_path, **options)


def test_a_missing_extra_gives_its_install_command(cli, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "ray", None)
    table = world.write_pairs(tmp_path / "data", world.make_pairs(4)[0])
    result = cli("audit", table, "-o", tmp_path / "run", "--engine", "ray")
    assert result.exit_code == 2
    assert "pip install 'capcheck[ray]'" in result.output


def test_parts_are_read_rightly_in_any_order():
    with open_dataset(world.make_pairs(10)[0]) as dataset:
        found, reader = pieces.cut(dataset, 0, 3), pieces.PieceReader()
        read = [[int(one.id) for one in reader.read(dataset, found[i])] for i in (1, 3, 0, 0, 1)]
    assert read == [[3, 4, 5], [9], [0, 1, 2], [0, 1, 2], [3, 4, 5]]


def test_workers_use_the_clusters_gpus_whatever_this_machine_has(monkeypatch):
    nodes = [{"CPU": 0}, {"CPU": 16}, {"CPU": 6, "GPU": 2}]
    monkeypatch.delenv("CAPCHECK_RUNTIME", raising=False)
    runtime, resources = plan_workers(nodes, "cpu-int8")
    assert (runtime, resources) == ("cuda", {"num_cpus": 3, "num_gpus": 1})
    assert room_for(nodes, resources) == 2
    assert plan_workers(nodes[:2], "cuda") == ("cpu-int8", {"num_cpus": 4})
    monkeypatch.setenv("CAPCHECK_RUNTIME", "cpu-float")
    assert plan_workers(nodes, "cpu-float") == ("cpu-float", {"num_cpus": 4})
    assert room_for(nodes, {"num_cpus": 4}) == 5
