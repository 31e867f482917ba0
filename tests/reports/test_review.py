"""Reviewing on the page, and what `gate` and `export` make of the download."""

import json
import shlex
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from capcheck.decisions.gate.rules import gate
from capcheck.reports.html import write_report
from capcheck.runs.folder import Run
from capcheck.runs.review import findings_of, read_review
from tests.reports.made import CREATED, make_run, row
from tests.reports.pages import download, listed, load, review_of

RELEASED = Path(__file__).parents[1] / "released" / "format-1"


@pytest.fixture(scope="module")
def books(tmp_path_factory):
    sample, [first] = row(0, "A book lies on a book.", ["book"])
    second = {**first, "claim_id": "s0:again", "start": 17, "end": 21}
    rows = [(sample, [first, second]), row(1, "A cat and a dog.", ["cat", "dog"])]
    made = make_run(tmp_path_factory.mktemp("books"), rows, patterns=[])
    write_report(made)
    return made


def expect_focus(page, id):
    expect(page.locator(":focus")).to_have_attribute("data-id", id)
    # A click is refused on what a sticky bar covers, which `to_be_in_viewport` cannot tell.
    assert page.locator(":focus button").first.evaluate(
        "b => { const r = b.getBoundingClientRect();"
        " return document.elementFromPoint(r.x + r.width / 2, r.y + r.height / 2) === b }"
    )


def test_a_review_from_the_keyboard_reaches_the_gate(visit, run, tmp_path):
    page = visit(run.report)
    page.click("#pattern-p-bottle button[value=right]")
    page.fill("#search", "")
    page.keyboard.type("rw")  # typing is no decision
    page.click("#flagged a")
    page.keyboard.type("jwjjwru")
    review = tmp_path / "review.json"
    assert download(page, review) == {
        "format": 1,
        "run": CREATED,
        "decisions": [
            {"type": "pattern", "id": "p-bottle", "decision": "right"},
            {"type": "sample", "id": "s0", "decision": "wrong"},
            {"type": "claim", "id": "s1:bottle", "decision": "wrong"},
        ],
    }
    rules = {rule.name: rule for rule in gate(run, review=review).rules}
    assert rules["flagged_share"].value == 10 / 23

    page.reload()
    page.select_option("#reviewed", "wrong")
    assert listed(page) == ["s0", "s1"]

    colleague = visit(run.report)
    for text, answer in (
        ("[]", "not a capcheck review"),
        (review.read_text().replace(CREATED, "2020"), "another audit"),
        (review.read_text().replace("+00:00", "Z"), "3 decisions"),
    ):
        load(colleague, text)
        expect(colleague.locator("#notice")).to_contain_text(answer)
    expect(colleague.locator(".decide [aria-pressed=true]")).to_have_count(3)


def test_the_keyboard_crosses_pages_and_stops_at_the_last_finding(visit, run):
    page = visit(run.report)
    page.click("#flagged a")
    page.keyboard.type("j" * 30)
    expect_focus(page, "s11:bottle")
    page.keyboard.type("k" * 4)
    expect_focus(page, "s9:bottle")


def test_a_load_says_what_it_replaced_and_can_be_taken_back(visit, run, tmp_path):
    page = visit(run.report)
    page.click("#flagged a")
    page.keyboard.type("jww")
    mine = download(page, tmp_path / "review.json")
    load(page, review_of(("sample", "s0", "right"), ("sample", "s5", "right")))
    expect(page.locator("#notice")).to_contain_text("It replaced 1 of yours")
    expect(page.locator("#notice li")).to_have_text(
        ["The caption has an error (s0): you marked it wrong, and the file right"]
    )
    expect(page.locator("#decided")).to_have_text("3 decisions")
    page.click("#notice button")
    expect(page.locator("#notice")).to_be_empty()
    page.keyboard.press("u")
    assert download(page, tmp_path / "review.json") == mine
    page.keyboard.press("u")
    expect(page.locator("#decided")).to_have_text("1 decision")


def test_unknown_ids_are_skipped_and_decisions_can_be_cleared(visit, run, tmp_path):
    page, path = visit(run.report), tmp_path / "review.json"
    known = ("sample", "s0", "wrong")
    spoilt = review_of(("claim", "nowhere", "wrong"), known, ("pattern", "s0", "right"))
    load(page, spoilt)
    expect(page.locator("#notice")).to_contain_text("Skipped 2 decisions")
    assert download(page, path) == review_of(known)
    assert gate(run, review=path).status == "fail"

    # As an earlier page left it.
    stored = [f"capcheck review {CREATED}", json.dumps(spoilt)]
    page.evaluate("([key, text]) => localStorage.setItem(key, text)", stored)
    page.reload()
    expect(page.locator("#notice")).to_contain_text("such as the claim nowhere")
    page.click("#forget")
    expect(page.locator("#download")).to_be_disabled()
    page.click("#undo")
    assert download(page, path) == review_of(known)
    page.click("#forget")
    page.reload()
    expect(page.locator("#decided")).to_have_text("0 decisions")


