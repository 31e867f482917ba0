"""Broken captions and unchecked text on the page."""

from playwright.sync_api import expect

from capcheck.reports import selection
from capcheck.reports.html import write_report
from tests.reports.made import make_run, row
from tests.reports.pages import listed


def test_defects_and_unchecked_text_are_counted_named_and_found(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(selection, "DEFECT_ROWS", 2)
    monkeypatch.setattr(selection, "LOWEST_ROWS", 0)
    monkeypatch.setattr(selection, "MOST_ROWS", 3)
    broken = {"status": "flagged", "reason": "broken caption", "score": None}
    rows = [row(n, "I cannot.", defects=["refusal"], **broken) for n in range(5)]
    rows += [row(5, '"A cat and', defects=["wrapper"], **broken)]
    rows += [row(6, "🐈 A cat. Es schläft.", unchecked=[{"start": 9, "end": 20}])]
    page = visit(write_report(make_run(tmp_path, rows, patterns=[])))
    wrapper = "JSON, quotes or a label around the caption"
    expect(page.locator("#defects .meter")).to_have_text(
        ["The captioner refused, or saw no image5", f"{wrapper}1"]
    )
    page.click("#defects [data-defect=wrapper]")
    assert listed(page) == ["s5"]
    expect(page.locator(".row .defect")).to_have_text([wrapper])

    expect(page.locator("#unscored")).to_contain_text("1 caption was checked only in part")
    expect(page.locator("#unchecked")).to_contain_text("15% of the checked captions")
    page.click("#unchecked a")
    assert listed(page) == ["s6"]
    expect(page.locator(".row mark.unchecked")).to_have_text(["Es schläft."])
