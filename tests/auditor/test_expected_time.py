"""The expected time, on a clock that only the toy models move."""

import gzip
import itertools
from types import SimpleNamespace

import pytest

import capcheck
from capcheck.core import progress
from capcheck.datasets import counting, open_dataset
from capcheck.detectors.salience import Salience
from tests import world

pytestmark = [pytest.mark.forecasts, pytest.mark.usefixtures("toy_models")]


@pytest.fixture
def expected(monkeypatch, tmp_path, capsys):
    """Audits rows, and gives the lines. An image takes 3 s, a reply 5 s, the vocabulary long."""

    def now():
        return 3 * world.calls["images"] + 5 * world.calls["replies"] + world.calls["vocabulary"]

    def embed(salience, concepts, real=Salience.embed):
        world.calls["vocabulary"] += 1000 * (concepts[:2] == salience.profile.vocabulary[:2])
        return real(salience, concepts)

    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=now))
    monkeypatch.setattr(Salience, "embed", embed)

    def audit(rows, **options):
        table = world.write_pairs(tmp_path / "data", world.make_pairs(rows)[0])
        capcheck.audit(table, thumbnails=False, **options)
        return [line for line in capsys.readouterr().err.splitlines() if "Expected time" in line]

    return audit


def test_it_comes_once_from_the_measured_pace_of_the_scan_and_the_judge(expected):
    assert expected(164, judge_budget=120) == [
        "Expected time: about 5 min more for the scan, then at most 33 min for second looks, "
        "then at most 10 min for the judge"
    ]
    before = world.calls.copy()
    assert expected(164, judge_budget=120) == []
    assert world.calls["replies"] == before["replies"]


def test_it_is_put_right_once_a_resumed_scan_passes_the_cached_rows(expected):
    expected(120, judge=None)
    lines = [line.partition(" more for the scan")[0] for line in expected(292, judge=None)]
    assert lines == ["Expected time: about 31 s", "Expected time: about 5 min"]


def test_a_judge_that_may_cost_money_is_not_tried(expected):
    class Untouched:
        def answer(self, questions):
            assert all(one.picture.load().size == (32, 32) for one in questions)
            return world.Eyes("judge").answer(questions)

    (line,) = expected(70, judge=Untouched(), judge_budget=40)
    assert line.endswith("then at most 40 questions for the judge")


def test_without_progress_nothing_is_tried(expected):
    assert expected(70, judge_budget=0, progress=False) == []
    assert world.calls["images"] == 70


@pytest.mark.parametrize(
    ("files", "packed", "hint"), [(1, False, 1000), (1, True, None), (50, True, 1000)]
)
def test_rows_that_there_is_no_time_to_count_are_estimated(
    files, packed, hint, monkeypatch, tmp_path
):
    """On a clock by which only 100 rows can be counted."""
    ticks = itertools.count(0, counting.COUNTING_SECONDS / 100)
    monkeypatch.setattr(counting, "time", SimpleNamespace(monotonic=lambda: next(ticks)))
    monkeypatch.setattr(counting, "HEAD_BYTES", 4000)
    (tmp_path / "a.png").write_bytes(world.draw(["dog"]))
    rows = b'{"file_name": "a.png", "caption": "A dog."}\n' * (1000 // files)
    for number in range(files):
        path = tmp_path / f"{number}.jsonl{'.gz' * packed}"
        path.write_bytes(gzip.compress(rows) if packed else rows)
    with open_dataset(str(tmp_path / "*.jsonl*")) as dataset:
        dataset.count_ahead()
        assert dataset.size_hint == (hint and pytest.approx(hint, rel=0.02))
