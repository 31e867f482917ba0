"""Whole audits in the toy world, through the Python call and the command."""

import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import capcheck
from tests import world

pytestmark = pytest.mark.usefixtures("toy_models")


def results(run):
    return run.samples.to_dicts(), run.claims.to_dicts(), run.patterns, run.false_share


def test_a_planted_error_is_found_with_its_trigger_rows_and_words(tmp_path):
    pairs, planted = world.make_pairs(claim="bottle")
    run = capcheck.audit(pairs, tmp_path / "run")

    (pattern,) = run.confirmed
    assert (pattern.claim, pattern.trigger, pattern.rows) == ("bottle", "kitchen", len(planted))
    assert pattern.false_rate.low > 0.25 and pattern.false_rate.high == 1
    assert (
        pattern.summary
        == "When the image shows a kitchen, captions claim a bottle that is not there."
    )
    rows = run.samples.with_row_index()
    assert set(rows.filter(status="flagged")["index"]) == planted
    assert set(rows.filter(pl.col("patterns").list.contains(pattern.id))["index"]) == planted
    false = run.claims.filter(verdict="unsupported").join(
        run.samples, left_on="sample_id", right_on="id"
    )
    assert {row["caption"][row["start"] : row["end"]] for row in false.to_dicts()} == {"bottle"}
    assert run.false_share.low <= len(planted) / len(pairs) <= run.false_share.high


def test_true_captions_give_no_finding(tmp_path):
    run = capcheck.audit(world.make_pairs()[0], tmp_path / "run")
    assert (run.complete, run.patterns, run.counts.passed) == (True, [], 160)
    assert run.false_share.low == 0


def test_the_command_writes_the_documented_files(cli, tmp_path):
    table = world.write_pairs(tmp_path / "data", world.make_pairs(claim="bottle")[0])
    result = cli("audit", table, "-o", tmp_path / "run")

    assert result.exit_code == 0, result.output
    assert "kitchen" in result.stdout and "report.html" in result.stdout
    stored = json.loads((tmp_path / "run/audit.json").read_text())
    assert (stored["format"], stored["complete"], stored["counts"]["rows"]) == (1, True, 160)
    assert stored["patterns"][0]["trigger_terms"][0] == "kitchen"
    assert set(stored["patterns"][0]["false_rate"]) == {"low", "estimate", "high"}
    samples = pl.read_parquet(tmp_path / "run/samples.parquet")
    assert samples.columns[:7] == [
        "id",
        "image",
        "caption",
        "status",
        "reason",
        "score",
        "patterns",
    ]
    assert results(capcheck.load(tmp_path / "run"))[0] == samples.to_dicts()
    assert "bottle" in (tmp_path / "run/report.html").read_text()


def test_gate_flag_exits_with_the_verdict(cli, tmp_path):
    table = world.write_pairs(tmp_path / "data", world.make_pairs(claim="bottle")[0])
    assert cli("audit", table, "-o", tmp_path / "run", "--gate").exit_code == 1


def test_a_second_run_calls_no_model_and_gives_the_same_result(tmp_path):
    pairs, _ = world.make_pairs(claim="bottle")
    first = results(capcheck.audit(pairs, tmp_path / "run"))
    assert world.calls["images"] == len(pairs)
    world.calls.clear()
    assert results(capcheck.audit(pairs, tmp_path / "run")) == first
    assert not world.calls


def test_new_captions_encode_no_image_again(tmp_path):
    capcheck.audit(world.make_pairs(40)[0], tmp_path / "a", judge=None)
    world.calls.clear()
    pairs = [(png, f"{text} It is sunny.") for png, text in world.make_pairs(40)[0]]
    capcheck.audit(pairs, tmp_path / "b", judge=None)
    assert world.calls["texts"] and not world.calls["images"]


def test_bad_rows_are_unscored_with_their_reasons(tmp_path):
    pairs, _ = world.make_pairs(30)
    image, caption = pairs[0]
    pairs += [(b"not an image", caption), (image[:60], caption), (image, " "), (image, None)]
    run = capcheck.audit([*pairs, (tmp_path / "gone.png", caption)], tmp_path / "run")

    assert run.counts.model_dump() == {"rows": 35, "passed": 30, "flagged": 0, "unscored": 5}
    bad = run.samples.tail(5)
    assert bad["score"].is_null().all()
    assert ["caption" in reason for reason in bad["reason"]] == [False, False, True, True, False]
    assert set(run.claims.filter(pl.col("sample_id").is_in(bad["id"].implode()))["verdict"]) == {
        "unchecked"
    }


def test_a_folder_that_is_not_a_run_is_left_alone(cli, tmp_path):
    table = world.write_pairs(tmp_path / "data", world.make_pairs(4)[0])
    for name in ("thesis.txt", "audit.json"):
        folder = tmp_path / name.partition(".")[0]
        folder.mkdir()
        (folder / name).write_text("{}")
        result = cli("audit", table, "-o", folder)
        assert result.exit_code == 2 and "new" in result.stderr
        assert [(file.name, file.read_text()) for file in folder.iterdir()] == [(name, "{}")]
    assert not world.calls


def test_a_run_inside_the_dataset_is_not_read_as_data(tmp_path):
    world.write_pairs(tmp_path, world.make_pairs(8)[0])
    assert [capcheck.audit(tmp_path, tmp_path / "run").counts.rows for _ in range(2)] == [8, 8]