@pytest.mark.parametrize("width", [1280, 400])
def test_undo_returns_to_its_finding_and_keys_decide_only_in_view(visit, run, tmp_path, width):
    page = visit(run.report, viewport={"width": width, "height": 700})
    page.click("#flagged a")
    page.locator("#rows .finding").last.click(position={"x": 5, "y": 5})
    page.keyboard.press("r")
    expect_focus(page, "s10")
    page.keyboard.press("u")
    expect_focus(page, "s9:bottle")
    page.keyboard.type("wk")

    page.evaluate("scrollTo(0, 0)")
    page.keyboard.press("r")
    expect_focus(page, "s9:bottle")
    assert download(page, tmp_path / "review.json") == review_of(("claim", "s9:bottle", "wrong"))

    page.select_option("#status", "passed")
    page.keyboard.press("u")
    expect_focus(page, "s9:bottle")

    page.click("#pattern-p-bottle button[value=wrong]")
    page.click("#pattern-p-bottle > summary")
    page.keyboard.press("u")
    expect_focus(page, "p-bottle")


def test_a_thing_named_twice_is_one_finding(visit, books, tmp_path):
    page, path = visit(books.report), tmp_path / "review.json"
    page.select_option("#sort", "claims")
    assert listed(page) == ["s1", "s0"]
    twice = page.locator(".row").last
    expect(twice.locator("mark.false")).to_have_text(["book", "book"])
    twice.locator("[data-type=claim] button[value=wrong]").click()
    expect(page.locator("#decided")).to_have_text("1 decision")
    download(page, path)
    statuses = findings_of(books, read_review(path, books)).samples["status"]
    assert statuses.to_list() == ["passed", "flagged"]


def test_a_review_of_one_mention_keeps_its_meaning(visit, books, tmp_path):
    page = visit(books.report)
    review = review_of(("sample", "s0", "right"), ("claim", "s0:again", "wrong"))
    load(page, review)
    expect(page.locator("[aria-pressed=mixed]")).to_have_text(["Wrong"])
    page.select_option("#reviewed", "open")
    assert listed(page) == ["s0", "s1"]
    assert download(page, tmp_path / "review.json") == review


def test_a_row_is_not_reviewed_until_all_its_findings_are(visit, books):
    page = visit(books.report)
    for id, still_open in (("s1:cat", ["s0", "s1"]), ("s1", ["s0", "s1"]), ("s1:dog", ["s0"])):
        page.click(f"[data-id='{id}'] button[value=right]")
        page.select_option("#reviewed", "open")
        assert listed(page) == still_open
        page.reload()
        assert listed(page) == still_open


def test_a_field_lets_go_of_the_keys(visit, run):
    page = visit(run.report)
    page.click("#flagged a")
    for release in ("Escape", "Enter"):
        page.fill("#search", "sink")
        page.keyboard.press(release)
        expect(page.locator("#search")).not_to_be_focused()
        expect(page.locator("#search")).to_have_value("sink")

        page.select_option("#sort", "best")
        page.locator("#sort").press("ArrowUp")
        expect(page.locator("#sort")).to_be_focused()
        page.keyboard.press(release)
        page.keyboard.type("jw")
        expect(page.locator("#sort")).to_have_value("worst")
        expect_focus(page, "s0:bottle")

    page.click("#sort")  # opens its list
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#sort")).to_have_value("best")
    page.keyboard.press("j")
    expect_focus(page, "s11")


def test_the_commands_match_the_page(visit, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = make_run(tmp_path / "my run", false_share=None)
    Path("our policy.toml").write_text("max_flagged_share = 1\nmax_unscored_share = 0.5")
    assert cli("report", "my run", "--policy", "our policy.toml").exit_code == 0
    page = visit(run.report)
    assert "--review" not in page.inner_text("main")

    page.click("#pattern-p-bottle button[value=wrong]")
    download(page, tmp_path / "review.json")
    commands = [
        shlex.split(line) for line in page.locator(".command code:visible").all_inner_texts()
    ]
    assert {command[1] for command in commands} == {"gate", "export"}
    for number, (_, *arguments) in enumerate(commands):
        assert arguments[-2:] == ["--review", "review.json"]
        if arguments[0] == "gate":
            verdict = json.loads(cli(*arguments, "--format", "json").stdout)
            rules = {rule["name"]: rule for rule in verdict["rules"]}
            assert rules["flagged_share"]["limit"] == 1
            assert rules["confirmed_patterns"]["value"] == 0
        else:
            arguments = [f"clean-{number}" if word == "clean" else word for word in arguments]
            assert cli(*arguments).exit_code == 0


def test_a_released_run_and_its_review_open_whole(visit, tmp_path):
    run = Run(shutil.copytree(RELEASED / "run", tmp_path / "run"))
    page = visit(write_report(run, policy=RELEASED / "policy.toml"))
    expect(page.locator("#next code", has_text="--policy /").first).to_be_attached()
    review = (RELEASED / "review.json").read_text()
    load(page, review)
    assert download(page, tmp_path / "review.json") == json.loads(review)
