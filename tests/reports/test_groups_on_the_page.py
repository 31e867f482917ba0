from playwright.sync_api import expect

from capcheck.reports import selection
from capcheck.reports.html import write_report
from tests.reports.made import make_run, row
from tests.reports.pages import listed


def test_a_small_bad_group_links_to_its_own_captions(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(selection, "MOST_ROWS", 2)
    odd = '<b>"a\u202e\nb'
    values = [None] * 6 + [odd]
    rows = [
        row(n, "A bottle.", ["bottle"], groups=[{"column": "vendor", "value": value}])
        for n, value in enumerate(values)
    ]
    figures = {"column": "vendor", "unscored": 0, "flagged_share": 1, "true_claims": 0.1}
    share = {"low": 0.2, "estimate": 0.3, "high": 0.45}
    groups = [
        figures | {"value": value, "rows": size, "flagged": size, "false_claim_share": known}
        for value, size, known in ((None, 6, None), (odd, 1, share))
    ]
    page = visit(write_report(make_run(tmp_path, rows, patterns=[], groups=groups)))

    expect(page.locator("#groups .range")).to_contain_text("from 0% to 50%")
    assert page.locator("#groups .interval b").get_attribute("style") == "left:60.0%"
    page.click("#groups a:has-text('<b>')")
    assert listed(page) == ["s6"]
    expect(page.locator(".row .tags")).to_contain_text('vendor <b>"a')
