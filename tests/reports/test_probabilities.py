"""Probabilities on the page, and the random sample that tests them."""

import json
import re
import shlex

import pytest
from playwright.sync_api import expect

from capcheck.reports import rows, selection
from capcheck.reports.html import write_report
from capcheck.reports.thumbnails import load_thumbnails
from capcheck.reports.words import percent_range
from capcheck.runs import reviewed_shares
from capcheck.runs.review import findings_of, read_review
from tests.reports.made import CUTS, FITTED, likely, make_run
from tests.reports.pages import download, listed, load, review_of

DRAWN = [f"s{n}:{'cat' if n % 2 else 'sofa'}" for n in range(25, 0, -1)]
FIELDS = {
    "patterns": [],
    "cuts": CUTS,
    "calibration": FITTED,
    "false_claim_share": {"low": 0.12, "estimate": 0.21, "high": 0.33},
    "false_claim_share_after_repair": {"low": 0.03, "estimate": 0.07, "high": 0.14},
    "review_sample": {"claims": DRAWN, "samples": [f"s{n}" for n in range(20, 0, -1)]},
}


def sofas():
    chances = {"sink": 0.004, "cup": 0.599, "bottle": 0.93, "two": None}
    first, claims = likely(0, "A sink, a cup, two taps and a bottle.", chances)
    for claim, score in zip(claims, (0.5, 3, 0.1, None), strict=True):
        claim["score"] = score
    claims[0]["judge"] = 0.1
    rest = [
        likely(n, "A cat on a sofa.", {"cat": 0.7 if n < 6 else 0.1, "sofa": 0.05})
        for n in range(1, 30)
    ]
    return [(first, claims), *rest]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    tiles = [(f"s0:{name}", "tiles", "best tile", z) for name, z in (("bottle", 1), ("sink", 4))]
    second = [("s0:cup", "finder", "shown", 0.8), ("s0:bottle", "judge", "shown", 0.1)]
    made = make_run(tmp_path_factory.mktemp("run"), sofas(), observations=tiles + second, **FIELDS)
    write_report(made)
    return made


def test_the_first_screen_and_each_claim_give_their_probabilities(visit, run, tmp_path):
    page = visit(run.report, viewport={"width": 1280, "height": 800})
    for card, words in (
        ("#false-claims", "about 21% plausibly 12% to 33%"),
        ("#estimate", "about 47% plausibly 31% to 66%"),
        ("#after-repair", "about 7% plausibly 3% to 14%"),
        ("#uncertain", "1 2% of 61 checked"),
    ):
        expect(page.locator(card)).to_contain_text(words)
        expect(page.locator(card)).to_be_in_viewport(ratio=1)
    expect(page.locator("#chances")).to_contain_text("found false from 60%")

    page.click("#uncertain a")
    assert listed(page) == ["s0"]
    looks = page.locator(".row mark").evaluate_all(
        "marks => marks.map(m => [m.title, getComputedStyle(m, '::after').content,"
        " getComputedStyle(m).textDecorationStyle, getComputedStyle(m).backgroundColor])"
    )
    assert [look[:3] for look in looks] == [
        ["<1% likely false", "none", "solid"],
        ["59% likely false", '"59%"', "dashed"],
        ["not checked", "none", "solid"],
        ["93% likely false", '"93%"', "wavy"],
    ]
    sink, cup, _, bottle = (float(re.findall(r"[\d.]+", look[3])[-1]) for look in looks)
    assert sink < cup < bottle
    # The bottle's score is above the threshold for a claim, and the cup's below it.
    shown = page.locator(".finding[data-type=claim]").all()
    assert [finding.locator("li").all_text_contents() for finding in shown] == [
        [
            "93% likely false",
            "Detector: as clear as most things (score 0.5)",
            "Enlarged tiles: fainter than 50% of things",
            "Judge: 90% sure that it is false",
        ],
        [
            "59% likely false",
            "Detector: fainter than 67% of things (score 0.1)",
            "Finder: 80% sure that it is true",
        ],
    ]
    expect(page.locator(".others p")).to_have_text("sink: <1% likely false · two: not checked")

    page.keyboard.type("jjjw")
    expect(page.locator("#notice")).to_contain_text("Press T if it is true")
    page.keyboard.type("fkt")
    expect(page.locator(".row [aria-pressed=true]")).to_have_text(["Wrong", "False"])
    path = tmp_path / "review.json"
    decided = ("claim", "s0:cup", "false"), ("claim", "s0:bottle", "true")
    assert download(page, path) == review_of(*decided)
    claims = findings_of(run, read_review(path, run)).claims.filter(sample_id="s0").collect()
    assert claims.filter(verdict="unsupported")["text"].to_list() == ["cup"]


