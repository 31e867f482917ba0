import json
import os

import numpy as np
import pytest

import capcheck
from capcheck.benchmarks import timing
from capcheck.benchmarks.scale import world
from capcheck.core.errors import CapcheckError


@pytest.fixture
def figures(cli, monkeypatch, tmp_path):
    """Runs a small benchmark, with 2% planted."""
    monkeypatch.setattr(timing, "in_new_process", lambda work, *arguments: work(*arguments))
    monkeypatch.setattr(world, "PLANTED_SHARE", 0.02)
    monkeypatch.setattr(world, "ROWS_PER_FILE", 600)

    def run(*options):
        result = cli("bench", "scale", "-o", tmp_path, *options)
        assert result.exit_code == 0, result.output
        tables = json.loads((tmp_path / "results.json").read_text())["tables"]
        return {row[0]: row[1:] for table in tables for row in table["rows"]}

    return run


def test_the_planted_pattern_is_found_where_it_has_enough_rows(figures, tmp_path, own_cache):
    found = figures("--rows", 1000, "--rows", 100)
    assert found["Planted rows"] == [2, 20]
    assert found["Planted pattern confirmed"] == [False, True]
    assert found["Planted rows in it"] == [0, 20]
    assert found["Other confirmed patterns"] == [0, 0]
    assert 0 < found["scan"][1] < found["Audit: seconds"][1]
    assert found["Export: CPU seconds"][1] > 0 < found["Gate: peak memory (GB)"][1]
    run = capcheck.load(tmp_path / "run-1000")
    assert (run.counts.rows, run.counts.unscored) == (1000, 0)
    assert run.report.is_file()
    assert not [*tmp_path.glob("scratch-*"), *own_cache.iterdir()]


@pytest.mark.forecasts
def test_the_quick_scan_serves_a_dataset_of_several_chunks(figures, monkeypatch):
    monkeypatch.setattr("capcheck.auditor.scan.parts.ROWS_PER_CHUNK", 700)
    monkeypatch.setattr("capcheck.auditor.expected_time.MEASURED_SECONDS", 0)
    monkeypatch.setattr(timing, "in_new_process", timing._with_progress)
    found = figures("--rows", 2000, "--quick")
    assert found["Planted rows in it"] == found["Planted rows"] == [40]
    assert found["Other confirmed patterns"] == [0]
    assert found["apply"][0] > 0


def test_regions_fill_the_disk_as_the_default_encoder_does(figures):
    assert figures("--rows", 100, "--regions")["Disk (GB)"][0] * 1e9 > 100 * 17 * 768 * 2


def test_a_new_process_has_its_own_peak_and_its_death_is_explained():
    ballast = np.ones(400_000_000, np.uint8)
    assert timing.in_new_process(timing.peak_gigabytes) < ballast.nbytes / 1e9
    assert timing.peak_gigabytes() > ballast.nbytes / 1e9
    with pytest.raises(CapcheckError, match="was killed"):
        timing.in_new_process(os._exit, 1)
