"""No command writes over the dataset, or into it."""

import shutil

import pytest

import capcheck
from tests import world
from tests.datasets.layouts import jsonl, put

pytestmark = pytest.mark.usefixtures("toy_models")


@pytest.fixture
def work(tmp_path, monkeypatch):
    """A table with its images below it, another with them beside it, and sidecar files."""
    monkeypatch.chdir(tmp_path)
    pairs = list(enumerate(world.make_pairs(12)[0]))
    for n, (image, caption) in pairs:
        for name in (f"d/images/{n % 2}/{n}.png", f"flat/{n}.png", f"photos/{n}.png"):
            put(tmp_path / name, image)
        put(tmp_path / f"photos/{n}.txt", caption)
    shutil.copytree(tmp_path / "photos", tmp_path / "kohya/10_name")
    put(
        tmp_path / "d/pairs.jsonl",
        jsonl({"image": f"images/{n % 2}/{n}.png", "text": c} for n, (_, c) in pairs),
    )
    put(
        tmp_path / "flat/part-0.jsonl",
        jsonl({"image": f"{n}.png", "text": c} for n, (_, c) in pairs),
    )
    (tmp_path / "link").symlink_to(tmp_path / "d")
    return tmp_path


def audit(data, out="run"):
    return capcheck.audit(data, out, judge=None, progress=False, thumbnails=False)


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("data", "files", "folders"),
    [
        ("d/pairs.jsonl", ["d/pairs.jsonl", "link/pairs.jsonl"], ["d/images/x", "link/images/0/x"]),
        ("flat/part-{0..0}.jsonl", ["flat/part-0.jsonl", "flat/7.png"], []),
        ("photos/*", ["photos/3.txt", "photos/3.json"], ["photos/x"]),
        ("d", ["d/pairs.jsonl", "d/verdict.json"], ["d/clean"]),
    ],
)
def test_outputs_in_the_dataset_are_refused(work, cli, data, files, folders):
    audit(data)
    before = snapshot(work)
    commands = [("gate", "run", f"--{kind}") for kind in ("json", "junit", "markdown")]
    commands += [("compare", "run", "run", f"--{kind}") for kind in ("json", "html")]
    attempts = [(*command, file) for command in commands for file in files]
    for attempt in [*attempts, *(("export", "run", "-o", folder) for folder in folders)]:
        result = cli(*attempt)
        assert result.exit_code == 2 and "never changes" in result.stderr, attempt
    assert snapshot(work) == before


@pytest.mark.parametrize(
    ("data", "out"), [("d/pairs.jsonl", "d/images/run"), ("kohya", "kohya/10_name/run")]
)
def test_a_run_is_not_written_among_the_images(work, cli, data, out):
    before = snapshot(work)
    result = cli("audit", data, "-o", out)
    assert result.exit_code == 2 and "never changes" in result.stderr
    assert snapshot(work) == before


def test_a_tables_folder_stays_a_place_to_work_in(work, cli):
    audit("flat/part-0.jsonl", "flat/run")
    for _ in range(2):
        assert cli("gate", "flat/run", "--json", "flat/verdict.json").exit_code != 2
    assert cli("export", "flat/run", "-o", "flat/clean").exit_code == 0


def test_a_run_beside_its_data_takes_verdicts_and_is_not_read_as_data(work, cli):
    first = audit("photos", "photos/run")
    assert cli("gate", "photos/run", "--json", "photos/run/verdict.json").exit_code != 2
    assert audit("photos", "photos/run").record.notes == first.record.notes
