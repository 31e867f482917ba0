"""The page that an audit writes while it is still at work."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect
from polars.testing import assert_frame_equal

import capcheck
from capcheck.reports import first_report, pictures
from tests import world

pytestmark = [pytest.mark.forecasts, pytest.mark.usefixtures("toy_models")]
PAIRS = world.with_real(world.make_pairs(100, claim="bottle")[0], "bottle")
BUDGETS = {"judge_budget": 120, "row_budget": 30}


class Onlooker(world.Eyes):
    """A judge that reads a page before each batch of questions, and may then stop the audit."""

    batch_size = 24

    def __init__(self, page, stop=lambda pages: False):
        super().__init__("judge")
        self.page, self.stop, self.pages = page, stop, []

    def answer(self, questions):
        self.pages.append(self.page.read_text())
        if self.stop(self.pages):
            raise KeyboardInterrupt
        return super().answer(questions)


@pytest.fixture
def always_due(monkeypatch):
    monkeypatch.setattr(first_report, "LEAST_SECONDS", 0)
    monkeypatch.setattr(first_report, "TIME_SHARE", float("inf"))


def judged(page):
    return int(re.search(r"heard on (\d+) claim", page)[1])


def test_it_follows_the_judge_and_changes_no_result(always_due, tmp_path, capsys):
    judge = Onlooker(tmp_path / "run/report.html")
    run = capcheck.audit(PAIRS, tmp_path / "run", judge=judge, **BUDGETS)
    assert f"still incomplete, is in {run.report}" in capsys.readouterr().err
    assert all("This audit has not finished" in page for page in judge.pages)
    counts = [judged(page) for page in judge.pages]
    assert counts[0] == 0 and counts == sorted(counts) and len(set(counts)) > 2
    assert "recurring errors has not ended" in judge.pages[0]
    assert "1 recurring error is confirmed" in judge.pages[-1]
    assert "not finished" not in run.report.read_text()

    plain = capcheck.audit(PAIRS, judge=world.Eyes("judge"), **BUDGETS)
    for table in ("samples", "claims", "answers", "observations"):
        assert_frame_equal(getattr(run, table), getattr(plain, table))
    for field in ("patterns", "notes", "false_claim_share", "review_sample"):
        assert getattr(run.record, field) == getattr(plain.record, field)
    kept = [(one.path / "thumbnails.parquet").read_bytes() for one in (run, plain)]
    assert kept[0] == kept[1]


def test_a_stopped_audit_leaves_a_page_to_read_and_nothing_to_act_on(
    always_due, cli, visit, tmp_path
):
    folder = tmp_path / "run"
    judge = Onlooker(folder / "report.html", lambda pages: "is confirmed" in pages[-1])
    with pytest.raises(KeyboardInterrupt):
        capcheck.audit(PAIRS, folder, judge=judge, **BUDGETS)
    assert cli("gate", folder).exit_code == 3
    assert cli("export", folder, "-o", tmp_path / "clean").exit_code == 2

    page = visit(folder / "report.html")
    assert page.title().startswith("Incomplete")
    expect(page.locator("#verdict")).to_contain_text("Gate inconclusive")
    expect(page.locator(".pattern.confirmed h3")).to_contain_text("bottle")
    page.fill("#search", "bottle")
    expect(page.locator(".row mark.false").first).to_be_visible()
    expect(page.locator(".row img").first).to_be_visible()
    expect(page.locator(".decide button:visible, .command:visible")).to_have_count(0)


def test_an_earlier_run_keeps_its_files_until_the_new_one_is_whole(cli, tmp_path):
    def files():
        found = filter(Path.is_file, tmp_path.iterdir())
        return {one.name: one.read_bytes() for one in found if one.suffix != ".json"}

    capcheck.audit(PAIRS[:20], tmp_path, judge=None)
    before, beside = files(), tmp_path / "report-incomplete.html"
    with pytest.raises(KeyboardInterrupt):
        capcheck.audit(PAIRS[:30], tmp_path, judge=Onlooker(beside, stop=len), thumbnails=False)
    assert files() == before | {beside.name: beside.read_bytes()}
    assert "30 captions" in beside.read_text() and "data:image/webp" not in beside.read_text()
    assert capcheck.load(tmp_path).counts.rows == 20 and cli("gate", tmp_path).exit_code == 3

    capcheck.audit(PAIRS[:30], tmp_path, judge=None)
    assert files().keys() == before.keys()


def test_updates_take_a_small_share_of_the_time(monkeypatch, tmp_path):
    """On a clock by which a page takes 3 s, and a batch of questions 30 s."""
    clock, written, encoded, encode = [0.0], [], [], pictures.encode

    def write(path, text):
        clock[0] += 3
        written.append(clock[0])

    class Slow(world.Eyes):
        batch_size = 8

        def answer(self, questions):
            clock[0] += 30
            return super().answer(questions)

    monkeypatch.setattr(first_report, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(first_report, "write_atomic", write)
    monkeypatch.setattr(pictures, "encode", lambda *given: encoded.append(1) or encode(*given))
    capcheck.audit(PAIRS[:40], tmp_path, judge=Slow("judge"))
    assert len(written) > 1 and 3 * len(written[1:]) <= 0.03 * clock[0]
    assert len(encoded) == 40


def test_a_page_that_cannot_be_written_does_not_stop_the_audit(monkeypatch, tmp_path, capsys):
    def full(path, text):
        raise capcheck.CapcheckError("No space left on device")

    monkeypatch.setattr(first_report, "write_atomic", full)
    assert capcheck.audit(PAIRS[:20], tmp_path).complete
    assert capsys.readouterr().err.count("No space left") == 1