def test_the_sample_is_decided_blind_and_in_order_and_gives_the_share(
    visit, cli, tmp_path, monkeypatch
):
    monkeypatch.setattr(selection, "MOST_ROWS", 2)
    monkeypatch.setattr(rows, "BROWSER_BYTES", 100)
    monkeypatch.chdir(tmp_path)
    run = make_run(tmp_path / "run", sofas(), **FIELDS)
    page = visit(write_report(run), viewport={"width": 1280, "height": 800})
    sheet, path = page.locator("#drawn"), tmp_path / "review.json"
    load(page, review_of(("claim", DRAWN[0], "right"), ("claim", DRAWN[-1], "right")))
    page.locator("#sample .draw button").first.click()
    page.keyboard.type("jj")  # a gap cannot be passed
    expect(sheet).to_contain_text("Number 2. 1 of 25 decided in order. 19 more needed.")
    assert sheet.locator("img").bounding_box()["height"] > 500
    page.keyboard.type("fu" + "t" * 18)
    expect(sheet).to_contain_text("1 more needed")
    page.keyboard.type("f")
    # This one was found false.
    expect(sheet.locator("h2")).to_have_text("Is “cat” true of this picture?")
    expect(sheet.locator("mark")).to_have_class("claim")
    assert not re.search("%|found|lagged|etector", sheet.inner_text())
    page.keyboard.press("Escape")

    page.locator("#sample .draw button").last.click()
    expect(sheet.locator("mark")).to_have_count(0)
    page.keyboard.type("t" * 16 + "f" * 4)
    expect(sheet).to_be_hidden()
    decisions = [(each["id"], each["decision"]) for each in download(page, path)["decisions"]]
    assert decisions[2:21] == list(zip(DRAWN[1:20], ["true"] * 18 + ["false"], strict=True))
    assert decisions[21:] == [(f"s{n}", "true" if n > 4 else "false") for n in range(20, 0, -1)]

    assert cli(*shlex.split(page.inner_text("#sample code"))[1:]).exit_code == 0
    page.evaluate("localStorage.clear()")
    page.reload()
    for card, share_of, noun in (
        ("#false-claims", reviewed_shares.false_claim_share, "claims"),
        ("#estimate", reviewed_shares.false_share, "captions"),
    ):
        interval = share_of(run, read_review(path, run)).interval
        expect(page.locator(card)).to_contain_text(percent_range(interval))
        expect(page.locator(card)).to_contain_text(f"Rests on your review of 20 random {noun}")
    expect(page.locator("#decided")).to_have_text("41 decisions")
    for option in ("--repair --review", "--dry-run"):
        command = shlex.split(page.locator("#next code", has_text=option).first.inner_text())
        assert (command[-1], cli(*command[1:]).exit_code) == ("review.json", 0)
    assert len(load_thumbnails(run)) >= len(DRAWN)


def test_a_review_that_is_too_short_or_of_another_run_changes_no_share(cli, tmp_path):
    run, path = make_run(tmp_path / "run", sofas(), **FIELDS), tmp_path / "review.json"
    decisions = [("claim", id, "false") for id in DRAWN if id != DRAWN[10]]
    path.write_text(json.dumps(review_of(*decisions)))
    assert cli("report", run.path, "--review", path).exit_code == 0
    page = run.report.read_text("utf-8")
    assert "plausibly 12% to 33%" in page
    assert "your review has under 20 random claims in a row" in page

    path.write_text(json.dumps(review_of(*decisions, run="2020")))
    refused = cli("report", run.path, "--review", path)
    assert (refused.exit_code, "Review that run's own report" in refused.output) == (2, True)
    assert run.report.read_text("utf-8") == page