def test_dry_run_shows_the_dataset_and_loads_no_model(cli, tmp_path):
    pairs, _ = world.make_pairs(12)
    result = cli("audit", world.write_pairs(tmp_path, pairs), "--dry-run")
    assert result.exit_code == 0, result.output
    assert "Rows: 12" in result.stdout and "Disk needed" in result.stdout
    assert all(caption in result.stdout for _, caption in pairs[:3])
    assert not world.calls


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"detector": "oracle"}, "detector must be"),
        ({"detector": "judge", "judge": "none"}, "needs a judge"),
        ({"judge": "gpt"}, "not a kind of model"),
        ({"judge_budget": -1}, "0 or more"),
        ({"floor": 1}, "less than 1"),
    ],
)
def test_bad_settings_name_the_fix(tmp_path, options, message):
    with pytest.raises(capcheck.CapcheckError, match=message):
        capcheck.audit(world.make_pairs(4)[0], tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", [".zip", "claims.parquet"], ids=["parts", "results"])
def test_a_full_disk_is_a_clear_error_and_a_rerun_completes(cli, tmp_path, monkeypatch, name):
    table = world.write_pairs(tmp_path / "data", world.make_pairs(30)[0])
    assert cli("audit", table, "-o", tmp_path / "run").exit_code == 0
    real = Path.open

    def full(path, mode="r", *arguments, **options):
        is_full = mode == "wb" and name in path.name
        return real(Path("/dev/full") if is_full else path, mode, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", full)
        result = cli("audit", table, "-o", tmp_path / "run")
    assert result.exit_code == 2 and "Free some space" in result.stderr
    assert cli("gate", tmp_path / "run").exit_code == 3
    assert cli("audit", table, "-o", tmp_path / "run").exit_code == 0
    assert capcheck.load(tmp_path / "run").counts.passed == 30


@pytest.mark.parametrize("start", [0, 20_000])
def test_a_damaged_cache_changes_no_result(tmp_path, own_cache, start):
    pairs, _ = world.make_pairs(60, claim="bottle")
    first = results(capcheck.audit(pairs, tmp_path / "run"))
    with (own_cache / "outputs.sqlite").open("r+b") as file:
        file.seek(start)
        file.write(b"\xa5" * 100_000)
    assert results(capcheck.audit(pairs, tmp_path / "run")) == first


# Audits in the toy world, and dies by SIGKILL at the given call of the given function.
PROCESS = """
import os, pkgutil, signal, sys
import capcheck, capcheck.models.local_chat, capcheck.models.local_encoder
from tests import world
capcheck.models.local_encoder.LocalEncoder = world.ToyEncoder
capcheck.models.local_chat.LocalChat = world.ToyChat
if len(sys.argv) > 3:
    owner, _, name = sys.argv[3].rpartition(".")
    real, calls = getattr(pkgutil.resolve_name(owner), name), iter(range(int(sys.argv[4])))
    def dying(*args, **kwargs):
        if next(calls, None) is None:
            os.kill(os.getpid(), signal.SIGKILL)
        return real(*args, **kwargs)
    setattr(pkgutil.resolve_name(owner), name, dying)
capcheck.audit(sys.argv[1], sys.argv[2], progress=False)
"""


def start_audit(request, *arguments):
    command = [sys.executable, "-c", PROCESS, *map(str, arguments)]
    return subprocess.Popen(command, cwd=request.config.rootpath)


@pytest.mark.parametrize(
    ("function", "calls"),
    [
        ("tests.world.seen_in", 50),
        ("tests.world.seen_in", 85),
        ("capcheck.runs.writing.write_table", 1),
    ],
    ids=["scan", "judge", "saving"],
)
def test_a_killed_audit_carries_on(request, cli, tmp_path, monkeypatch, function, calls):
    table = world.write_pairs(tmp_path / "data", world.make_pairs(80, claim="bottle")[0])
    assert start_audit(request, table, tmp_path / "run", function, calls).wait() == -9
    assert not capcheck.load(tmp_path / "run").complete
    assert cli("gate", tmp_path / "run").exit_code == 3

    resumed = results(capcheck.audit(table, tmp_path / "run"))
    assert world.calls["images"] == (30 if calls == 50 else 0)
    monkeypatch.setenv("CAPCHECK_CACHE", str(tmp_path / "cold"))
    assert resumed == results(capcheck.audit(table, tmp_path / "fresh"))


def test_two_audits_share_one_cache(request, tmp_path):
    table = world.write_pairs(tmp_path / "data", world.make_pairs(80, claim="bottle")[0])
    processes = [start_audit(request, table, tmp_path / name) for name in "ab"]
    assert [process.wait() for process in processes] == [0, 0]
    first, second = (capcheck.load(tmp_path / name) for name in "ab")
    assert first.confirmed and results(first) == results(second)


def test_importing_and_help_load_no_heavy_library():
    code = "import sys, capcheck.cli.main; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert "click" in loaded.stdout.split()
    assert not {"torch", "transformers", "numpy", "polars", "openai"} & set(loaded.stdout.split())


def test_every_public_name_resolves():
    assert all(getattr(capcheck, name) for name in capcheck.__all__)
